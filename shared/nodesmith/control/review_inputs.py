"""What a review plans from, and whether that has changed since the last."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from nodesmith.control.assisting.static_pools import as_of_their_sources, sources
from nodesmith.control.review_record import Load, Review
from nodesmith.control.situating import situation
from nodesmith.control.state import Facts, Phase, held
from nodesmith.control.tick import Tick
from nodesmith.control.view import present_objects
from nodesmith.disruption.due import renewal, surplus
from nodesmith.disruption.emptiness import pods_by_node
from nodesmith.disruption.keepers import keeper
from nodesmith.disruption.moves import Due, Reason
from nodesmith.disruption.replicas import movers
from nodesmith.disruption.situation import Situation
from nodesmith.model.digest import digest
from nodesmith.model.pods import Pod


def situation_under_review(
    tick: Tick, facts: Facts, review: Review, causes: dict[str, str]
) -> Situation:
    agenda, pods = tick.agenda, pods_by_node(tick.objects)
    loads = {name: digest(sorted(pod.uid for pod in movers(pods[name]))) for name in tick.nodes}
    review.loads = {
        name: known
        if (known := review.loads.get(name)) and known.digest == own
        else Load(digest=own, since=tick.now)
        for name, own in loads.items()
    }
    waits = {d.node_pool: "a canary is under way" for d in agenda.drains.values() if d.canary}
    waits |= {name: f"that is halted: {halt.reason}" for name, halt in agenda.halts.items()}
    return replace(
        situation(tick, facts, _due(tick, pods)),
        consolidating=not held(agenda.rest, tick.now),
        last_change={name: load.since for name, load in review.loads.items()},
        drift_waits=waits,
        unproven={name for name, cause in causes.items() if agenda.proven.get(name) != cause},
    )


def _due(tick: Tick, pods: Mapping[str, list[Pod]]) -> dict[str, Due]:
    """NAP looks after the drift and expiry of its own nodes."""
    objects, static = as_of_their_sources(tick, present_objects(tick)), sources(tick)
    pools = {pool.name: pool for pool in objects.node_pools if not pool.deleting}
    launched = (pool for pool in tick.state.pools.values() if not pool.handed_to)
    ours = {claim.node for pool in launched for claim in pool.in_phase(Phase.READY)}
    due = {}
    for node in objects.nodes:
        is_static = tick.nodes[node.name].node_pool in static
        if is_static and tick.agenda.rebalance == "undo":
            due[node.name] = Due(Reason.RETURNED, "its pods are being given back to NAP")
        elif not (is_static or node.name in ours):
            continue
        elif pool := pools.get(node.node_pool):
            if found := renewal(
                node, pool, tick.now, tick.agenda.outdated.get(node.agent_pool, "")
            ):
                due[node.name] = found
        elif node.node_pool in tick.policy.disruption.retired_node_pools:
            due[node.name] = Due(Reason.RETIRED, f"NodePool {node.node_pool} has been retired")
    new = {name for drain in tick.agenda.drains.values() for name in drain.launched.values()}
    idle = ours - tick.agenda.leaving() - new
    replacing = Counter(
        drain.node_pool for drain in tick.agenda.drains.values() if drain.step.launch
    )
    for pool in (pool for pool in pools.values() if pool.static and not replacing[pool.name]):
        members = [n for n in objects.nodes if n.node_pool == pool.name and n.name in idle]
        due |= surplus(pool, members, pods, tick.now)
    return due


def fingerprint_of(tick: Tick, seen: Situation, review: Review) -> str:
    objects = seen.snapshot.objects
    kept = [(found := keeper(seen, node)) and found.code for node in seen.nodes.values()]
    nodes = [(node.name, node.taints, node.cordoned, node.ready) for node in seen.nodes.values()]
    loads = {name: load.digest for name, load in review.loads.items()}
    pools = [(p.requirements, p.limits, p.taints, p.labels, p.weight) for p in objects.node_pools]
    others = (
        objects.overlays,
        objects.node_classes,
        len(objects.headroom),
        seen.snapshot.shortages,
    )
    return digest(
        [
            kept,
            nodes,
            loads,
            pools,
            others,
            dict(seen.due),
            seen.consolidating,
            tick.policy,
            tick.agenda.rebalance,
        ]
    )
