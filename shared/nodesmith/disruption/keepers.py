"""What keeps a node where it is, before any price is looked at."""

from collections import Counter
from collections.abc import Iterator

from nodesmith.disruption.moves import Reason
from nodesmith.disruption.protection import Kept, occupant, only_copy, protections, with_price
from nodesmith.disruption.replicas import movers, workload_of
from nodesmith.disruption.situation import Situation
from nodesmith.disruption.spans import moment_text
from nodesmith.model.duration import format_duration
from nodesmith.model.nodepools import NodePool
from nodesmith.model.nodes import Node


def blockers(situation: Situation, node: Node) -> Iterator[Kept]:
    """Yield everything that keeps a node. The loop, the review, drains and migrations all ask."""
    for code, reason in _keepers(situation, node):
        yield with_price(Kept(node.name, code, reason), situation.bill.price(node))


def keeper(situation: Situation, node: Node) -> Kept | None:
    return next(blockers(situation, node), None)


def quiet_until(situation: Situation, node: Node) -> str:
    """When the node's consolidateAfter will have passed, unless it has."""
    pool, last = situation.pools.get(node.governor), situation.changed_at[node.name]
    if not (pool and pool.consolidate_after and last):
        return ""
    start = situation.earliest if occupant(situation.pods[node.name]) else situation.now
    until = last + pool.consolidate_after
    return moment_text(until) if start < until else ""


def needs_only_time(situation: Situation, node: Node) -> bool:
    if (kept := keeper(situation, node)) is None:
        return False
    if kept.code == "consolidate-after":
        # `consolidateAfter: Never` has this code too, and no wait ends that.
        return bool(quiet_until(situation, node))
    return kept.code == "too-young"


def _keepers(situation: Situation, node: Node) -> Iterator[tuple[str, str]]:
    due, pool = situation.due.get(node.name), situation.pools.get(node.governor)
    if kept := situation.kept.get(node.name):
        yield kept.code, kept.reason
    migrates = bool(due and due.reason is Reason.MIGRATED)
    if not (node.governor or migrates):
        yield "not-managed", "it belongs to no NodePool"
    if node.deleting or node.name in situation.leaving:
        yield "leaving", "it is being removed already"
    if due and due.reason.is_forced:
        return
    if migrates:
        pool = NodePool("")  # A migration names its nodes, and no NodePool has a say.
    pods = situation.pods[node.name]
    is_orphan = node.governor in situation.deleted_pools and due is None
    if pool is None or (is_orphan and occupant(pods)):
        fix = "recreate it, or list it under disruption.retiredNodePools in the ClusterPolicy"
        yield "nodepool-missing", f"its NodePool {node.governor} is gone; {fix}"
        return
    if node.starting:
        yield "starting", "it is not in service yet"
    if node.name in situation.filling:
        yield "awaited", "a move that is under way is filling it"
    overridden = bool(due and due.reason.is_renewal and pool.grace_period is not None)
    for protected in protections(node, pods, situation.now, overridden):
        yield protected.code, protected.reason
    for pod in (pod for pod in movers(pods) if not pod.node):
        yield "occupied", f"the scheduler has nominated it for pod {pod.key}"
    if occupant(pods):
        yield from _of_pods(situation, node, overridden, migrates)
    if not (migrates or (due and due.reason.is_urgent)) and situation.held_workloads:
        for workload in sorted({*map(workload_of, movers(pods))} & {*situation.held_workloads}):
            yield "workload-held", situation.held_workloads[workload]
    if due is None:
        yield from _of_savings(situation, node, pool)
    elif due.reason.is_renewal and pool.name in situation.drift_waits:
        yield "drift-waits", f"{due.why}, but {situation.drift_waits[pool.name]}"


def _of_pods(
    situation: Situation, node: Node, overridden: bool, migrates: bool
) -> Iterator[tuple[str, str]]:
    if not node.ready:
        yield "not-ready", "it is not Ready, so its pods cannot be moved in an orderly way"
    if node.cordoned and not migrates:
        yield "cordoned", "somebody has cordoned it, and may be working on it"
    pods = movers(situation.pods[node.name])
    # A rollback has to move the very pods that have used their budget up, by failing.
    failing = {workload_of(pod) for pod in pods if migrates and not pod.ready}
    for pod in pods:
        if not pod.owner_kind:
            yield "bare-pod", f"pod {pod.key} has no controller, so nothing would recreate it"
        is_alone = bool(pod.empty_dirs) and situation.replicas.is_alone(pod)
        if is_alone and not overridden and (kept := only_copy(node, pod)):
            yield kept.code, kept.reason
        exempt = overridden or workload_of(pod) in failing
        if not exempt and (bar := situation.pod_budgets.bar(pod)):
            yield bar
        if situation.settings.only_replica == "keep" and (why := situation.replicas.restart(pod)):
            yield "only-replica", f"pod {pod.key} is the only replica and would restart: {why}"


def _of_savings(situation: Situation, node: Node, pool: NodePool) -> Iterator[tuple[str, str]]:
    settings, pods = situation.settings, situation.pods[node.name]
    if pool.static:
        yield "static", f"NodePool {pool.name} is static"
    if pool.consolidate_after is None:
        yield "consolidate-after", f"NodePool {pool.name} has consolidateAfter: Never"
    if occupant(pods) and pool.consolidation == "WhenEmpty":
        yield "policy", f"NodePool {pool.name} has consolidationPolicy: WhenEmpty"
    if until := quiet_until(situation, node):
        wait = format_duration(pool.consolidate_after or settings.least_age)
        what = "its pods have not been still" if occupant(pods) else "it has not yet been empty"
        yield "consolidate-after", f"{what} for {wait}; that is at {until}"
    if not occupant(pods):
        return
    if node.created_at and situation.earliest < node.created_at + settings.least_age:
        until = moment_text(node.created_at + settings.least_age)
        yield "too-young", f"it is under minNodeAge ({settings.min_node_age}) until {until}"
    for workload, count in sorted(Counter(map(workload_of, movers(pods))).items()):
        after = situation.moved.get(workload, 0) + count / situation.replicas.counts[workload]
        if after > settings.moves_per_pod_per_day + 1e-3:
            cap = f"movesPerPodPerDay ({settings.moves_per_pod_per_day})"
            yield "move-cap", f"moving the pods of {workload} again would pass {cap}"
