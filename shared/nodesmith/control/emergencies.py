"""Starts the drains that cannot wait for a review: of nodes that are broken or being lost."""

from dataclasses import replace
from datetime import timedelta

from msgspec import structs

from nodesmith.control.enlisting import drain_for, enlist
from nodesmith.control.reading import read_whole
from nodesmith.control.signals import roll_pause
from nodesmith.control.situating import situation, with_quota
from nodesmith.control.state import Phase, held
from nodesmith.control.survey import recent_facts
from nodesmith.control.tick import Tick
from nodesmith.control.view import present_objects
from nodesmith.disruption.due import interruption, repairs
from nodesmith.disruption.moves import Due, Reason
from nodesmith.disruption.planner import plan_moves
from nodesmith.disruption.protection import Kept
from nodesmith.model import labels
from nodesmith.model.nodes import Node, Notice

_SPOT_NOTICE = timedelta(seconds=30)


def answer_emergencies(tick: Tick) -> list[Kept]:
    """Returns what keeps the nodes that would otherwise be among them."""
    due, kept = urgent_nodes(tick)
    busy = tick.agenda.leaving()
    due = {name: each for name, each in due.items() if name not in busy}
    due = {n: each for n, each in due.items() if not held(tick.agenda.bars.get(n), tick.now)}
    if not due or tick.policy.paused:
        return kept
    read_whole(tick)
    seen = situation(tick, recent_facts(tick), due)
    # That another series has its eye on a node is no reason to leave it to its fate.
    free = {name: each for name, each in seen.kept.items() if name not in due}
    seen = replace(seen, consolidating=False, blocker="", kept=free)
    priced = with_quota(tick, recent_facts(tick), seen)
    with tick.renewing_lease():
        outlook = plan_moves(priced)
    enlist(tick, drains := [drain_for(tick, seen, series) for series in outlook.series])
    tick.report.urgent = [drain.id for drain in drains]
    return kept + [each for each in outlook.kept if each.node in due]


def urgent_nodes(tick: Tick) -> tuple[dict[str, Due], list[Kept]]:
    own = (pool for pool in tick.state.pools.values() if not pool.handed_to)
    ours = {claim.node for pool in own for claim in pool.in_phase(Phase.READY)}
    nodes = [_as_reported(tick, n) for n in present_objects(tick).nodes if n.name in ours]
    due = {node.name: each for node in nodes if (each := interruption(node))}
    kept: list[Kept] = []
    # While AKS rolls a pool, its nodes are meant to be down.
    if tick.policy.disruption.repair and not roll_pause(tick.agenda):
        for pool in sorted({node.node_pool for node in nodes if node.condemned or not node.ready}):
            members = [node for node in nodes if node.node_pool == pool]
            broken, spared = repairs(members, tick.now)
            if broken:  # A node may come back with its local volume, but not once it is deleted.
                broken, spared = repairs(tick.kubernetes.with_local_volumes(members), tick.now)
            due, kept = due | broken, kept + spared
    if any(each.reason is Reason.UNHEALTHY for each in due.values()):
        facts = recent_facts(tick)
        if facts.cluster.busy or not facts.cluster.running or facts.rolling:
            due = {name: each for name, each in due.items() if each.reason is not Reason.UNHEALTHY}
    return due, kept


def _as_reported(tick: Tick, node: Node) -> Node:
    """An event is believed only as far as the node bears it out."""
    vm = node.provider_id.lower().removeprefix("azure://")
    if (at := tick.agenda.preempted.get(vm)) and node.capacity_type == labels.SPOT:
        return structs.replace(node, notice=node.notice or Notice("Preempt", at + _SPOT_NOTICE))
    if vm in tick.agenda.unavailable and not node.ready:
        return structs.replace(node, condemned=True)
    return node
