"""The registered clusters: each is a ClusterPolicy in the store."""

from collections.abc import Callable

from msgspec import structs

from nodesmith.control.documents import Stored
from nodesmith.control.ports import Store
from nodesmith.errors import InputError
from nodesmith.model.policy import ClusterId, ClusterPolicy, PolicySpec

_PREFIX = "policies/"


class Registry:
    def __init__(self, store: Store) -> None:
        self._store = store

    def clusters(self) -> list[ClusterId]:
        paths = (name.removeprefix(_PREFIX) for name in self._store.names(_PREFIX))
        parts = (path.removesuffix(".json").split("/") for path in sorted(paths))
        return [ClusterId(*each) for each in parts if len(each) == 3]

    def policy(self, cluster: ClusterId) -> ClusterPolicy | None:
        return self._stored(cluster).load()

    def required(self, cluster: ClusterId) -> ClusterPolicy:
        if (policy := self.policy(cluster)) is None:
            raise InputError(f"{cluster.name} has no ClusterPolicy")
        return policy

    def name_of(self, cluster: ClusterId) -> str:
        policy = self._stored(cluster).load_if_readable()
        return policy.metadata.name if policy else cluster.name

    def find(self, name: str) -> ClusterId:
        """By resource id, by the policy's name, or by the AKS cluster's name."""
        clusters = self.clusters()
        policies = {c: self._stored(c).load_if_readable() for c in clusters}
        named = [c for c, policy in policies.items() if policy and policy.metadata.name == name]
        matches = named or [c for c in clusters if name.lower() in (c.name, str(c).lower())]
        if len(matches) > 1:
            raise InputError(f"{name!r} fits several clusters: {', '.join(map(str, matches))}")
        if not matches:
            raise InputError(f"no cluster {name!r} is registered; see `nodesmith cluster list`")
        return matches[0]

    def apply(self, policy: ClusterPolicy) -> ClusterPolicy:
        """A policy that does not mention the stop switch leaves it as it is."""
        self.check_name(policy.metadata.name, policy.cluster)
        if policy.spec.paused is not None:
            return self._stored(policy.cluster).update(lambda _: policy)
        return self._stored(policy.cluster).update(
            lambda old: _with_pause(policy, bool(old and old.spec.paused))
        )

    def check_name(self, name: str, cluster: ClusterId) -> None:
        for other in self.clusters():
            theirs = self._stored(other).load_if_readable()
            if other != cluster and theirs and theirs.metadata.name == name:
                raise InputError(f"the name {name} already stands for {other}")

    def remove(self, cluster: ClusterId) -> None:
        self._store.delete(f"{_PREFIX}{cluster.key}.json")

    def set_paused(self, cluster: ClusterId, paused: bool) -> None:
        self.amend(cluster, lambda spec: structs.replace(spec, paused=paused))

    def amend(self, cluster: ClusterId, change: Callable[[PolicySpec], PolicySpec]) -> None:
        def changed(policy: ClusterPolicy | None) -> ClusterPolicy:
            if policy is None:
                raise InputError(
                    f"{cluster.name} has no readable policy, so nothing is changed in it"
                )
            return structs.replace(policy, spec=change(policy.spec))

        self._stored(cluster).update(changed)

    def _stored(self, cluster: ClusterId) -> Stored[ClusterPolicy]:
        return Stored(self._store, f"{_PREFIX}{cluster.key}.json", ClusterPolicy)


def _with_pause(policy: ClusterPolicy, paused: bool) -> ClusterPolicy:
    return structs.replace(policy, spec=structs.replace(policy.spec, paused=paused))
