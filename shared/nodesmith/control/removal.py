"""Removes our empty and failed nodes: taint, look again, wait, look once more, delete by name."""

from collections.abc import Callable, Container
from datetime import timedelta

from nodesmith.control.agent_pools import is_ours
from nodesmith.control.arm_errors import ArmError, Fault
from nodesmith.control.state import Change, ChangeKind, Claim, Hold, OwnPool, Phase, held
from nodesmith.control.survey import BUSY_WAIT, sync
from nodesmith.control.tick import Tick
from nodesmith.control.view import present_objects
from nodesmith.disruption.emptiness import pods_by_node, removable_empty_nodes
from nodesmith.disruption.protection import Kept, occupant, protection
from nodesmith.model import labels
from nodesmith.model.aks import AgentPool, Machine
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.model.taints import Taint, has_passed

REMOVAL_DEADLINE = timedelta(minutes=10)

# Time for the scheduler to see the taint, and for a binding that it had begun to land.
_SETTLING = timedelta(seconds=5)
_REFUSAL_WAIT = timedelta(minutes=5)


def remove_nodes(tick: Tick, wanted: Container[str]) -> None:
    """`wanted` names the nodes that pending pods fit on."""
    doomed = _doomed(tick, wanted)
    for record in list(tick.state.pools.values()):
        for claim in record.in_phase(Phase.REMOVING):
            overdue = claim.deadline is None or tick.now >= claim.deadline
            if overdue:
                reason = f"deleting {claim.node} did not succeed in time"
                record.hold = Hold(until=tick.now + _REFUSAL_WAIT, reason=reason)
            if overdue or claim.node not in doomed:
                with tick.attempt():
                    call_off(
                        tick, claim, "its deadline passed" if overdue else _why_kept(tick, claim)
                    )
    for record in list(tick.state.pools.values()):
        if record.change or held(record.hold, tick.now):
            continue
        with tick.attempt():
            settled = [c for c in record.in_phase(Phase.REMOVING) if _has_settled(tick, c)]
            fresh = [c for c in record.in_phase(Phase.READY, Phase.FAILED) if c.node in doomed]
            if settled and tick.may_remove():
                _delete(tick, record, settled)
            elif fresh and tick.may_remove():
                _mark(tick, fresh)
            elif not record.claims:
                _delete_if_long_empty(tick, record)
    _lift_stray_taints(tick)


def call_off(tick: Tick, claim: Claim, why: str) -> None:
    tick.kubernetes.set_taint(claim.node, labels.REMOVING, None)
    claim.phase = Phase.FAILED if claim.failure else Phase.READY
    claim.deadline = tick.now if claim.failure else None
    claim.empty_since = None
    tick.report.act("kept", f"The removal of {claim.node} is called off: {why}")


def _doomed(tick: Tick, wanted: Container[str]) -> set[str]:
    """Decided afresh in every run, so that a removal goes on only while its reason holds."""
    claims = [claim for record in tick.state.pools.values() for claim in record.claims]
    objects = present_objects(tick)
    empty_since = {c.node: c.empty_since for c in claims if c.empty_since and not c.failure}
    empty_since = {name: since for name, since in empty_since.items() if name not in tick.unseen}
    empty, kept = removable_empty_nodes(objects, empty_since, wanted, tick.now)
    doomed = {node.name for node in empty}

    pods = pods_by_node(objects)
    for claim in claims:
        expired = claim.phase is Phase.FAILED and claim.deadline and tick.now >= claim.deadline
        if claim.node in tick.unseen:
            continue
        if claim.node and (expired or (claim.failure and claim.phase is Phase.REMOVING)):
            if keeper := _keeper(tick, claim, tick.nodes.get(claim.node), pods[claim.node]):
                kept.append(keeper)
            else:
                doomed.add(claim.node)
    if tick.policy.paused:
        reason = "the cluster is paused; `nodesmith cluster resume` lifts that"
        kept += [Kept(name, "paused", reason) for name in sorted(doomed)]
        doomed.clear()
    tick.report.kept = kept
    return doomed


def _why_kept(tick: Tick, claim: Claim) -> str:
    reasons = (kept.reason for kept in tick.report.kept if kept.node == claim.node)
    return next(reasons, "it is in use")


def _keeper(tick: Tick, claim: Claim, node: Node | None, pods: list[Pod]) -> Kept | None:
    if pod := occupant(pods):
        return Kept(claim.node, "occupied", f"pod {pod.key} is on it")
    return protection(node, pods, tick.now) if node else None


def _has_settled(tick: Tick, claim: Claim) -> bool:
    return claim.deadline is not None and tick.now >= claim.deadline - REMOVAL_DEADLINE + _SETTLING


def _mark(tick: Tick, claims: list[Claim]) -> None:
    deadline = tick.now + REMOVAL_DEADLINE
    for claim in claims:
        claim.phase, claim.deadline = Phase.REMOVING, deadline
    tick.save()
    taint = Taint(labels.REMOVING, "NoSchedule", str(int(deadline.timestamp())))
    for claim in claims:
        tick.kubernetes.set_taint(claim.node, labels.REMOVING, taint)
        if why := _second_thoughts(tick, claim):
            call_off(tick, claim, why)
        else:
            tick.report.act(
                "removing", f"{claim.node} will be removed: {claim.failure or 'it is empty'}"
            )


def _second_thoughts(tick: Tick, claim: Claim, machine: Machine | None = None) -> str:
    """From fresh reads of the node and its pods."""
    node = tick.kubernetes.node(claim.node)
    if node and not any(taint.key == labels.REMOVING for taint in node.taints):
        return "it does not have our taint"
    if node and machine and node.provider_id and not machine.is_behind(node.provider_id):
        return "the machine of that name is not the one behind the node"
    keeper = _keeper(tick, claim, node, tick.kubernetes.pods_on(claim.node))
    return keeper.reason if keeper else ""


def _delete(tick: Tick, record: OwnPool, claims: list[Claim]) -> None:
    if _idle_pool(tick, record) is None:
        return
    machines = {machine.name: machine for machine in tick.aks.machines(record.name)}
    if any(claim.node not in machines for claim in claims):
        sync(tick, record, tick.aks.pool(record.name))
    leaving = []
    for claim in (claim for claim in claims if claim.node in machines):
        if why := _second_thoughts(tick, claim, machines[claim.node]):
            call_off(tick, claim, why)
        else:
            leaving.append(claim)
    if not (leaving and tick.may_remove()):
        return
    names = [claim.node for claim in leaving]
    for claim in leaving:
        claim.phase = Phase.DELETING
    if _write(
        tick,
        record,
        ChangeKind.DELETE_MACHINES,
        lambda: tick.aks.delete_machines(record.name, names),
    ):
        saving = record.usd_per_hour * len(names)
        tick.report.act("deleting", f"Deleting {', '.join(names)}, which saves ${saving:.3f}/h")


def _delete_if_long_empty(tick: Tick, record: OwnPool) -> None:
    """An empty pool costs nothing and grows faster than a new one, so it is kept for a while."""
    record.empty_since = record.empty_since or tick.now
    if (tick.now - record.empty_since).total_seconds() < tick.settings.empty_pool_seconds:
        return
    if not tick.may_remove() or (pool := _idle_pool(tick, record)) is None:
        return
    # Deleting a pool drains and deletes whatever is in it, so all sources must say it is empty.
    sync(tick, record, pool)
    nodes = any(node.agent_pool == record.name for node in tick.nodes.values())
    if record.claims or nodes or (pool.count and pool.state == "Succeeded"):
        record.empty_since = None
    elif _write(
        tick, record, ChangeKind.DELETE_POOL, lambda: tick.aks.delete_pool(pool.name, pool.etag)
    ):
        tick.report.act("deleting-pool", f"Deleting the empty agent pool {record.name}")


def _idle_pool(tick: Tick, record: OwnPool) -> AgentPool | None:
    pool = tick.aks.pool(record.name)
    if pool and is_ours(pool, tick.cluster) and not pool.busy:
        return pool
    sync(tick, record, pool)
    return None


def _write(tick: Tick, record: OwnPool, kind: ChangeKind, send: Callable[[], str]) -> bool:
    record.change = change = Change(kind=kind, started_at=tick.now)
    tick.save()
    try:
        change.url, change.accepted = send(), True
    except ArmError as error:
        if error.fault is Fault.NO_ANSWER:
            raise
        record.change = None
        for claim in record.in_phase(Phase.DELETING):
            claim.phase = Phase.REMOVING
        wait = _REFUSAL_WAIT if error.fault is Fault.OTHER else BUSY_WAIT
        record.hold = Hold(until=tick.now + wait, reason=f"a deletion was refused. {error}")
        tick.report.act("refused", f"A deletion in agent pool {record.name} was refused. {error}")
    tick.save()
    return change.accepted


def _lift_stray_taints(tick: Tick) -> None:
    """The deadline is in the taint itself, so it holds even if the stored state is lost."""
    pools = tick.state.pools.values()
    accounted = {c.node for p in pools for c in p.in_phase(Phase.REMOVING, Phase.DELETING)}
    for node in tick.nodes.values():
        for taint in node.taints:
            if taint.key != labels.REMOVING or node.name in accounted:
                continue
            if has_passed(taint.value, tick.now):
                with tick.attempt():
                    tick.kubernetes.set_taint(node.name, labels.REMOVING, None)
                    tick.report.act("kept", f"An overdue taint of ours is lifted from {node.name}")
