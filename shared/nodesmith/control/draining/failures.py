"""What follows when a drain is called off: what is left alone, for how long, and who is told."""

from datetime import datetime, timedelta

from nodesmith.control.agenda import Agenda, Drain, Halt, Stage, WorkloadHold
from nodesmith.control.books.health import Signal, announce
from nodesmith.control.draining.returning import plan_return
from nodesmith.control.draining.work import Blame, CallOff, Work
from nodesmith.control.state import Hold, held
from nodesmith.disruption.replicas import workload_of

_BARS = {Blame.NOBODY: timedelta(minutes=5), Blame.NODE: timedelta(hours=1)}
_REST, _REST_AGAIN = timedelta(hours=6), timedelta(hours=24)


def call_off(work: Work, reason: CallOff) -> None:
    drain, now = work.drain, work.tick.now
    failed_on_new_nodes = reason.blame is Blame.NEW_NODES and drain.due.reason.is_renewal
    if failed_on_new_nodes and reason.pods:
        plan_return(work, reason.pods)
    drain.stage, drain.failure = Stage.UNDOING, reason.why
    drain.is_at_fault = reason.blame is not Blame.NOBODY
    if drain.migration:  # The migration decides what follows, and says so.
        work.save()
        return
    hurried = reason.blame is Blame.NOBODY and any(
        node.notice for name, node in work.tick.nodes.items() if name in drain.step.remove
    )

    def learn(agenda: Agenda) -> None:
        until = now + _BARS.get(reason.blame, _REST) * (not hurried or drain.due.reason.is_urgent)
        why = f"its drain was called off, and is not tried before {until:%H:%M} UTC: {reason.why}"
        agenda.bars |= dict.fromkeys(drain.step.remove, Hold(until=until, reason=why))
        if reason.blame is Blame.NEW_NODES:
            _stop_if_shared(agenda, drain, reason, now)
        _hold_workloads(agenda, reason, now)
        message = f"The drain of {', '.join(drain.step.remove)} is called off: {reason.why}"
        agenda.tell(drain.entry(now, "drain-called-off", message, alert=drain.is_at_fault))

    work.save(learn)
    if failed_on_new_nodes:
        message = f"A replacement in NodePool {drain.node_pool} has failed: {reason.why}"
        announce(Signal.IMAGE_FAILED, work.tick.cluster.name, message)


def _stop_if_shared(agenda: Agenda, drain: Drain, reason: CallOff, now: datetime) -> None:
    """Halt renewal or rest consolidation, unless the fault looks like one workload's own."""
    known = {name: hold for name, hold in agenda.held_workloads.items() if hold.has_failed}
    fresh = {workload_of(pod) for pod in reason.pods} - known.keys()
    earlier = {name for name, hold in known.items() if held(hold, now)}
    failed = fresh | earlier if fresh else set()
    if drain.due.reason.is_renewal:
        # A pod that has not even started more often lacks its image than suffers from the node's.
        if not reason.pods or any(pod.running for pod in reason.pods) or len(failed) > 1:
            agenda.halts[drain.node_pool] = Halt(cause=drain.cause, reason=reason.why)
    elif len({workload.partition("/")[0] for workload in failed}) > 1:
        why = f"until {now + _REST:%H:%M} UTC, because pods of several namespaces failed"
        agenda.rest = Hold(until=now + _REST, reason=f"{why}: {reason.why}")


def _hold_workloads(agenda: Agenda, reason: CallOff, now: datetime) -> None:
    for workload in sorted({workload_of(pod) for pod in reason.pods}):
        until = now + (_REST_AGAIN if workload in agenda.held_workloads else _REST)
        why = f"the pods of {workload} are not moved before {until:%a %H:%M} UTC: {reason.why}"
        agenda.held_workloads[workload] = WorkloadHold(
            until=until, reason=why, has_failed=reason.blame is Blame.NEW_NODES
        )
