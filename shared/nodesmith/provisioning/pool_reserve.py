"""Keeps the last agent pools from the namespaces that have many, for other namespaces and drains.

What a namespace has is read from where its pods run, so it makes no difference whether they came
together or one at a time.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from nodesmith.model import labels
from nodesmith.model.phrases import counted
from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Objects
from nodesmith.scheduling.refusal import Refusal, Rule

# A namespace leaves one slot free for every so many pools that it needs, up to the reserve.
_POOLS_PER_SLOT, RESERVE = 4, 10
# A rule over one of these cannot send a workload's pods to more than a few pools.
_ORDINARY_KEYS = {labels.HOSTNAME, labels.CAPACITY_TYPE, *labels.ZONE_KEYS}


class PoolReserve:
    def __init__(self, objects: Objects) -> None:
        pool_of = {node.name: node.agent_pool for node in objects.nodes if node.node_pool}
        running, waiting = defaultdict[str, list[Pod]](list), defaultdict[str, list[Pod]](list)
        users: dict[str, set[str]] = defaultdict(set)
        for pod in objects.pods:
            if pod.wants_node:
                waiting[pod.namespace].append(pod)
            elif not pod.is_node_agent and (pool := pool_of.get(pod.holds_room_on)):
                running[pod.namespace].append(pod)
                users[pool].add(pod.namespace)

        # By namespace: the pools that it has, and those that its pending pods ask for.
        self.needed: dict[str, int] = {}
        for name in sorted({*running, *waiting}):
            pools = {pool_of[pod.holds_room_on] for pod in running[name]}
            # Pods that could run anywhere are spread over other namespaces' pools too.
            selected = min(
                len(_selections(running[name] + waiting[name])),
                len(pools) + len(_selections(waiting[name])),
            )
            self.needed[name] = max(selected, sum(users[pool] == {name} for pool in pools))

    def kept_from(self, pods: Iterable[Pod]) -> int:
        """The slots that must stay free after a pool is opened for any of these pods."""
        return min(min(self.needed[pod.namespace] for pod in pods) // _POOLS_PER_SLOT, RESERVE)

    def refusal(self, pods: Iterable[Pod], free: int) -> Refusal:
        name = min((pod.namespace for pod in pods), key=self.needed.__getitem__)
        return Refusal(
            Rule.AGENT_POOL_RESERVE,
            f"needs a new agent pool, and the cluster has room for {free} more, which is kept for "
            f"other namespaces and for drains, because the pods of namespace {name} use "
            f"or select {counted(self.needed[name], 'pool')}; have them select fewer "
            "sizes, zones and labels, or delete a pool",
        )


def _selections(pods: Iterable[Pod]) -> set[Hashable]:
    """One for each set of these pods that may need a pool of its own."""
    return {
        (pod.needs.node_terms, pod.needs.preferred_terms)
        if _ORDINARY_KEYS.issuperset(pod.needs.topology_keys)
        else pod.key
        for pod in pods
    }
