"""Replacement Ready, taint, look again, evict, prove, delete by name; or undo and report.

Each step reads what it needs and stores what it has done, so any may be repeated.
"""

from collections import Counter
from collections.abc import Callable
from datetime import timedelta

from nodesmith.control.agenda import Agenda, Ending, Stage
from nodesmith.control.assisting.static_pools import drop_unused_static_pools
from nodesmith.control.clearing import put_back_in_traffic
from nodesmith.control.dooming import local_volume_keepers
from nodesmith.control.draining.deleting import check_may_go, delete_for_nap, delete_machines
from nodesmith.control.draining.evicting import Round, workloads_pods
from nodesmith.control.draining.failures import call_off
from nodesmith.control.draining.guards import check_nodes, check_policy, over_budget
from nodesmith.control.draining.placeholders import drop_placeholders
from nodesmith.control.draining.replacements import awaited_replacement
from nodesmith.control.draining.returning import is_returning
from nodesmith.control.draining.second_look import look_again
from nodesmith.control.draining.surging import readopt
from nodesmith.control.draining.work import Blame, CallOff, Work
from nodesmith.control.enlisting import LAUNCH_DEADLINE
from nodesmith.control.reading import read_nodes
from nodesmith.control.removal import SETTLING
from nodesmith.control.state import Phase
from nodesmith.disruption.moves import Reason
from nodesmith.model import labels
from nodesmith.model.duration import format_duration, parse_duration

_REMOVAL_DEADLINE = timedelta(minutes=20)
# With less notice than this, pods cannot wait for a replacement.
_LAST_CALL = timedelta(minutes=2)


def take_step(work: Work) -> None:
    """Goes on through the stages for as long as none has to wait."""
    tick, drain = work.tick, work.drain
    try:
        if drain.stage is not Stage.UNDOING:
            if tick.now >= drain.deadline:
                raise _overdue(work)
            read_nodes(tick)
        while drain.id in tick.agenda.drains:
            before = (drain.stage, len(drain.steps))
            if drain.stage not in (Stage.UNDOING, Stage.REMOVING):
                _guard(work)
            _STAGES[drain.stage](work)
            if before == (drain.stage, len(drain.steps)):
                break
    except CallOff as reason:
        call_off(work, reason)
        _undo(work)
    if drain.id in tick.agenda.drains:
        work.save()


def _guard(work: Work) -> None:
    tick, drain = work.tick, work.drain
    check_policy(work)
    drain.step.remove = [name for name in drain.step.remove if name in tick.nodes]
    check_nodes(work)
    if drain.stage is not Stage.LAUNCHING and (why := over_budget(work)):
        raise CallOff(why)


def _launch(work: Work) -> None:
    tick, drain = work.tick, work.drain
    hurried = drain.due.by is not None and drain.due.by - tick.now < _LAST_CALL
    down = drain.due.reason.is_forced and not all(tick.nodes[n].ready for n in drain.step.remove)
    if not (hurried or down or (drain.due.reason is Reason.PREEMPTED and drain.due.by is None)):
        try:
            drain.waits_for = awaited_replacement(work) or over_budget(work)
        except CallOff:
            if not drain.due.reason.is_forced:
                raise
            drain.waits_for = ""
        if drain.waits_for:
            return
    work.enter(Stage.TAINTED, work.drain_lasts + SETTLING)
    _taint(work)


def _taint(work: Work) -> None:
    work.taint(work.drain.step.remove)
    read_nodes(work.tick)


def _look_again(work: Work) -> None:
    tick, drain = work.tick, work.drain
    if tick.now < drain.since + SETTLING and not drain.due.reason.is_forced:
        return
    look_again(work)
    grace = max((drain.force_at or tick.now) - tick.now, timedelta(0))
    work.enter(Stage.EVICTING, work.drain_lasts + grace)
    work.taint(drain.reserved, labels.RESERVED)
    _taint(work)


def _evict(work: Work) -> None:
    tick, drain = work.tick, work.drain
    drop_placeholders(work, but_on=drain.reserved)
    evictions = Round(work)
    if not evictions.run():
        drain.waits_for = evictions.waits_for
        return
    for kept in local_volume_keepers(tick, drain.step.remove) if drain.force_at else ():
        drain.waits_for = kept.reason
        return
    drop_placeholders(work)
    work.untaint(drain.reserved, labels.RESERVED)
    drain.reserved = []
    if drain.only:
        work.enter(Stage.UNDOING, _REMOVAL_DEADLINE)
        return
    if drain.canary and drain.movers:
        taking = {mover.destination for mover in drain.movers.values()}
        pods = (pod for own in workloads_pods(work).values() for pod in own)
        drain.watched = [pod.uid for pod in pods if pod.ready and pod.node in taking]
        work.enter(Stage.PROVING, parse_duration(tick.policy.disruption.canary) + _REMOVAL_DEADLINE)
    else:
        work.enter(Stage.REMOVING, _REMOVAL_DEADLINE)
    _taint(work)


def _prove(work: Work) -> None:
    tick, drain = work.tick, work.drain
    for pod in (pod for own in workloads_pods(work).values() for pod in own):
        if pod.uid in drain.watched and not pod.ready:
            why = f"pod {pod.key} has stopped being Ready on {pod.node}"
            raise CallOff(why, Blame.NEW_NODES, [pod])
    drain.waits_for = "the moved pods have to stay Ready for a while"
    if tick.now >= drain.since + parse_duration(tick.policy.disruption.canary):
        if not drain.migration:
            work.save(lambda agenda: agenda.proven.update({drain.node_pool: drain.cause}))
        work.enter(Stage.REMOVING, _REMOVAL_DEADLINE)
        _taint(work)


def _remove(work: Work) -> None:
    """The loop deletes machines of agent pools, since a pool takes one operation at a time."""
    tick, drain = work.tick, work.drain
    claims = {claim.node: claim for claim in tick.state.claims() if tick.acting}
    present = [tick.nodes[name] for name in drain.step.remove if name in tick.nodes]
    if len(drain.steps) > 1 and not drain.steps[1].launch:
        # A machine that is being deleted is off the budget, and the next move needs no quota.
        deleting = {name for name, claim in claims.items() if claim.phase is Phase.DELETING}
        present = [node for node in present if node.name not in deleting]
    unclaimed = []
    for node in present:
        drain.waits_for = f"{node.name} has not been deleted yet"
        claim = claims.get(node.name)
        if node.deleting or (claim and claim.phase is Phase.DELETING):
            continue
        if claim is None and drain.migration and labels.NODE_CLASS not in node.labels:
            unclaimed.append(node)
            continue
        check_may_go(work, node)
        if claim is None and (drain.by_nap or drain.migration):
            delete_for_nap(work, node)
        elif claim is None and node.agent_pool not in tick.state.pools and node.ready:
            raise CallOff(f"{node.name} is no longer nodesmith's to remove")
    if unclaimed:
        delete_machines(work, unclaimed)
    if present:
        return
    # A forced drain is quicker than the loop, which has yet to hear of its replacements.
    asked = drain.by_nap or all(
        drain.claim_key(new) in tick.state.asked for new in drain.step.launch
    )
    if len(drain.steps) > 1:
        del drain.steps[0]
        drain.moves_made += 1
        drain.movers, drain.force_at, drain.in_doubt = {}, None, None
        work.enter(Stage.LAUNCHING, LAUNCH_DEADLINE)
    elif asked or tick.policy.paused:
        _end(work, "drain-done", f"The drain has ended, which {drain.effect}: {drain.due.why}")


def _overdue(work: Work) -> CallOff:
    drain = work.drain
    late = f"its deadline of {format_duration(drain.deadline - drain.since)} has passed"
    why = f"{late} while {drain.waits_for}" if drain.waits_for else late
    awaits = drain.stage is Stage.EVICTING and drain.awaits_successor
    failing = Round(work).failing() if awaits else []
    return CallOff(why, Blame.NEW_NODES if failing else Blame.NODE, failing)


def _undo(work: Work) -> None:
    tick, drain = work.tick, work.drain
    if (doubt := drain.in_doubt) and tick.now < doubt.until:
        nodes = filter(None, map(tick.kubernetes.node, drain.step.remove))
        if names := [node.name for node in nodes if node.ready]:
            drain.deadline = doubt.until
            drain.waits_for = f"{names[0]} stays tainted for now: {doubt.reason}"
            work.taint(names)
            return
    for name in drain.step.remove:
        for pod in tick.kubernetes.pods_on(name) if drain.movers else ():
            readopt(tick.kubernetes, pod)
        if (drain.by_nap or drain.migration) and (node := tick.kubernetes.node(name)):
            put_back_in_traffic(tick, node)
    work.untaint(drain.step.remove)
    if is_returning(work):
        return
    work.untaint(drain.reserved, labels.RESERVED)
    drop_placeholders(work)
    if drain.by_nap and not drain.migration:
        drop_unused_static_pools(tick, drain)
    _end(work, "drain-undone", f"{', '.join(drain.step.remove)}: back in service")


def _end(work: Work, code: str, message: str) -> None:
    drain = work.drain
    moved = Counter(mover.workload for mover in drain.movers.values() if mover.evicted)

    def finish(agenda: Agenda) -> None:
        del agenda.drains[drain.id]
        agenda.next_review = None
        if not drain.migration:
            agenda.tell(drain.entry(work.tick.now, code, message))
        elif agenda.tenure:
            agenda.tenure.last_wave = Ending(
                drain=drain.id,
                failure=drain.failure,
                is_at_fault=drain.is_at_fault,
                moved={**moved},
            )

    work.save(finish)


_STAGES: dict[Stage, Callable[[Work], None]] = {
    Stage.LAUNCHING: _launch,
    Stage.TAINTED: _look_again,
    Stage.EVICTING: _evict,
    Stage.PROVING: _prove,
    Stage.REMOVING: _remove,
    Stage.UNDOING: _undo,
}
