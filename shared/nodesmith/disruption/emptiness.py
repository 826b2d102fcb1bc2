"""Decides which empty nodes may go now, and says what keeps the others."""

from collections import defaultdict
from collections.abc import Container, Mapping
from datetime import datetime, timedelta

from nodesmith.disruption.budgets import room_in_budgets
from nodesmith.disruption.protection import Kept, occupant, protection
from nodesmith.model.duration import format_duration
from nodesmith.model.nodepools import NodePool
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Objects

# If the scheduler has not put the pods there by then, it is not going to.
WAIT_FOR_PENDING_PODS = timedelta(minutes=10)


def pods_by_node(objects: Objects) -> Mapping[str, list[Pod]]:
    by_node = defaultdict(list)
    for pod in objects.pods:
        by_node[pod.node or pod.nominated_node].append(pod)
    return by_node


def removable_empty_nodes(
    objects: Objects,
    empty_since: Mapping[str, datetime],
    wanted: Container[str],
    now: datetime,
    leaving: Container[str] = (),
) -> tuple[list[Node], list[Kept]]:
    """Only nodes named in `empty_since` are considered. `wanted` ones have pods coming."""
    pods = pods_by_node(objects)
    pools = {pool.name: pool for pool in objects.node_pools if not pool.deleting}
    candidates: dict[str, list[Node]] = defaultdict(list)
    kept = []
    known = (node for node in objects.nodes if node.name in empty_since and not node.deleting)
    for node in sorted(known, key=lambda node: (empty_since[node.name], node.name)):
        if occupant(pods[node.name]):
            continue
        # A pod may have come and gone between two ticks.
        starts = (p.started_at for p in pods[node.name] if p.started_at and not p.is_node_agent)
        quiet = now - max([empty_since[node.name], *starts])
        awaited = node.name in wanted and quiet < WAIT_FOR_PENDING_PODS
        keeper = protection(node, pods[node.name], now) or _keeper(
            node, pools.get(node.governor), quiet, awaited
        )
        if keeper:
            kept.append(keeper)
        else:
            candidates[node.governor].append(node)

    removable = []
    for name, nodes in candidates.items():
        members = [node for node in objects.nodes if node.governor == name]
        allowed, reason = room_in_budgets(pools[name], members, "Empty", now, leaving)
        removable += nodes[:allowed]
        kept += [Kept(node.name, "budget", reason) for node in nodes[allowed:]]
    return removable, kept


def pool_keeper(node: Node, pool: NodePool) -> Kept | None:
    """For a NodePool that never gives up a node to save money."""
    if pool.static:
        return Kept(node.name, "static", f"NodePool {pool.name} is static")
    if pool.consolidate_after is None:
        reason = f"NodePool {pool.name} has consolidateAfter: Never"
        return Kept(node.name, "consolidate-after", reason)
    return None


def missing_pool(node: Node) -> Kept:
    fix = "recreate it, or list it under disruption.retiredNodePools in the ClusterPolicy"
    return Kept(node.name, "nodepool-missing", f"its NodePool {node.governor} is gone; {fix}")


def _keeper(node: Node, pool: NodePool | None, quiet: timedelta, awaited: bool) -> Kept | None:
    if pool is None:
        return missing_pool(node)
    if kept := pool_keeper(node, pool):
        return kept
    if awaited:
        return Kept(node.name, "awaited", "pending pods fit on it")
    if pool.consolidate_after and quiet < pool.consolidate_after:
        wait = format_duration(pool.consolidate_after)
        return Kept(node.name, "consolidate-after", f"it has not yet been empty for {wait}")
    return None
