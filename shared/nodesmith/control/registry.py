"""The registered clusters: each is a ClusterPolicy in the store."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from msgspec import structs

from nodesmith.control.ports import Store
from nodesmith.control.stored_policy import PREFIX, StoredPolicy
from nodesmith.errors import InputError
from nodesmith.model.policy import ClusterId, ClusterPolicy, Mode, PolicyMetadata, PolicySpec


class Applied(NamedTuple):
    policy: ClusterPolicy
    # The policy that it replaced, as plain values, if there was a readable one.
    before: dict[str, Any] | None
    existed: bool


class Registry:
    def __init__(self, store: Store) -> None:
        self._store = store

    def clusters(self) -> list[ClusterId]:
        paths = (name.removeprefix(PREFIX) for name in self._store.names(PREFIX))
        parts = (path.removesuffix(".json").split("/") for path in sorted(paths))
        return [ClusterId(*each) for each in parts if len(each) == 3]

    def policy(self, cluster: ClusterId) -> ClusterPolicy | None:
        return self.stored(cluster).in_force()

    def required(self, cluster: ClusterId) -> ClusterPolicy:
        if (policy := self.policy(cluster)) is None:
            raise InputError(f"{cluster.name} has no ClusterPolicy")
        return policy

    def name_of(self, cluster: ClusterId) -> str:
        policy = self.stored(cluster).blob.load_if_readable()
        return policy.metadata.name if policy else cluster.name

    def find(self, name: str) -> ClusterId:
        """By resource id, by the policy's name, or by the AKS cluster's name."""
        clusters = self.clusters()
        policies = {c: self.stored(c).blob.load_if_readable() for c in clusters}
        named = [c for c, policy in policies.items() if policy and policy.metadata.name == name]
        matches = named or [c for c in clusters if name.lower() in (c.name, str(c).lower())]
        if len(matches) > 1:
            raise InputError(f"{name!r} fits several clusters: {', '.join(map(str, matches))}")
        if not matches:
            raise InputError(f"no cluster {name!r} is registered; see `nodesmith cluster list`")
        return matches[0]

    def apply(
        self, policy: ClusterPolicy, keeps_mode: bool = False, old_names: Collection[str] = ()
    ) -> Applied:
        """Replaces the stored policy, if that has the same name or one of `old_names`.

        A policy that does not mention the stop switch leaves it as it is.
        """
        self.check_name(policy.metadata.name, policy.cluster)
        stored, before, existed = self.stored(policy.cluster), None, False

        def replacing(old: ClusterPolicy | None) -> ClusterPolicy:
            nonlocal before, existed
            _check_rename(old, policy, old_names)
            before, existed = stored.document(old) if old else None, stored.blob.exists
            stored.unknown.clear()
            spec = policy.spec
            if spec.paused is None:
                spec = structs.replace(spec, paused=bool(old and old.spec.paused))
            if keeps_mode and old:
                spec = structs.replace(spec, mode=old.spec.mode)
            return structs.replace(policy, spec=spec)

        return Applied(stored.blob.update(replacing), before, existed)

    def check(self, policy: ClusterPolicy, old_names: Collection[str]) -> None:
        """Raises what `apply` would, and writes nothing."""
        self.check_name(policy.metadata.name, policy.cluster)
        _check_rename(self.stored(policy.cluster).blob.load_if_readable(), policy, old_names)

    def register(self, cluster: ClusterId, name: str, mode: Mode) -> None:
        """Sets the name and the mode, and keeps the rest of a policy that is there."""

        def changed(old: ClusterPolicy | None) -> ClusterPolicy:
            policy = old or default_policy(cluster, name)
            metadata = structs.replace(policy.metadata, name=name)
            spec = structs.replace(policy.spec, mode=mode)
            return structs.replace(policy, metadata=metadata, spec=spec)

        self.check_name(name, cluster)
        self.stored(cluster).blob.update(changed, strict=True)

    def check_name(self, name: str, cluster: ClusterId) -> None:
        for other in self.clusters():
            theirs = self.stored(other).blob.load_if_readable()
            if other != cluster and theirs and theirs.metadata.name == name:
                raise InputError(f"the name {name} already stands for {other}")

    def remove(self, cluster: ClusterId) -> None:
        self._store.delete(f"{PREFIX}{cluster.key}.json")

    def set_paused(self, cluster: ClusterId, paused: bool) -> None:
        self.amend(cluster, lambda spec: structs.replace(spec, paused=paused))

    def amend(self, cluster: ClusterId, change: Callable[[PolicySpec], PolicySpec]) -> None:
        def changed(policy: ClusterPolicy | None) -> ClusterPolicy:
            if policy is None:
                raise InputError(
                    f"{cluster.name} has no readable policy, so nothing is changed in it"
                )
            return structs.replace(policy, spec=change(policy.spec))

        self.stored(cluster).blob.update(changed)

    def stored(self, cluster: ClusterId) -> StoredPolicy:
        return StoredPolicy(self._store, cluster)


def default_policy(cluster: ClusterId, name: str) -> ClusterPolicy:
    spec = PolicySpec(str(cluster), paused=False)
    return ClusterPolicy("nodesmith.io/v1", "ClusterPolicy", PolicyMetadata(name), spec)


def _check_rename(old: ClusterPolicy | None, new: ClusterPolicy, allowed: Collection[str]) -> None:
    """Another name is most often a copied file whose clusterId was not changed."""
    if old and (name := old.metadata.name) not in (new.metadata.name, *allowed):
        raise InputError(
            f"ClusterPolicy {new.metadata.name} has the clusterId of {name}, and would replace "
            f"its policy. Correct spec.clusterId, or to rename {name}, add `--rename-from {name}`"
        )
