"""Which of our nodes are to be deleted. It is decided afresh in every run, so that a removal goes
on only while its reason holds.
"""

from collections.abc import Container, Iterable, Iterator
from datetime import timedelta

from nodesmith.control.agenda import Stage
from nodesmith.control.signals import move_pause
from nodesmith.control.situating import closed_to_empty, deleted_pools, objection
from nodesmith.control.state import Claim, Phase, held
from nodesmith.control.tick import Tick
from nodesmith.control.view import present_objects
from nodesmith.disruption.budgets import room_in_budgets
from nodesmith.disruption.keepers import keeper
from nodesmith.disruption.protection import Kept, occupant, protection, protections, with_price
from nodesmith.disruption.situation import Situation
from nodesmith.model.aks import Machine
from nodesmith.model.catalog import Catalog
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Snapshot

# If the scheduler has not put the pods there by then, it is not going to.
_WAIT_FOR_PENDING_PODS = timedelta(minutes=10)


def doomed_nodes(tick: Tick, wanted: Container[str], reserved: list[Kept]) -> set[str]:
    claims = [c for c in tick.state.claims() if c.node and c.node not in tick.unseen]
    agenda, leaving = tick.agenda, tick.agenda.leaving()
    emptied = (drain for drain in agenda.drains.values() if drain.stage is Stage.REMOVING)
    drained = {name for each in emptied if not objection(tick, each) for name in each.step.remove}
    empty = [c for c in claims if c.empty_since and not c.failure and c.node not in leaving]
    spared = {each.node: each for each in (*_spared(tick, empty, wanted), *reserved)}
    kept = [k for k in spared.values() if k.code != "headroom" or k.node in {c.node for c in empty}]
    seen = Situation(
        Snapshot(present_objects(tick), Catalog("", ())),
        tick.now,
        tick.policy.disruption,
        last_change={claim.node: claim.empty_since for claim in empty if claim.empty_since},
        deleted_pools=deleted_pools(tick),
    )
    doomed = _empty_nodes(tick, seen, [c for c in empty if c.node not in spared], kept)
    going = []
    for claim in claims:
        expired = claim.phase is Phase.FAILED and claim.deadline and tick.now >= claim.deadline
        if expired or (claim.failure and claim.phase is Phase.REMOVING) or claim.node in drained:
            node = tick.nodes.get(claim.node)
            if found := _last_keeper(tick, claim.node, node, seen.pods[claim.node]):
                kept.append(found)
            else:
                going.append(claim.node)
    doomed |= {*_without_local_volumes(tick, going, kept)}
    if tick.policy.paused:
        reason = "the cluster is paused; `nodesmith cluster resume` lifts that"
        kept += [Kept(name, "paused", reason) for name in sorted(doomed)]
        doomed.clear()
    tick.report.kept = kept
    return doomed


def _empty_nodes(tick: Tick, seen: Situation, claims: list[Claim], kept: list[Kept]) -> set[str]:
    """Return the empty nodes that may go now, and add to `kept` what keeps the others."""
    free = []
    # A removal that has begun keeps its place in the budget.
    for claim in sorted(
        claims, key=lambda c: (c.phase is not Phase.REMOVING, c.empty_since, c.node)
    ):
        node = seen.nodes.get(claim.node)
        if node and not (node.deleting or occupant(seen.pods[node.name])):
            if found := keeper(seen, node):
                kept.append(found)
            else:
                free.append(node.name)
    agenda = tick.agenda
    if free and (why := move_pause(agenda) or closed_to_empty(tick)):
        code = "migrating" if agenda.tenure else "rolling" if move_pause(agenda) else "window"
        kept += [Kept(name, code, why) for name in sorted(free)]
        return set()
    free = _without_local_volumes(tick, free, kept)
    removing = {claim.node for claim in tick.state.claims() if claim.phase is Phase.REMOVING}
    leaving, doomed = agenda.leaving() | (removing - {*free}), set[str]()
    for pool in sorted({seen.nodes[name].governor for name in free}):
        own = [name for name in free if seen.nodes[name].governor == pool]
        room, why = room_in_budgets(
            seen.pools[pool], seen.members[pool], "Empty", tick.now, leaving
        )
        doomed.update(own[:room])
        kept += [Kept(name, "budget", why) for name in own[room:]]
    return doomed


def _without_local_volumes(tick: Tick, names: list[str], kept: list[Kept]) -> list[str]:
    """Return the nodes that hold no local volume. If the read fails, return none."""
    holding = dict.fromkeys(names)
    with tick.attempt():
        found = local_volume_keepers(tick, names)
        kept += found
        holding = dict.fromkeys(each.node for each in found)
    return [name for name in names if name not in holding]


def local_volume_keepers(tick: Tick, names: Iterable[str]) -> list[Kept]:
    """Read the volumes afresh, and return what keeps those of the nodes that hold one."""
    own = (name for name in names if not (is_lost(tick, name) or _is_overridden(tick, name)))
    nodes = [tick.nodes[name] for name in own if name in tick.nodes]
    found = []
    for node in tick.kubernetes.with_local_volumes(nodes) if nodes else ():
        if node.local_volumes and (kept := protection(node, (), tick.now)):
            record = tick.state.pools.get(node.agent_pool)
            found.append(with_price(kept, record.usd_per_hour if record else 0))
    return found


def is_lost(tick: Tick, name: str) -> bool:
    """Its pods will stop whatever we do, and on a dead node they never finish stopping."""
    drains = tick.agenda.drains.values()
    return any(drain.due.reason.is_forced and name in drain.step.remove for drain in drains)


def second_thoughts(tick: Tick, name: str, taint: str, machine: Machine | None) -> Kept | None:
    """The last look before any deletion, with fresh reads of the node and its pods."""
    node = tick.kubernetes.node(name)
    if node and not any(each.key == taint for each in node.taints):
        return Kept(name, "untainted", "it does not have our taint")
    if node and machine and node.provider_id and not machine.is_behind(node.provider_id):
        return Kept(name, "mismatch", "the machine of that name is not the one behind the node")
    return _last_keeper(tick, name, node, tick.kubernetes.pods_on(name))


def _last_keeper(tick: Tick, name: str, node: Node | None, pods: list[Pod]) -> Kept | None:
    if is_lost(tick, name):
        return None
    if pod := occupant(pods):
        return Kept(name, "occupied", f"pod {pod.key} is on it")
    if node is None:
        return None
    return next(protections(node, pods, tick.now, _is_overridden(tick, name)), None)


def _is_overridden(tick: Tick, name: str) -> bool:
    """Whether its drain has used up its NodePool's terminationGracePeriod."""
    own = (drain for drain in tick.agenda.drains.values() if name in drain.step.remove)
    return any(drain.force_at and tick.now >= drain.force_at for drain in own)


def _spared(tick: Tick, empty: list[Claim], wanted: Container[str]) -> Iterator[Kept]:
    drains, settings = tick.agenda.drains.values(), tick.policy.disruption
    awaited = {name for drain in drains for name in drain.destinations()}
    for claim in empty:
        if claim.node in awaited or claim.replaces.partition("/")[0] in tick.agenda.drains:
            yield Kept(claim.node, "awaited", "a move that is under way will fill it")
        elif (
            claim.node in wanted
            and claim.empty_since
            and tick.now < claim.empty_since + _WAIT_FOR_PENDING_PODS
        ):
            yield Kept(claim.node, "awaited", "pending pods fit on it")
        elif why := held(tick.agenda.bars.get(claim.node), tick.now):
            yield Kept(claim.node, "drain-failed", why)
        elif (
            claim.rebought
            and claim.empty_since
            and tick.now < claim.empty_since + settings.least_age
        ):
            again = "it was bought just after another was removed"
            yield Kept(
                claim.node,
                "too-young",
                f"{again}, so it has to be empty for {settings.min_node_age}",
            )
