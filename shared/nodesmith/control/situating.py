"""The cluster as the planner of moves should see it."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import replace

from msgspec import structs

from nodesmith.control.agenda import Drain
from nodesmith.control.assisting.static_pools import (
    as_of_their_sources,
    nap_keeper,
    static_pool_name,
)
from nodesmith.control.signals import move_pause, roll_pause
from nodesmith.control.state import Facts, Phase, held
from nodesmith.control.tick import Tick
from nodesmith.control.view import snapshot
from nodesmith.disruption.emptiness import pods_by_node
from nodesmith.disruption.keepers import keeper
from nodesmith.disruption.moves import Due
from nodesmith.disruption.protection import Kept
from nodesmith.disruption.situation import Situation
from nodesmith.model import labels
from nodesmith.model.snapshot import Objects


def standstill(tick: Tick, for_migration: bool = False) -> str:
    """Why no voluntary move may go on, whatever the time."""
    if not (tick.acting or for_migration):
        return "the cluster is in observe mode"
    if tick.policy.paused:
        return "the cluster is paused; `nodesmith cluster resume` lifts that"
    return roll_pause(tick.agenda) if for_migration else move_pause(tick.agenda)


def objection(tick: Tick, drain: Drain) -> str:
    """Why that drain may neither evict a pod nor have a node deleted just now."""
    reason, why = drain.due.reason, standstill(tick, for_migration=bool(drain.migration))
    if why and (tick.policy.paused or not (tick.acting and reason.is_urgent)):
        return why
    if reason.is_exempt(tick.policy.disruption):
        return ""
    return tick.out_of_hours() if drain.restarts_pods or drain.migration else closed_to_empty(tick)


def closed_to_empty(tick: Tick) -> str:
    """Say why not even a node without pods may go at this time, if that is so."""
    calendar = tick.calendar.for_empty_nodes(tick.policy.disruption)
    return tick.agenda.upkeep_at(tick.now) or calendar.closed(tick.now)


def deleted_pools(tick: Tick) -> set[str]:
    """Return the NodePools that the review has found deleted, and that this run lacks too."""
    present = {pool.name for pool in tick.objects.node_pools if not pool.deleting}
    return {*tick.agenda.deleted_pools} - present - {*tick.objects.invalid_node_pools}


def situation(
    tick: Tick, facts: Facts, due: Mapping[str, Due], asking: Drain | None = None
) -> Situation:
    """From a whole read. The drain that is `asking` does not stand in its own way."""
    agenda, seen = tick.agenda, snapshot(tick, facts, buying=False)
    others = [drain for drain in agenda.drains.values() if not asking or drain.id != asking.id]
    busy = [drain for drain in others if not drain.has_moved_all]
    coming = [(drain, each) for drain in busy for step in drain.steps for each in step.launch]
    keys = {drain.claim_key(each) for drain, each in coming}
    static = {static_pool_name(drain, each) for drain, each in coming}
    claims = tick.state.claims()
    objects = as_of_their_sources(tick, seen.objects)
    tainted = (n for n in objects.nodes if any(t.key == labels.DISRUPTED for t in n.taints))
    kept = {} if asking or not tick.acting else {k.node: k for k in _kept(tick, seen.objects)}
    for name in (name for drain in others for step in drain.steps[1:] for name in step.remove):
        kept[name] = Kept(name, "queued", "a series of moves that is under way will remove it")
    return Situation(
        structs.replace(seen, objects=objects),
        tick.now,
        tick.policy.disruption,
        tick.calendar,
        due,
        kept=kept,
        leaving={
            *(name for drain in others for name in drain.step.remove),
            *(claim.node for claim in claims if claim.phase is Phase.REMOVING),
            *(node.name for node in tainted),
        },
        filling={
            *(name for drain in others for name in drain.destinations()),
            *(claim.node or claim.name for claim in claims if claim.replaces in keys),
            *(node.name for node in tick.nodes.values() if node.node_pool in static),
        },
        moved={name: sum(share for _, share in own) for name, own in agenda.moved.items()},
        blocker=standstill(tick),
        maintenance=agenda.upkeep_spans(),
        held_workloads={
            name: why
            for name, hold in agenda.held_workloads.items()
            if (why := held(hold, tick.now))
        },
        deleted_pools=deleted_pools(tick),
    )


def narrowed(seen: Situation, nodes: Container[str], only: Container[str]) -> Situation:
    """Without placeholders, and if `only` names any pods, without the others on those nodes."""
    objects = seen.snapshot.objects
    pods = tuple(
        pod
        for pod in objects.pods
        if not pod.is_placeholder
        if not only or pod.uid in only or pod.node not in nodes
    )
    objects = structs.replace(objects, pods=pods)
    return replace(seen, snapshot=structs.replace(seen.snapshot, objects=objects))


def with_quota(tick: Tick, facts: Facts, seen: Situation) -> Situation:
    """Quota is asked for only where something might be bought."""
    if all(keeper(seen, node) for node in seen.nodes.values()):
        return seen
    catalog = tick.market(facts).catalog()
    return replace(seen, snapshot=structs.replace(seen.snapshot, catalog=catalog))


def _kept(tick: Tick, objects: Objects) -> Iterator[Kept]:
    """Only nodes that nodesmith launched or was handed are ever removed."""
    claims = {claim.node: claim for claim in tick.state.claims()}
    pods = pods_by_node(objects)
    for node in objects.nodes:
        if why := held(tick.agenda.bars.get(node.name), tick.now):
            yield Kept(node.name, "drain-failed", why)
        elif claim := claims.get(node.name):
            if claim.phase is Phase.FAILED:
                yield Kept(node.name, "failed", claim.failure)
        elif tick.policy.mode == "assist" and labels.NODE_CLASS in node.labels:
            yield from filter(None, [nap_keeper(tick, node, pods[node.name])])
        elif not node.starting:
            yield Kept(
                node.name, "not-managed", "nodesmith did not launch it, and was not handed it"
            )
