"""Looks after nodes that are due for replacement and cannot go yet."""

from datetime import timedelta
from functools import partial

from nodesmith.control.agenda import Agenda
from nodesmith.control.books.health import Signal, announce
from nodesmith.control.review_record import Review
from nodesmith.control.steering import keep_tainted
from nodesmith.control.tick import Tick
from nodesmith.disruption.keepers import blockers
from nodesmith.disruption.protection import LOCAL_DATA, RUNNING_JOB, protection
from nodesmith.disruption.situation import Situation
from nodesmith.model import labels
from nodesmith.model.nodes import Node

_UNPATCHED_FOR = timedelta(days=7)
# The end of a Job would not let a node with one of these go.
_LASTING = (*LOCAL_DATA, "unreadable", "bare-pod", "only-replica", "drain-failed", "workload-held")


def taint_waiting_nodes(tick: Tick, seen: Situation) -> None:
    """Keep new pods off nodes that wait for a Job, or one Job after another would keep them."""
    due = (seen.nodes[name] for name in seen.due if name in seen.nodes and not seen.blocker)
    wanted = {node.name for node in due if _waits_for_job(tick, seen, node)}
    keep_tainted(tick, tick.nodes.values(), wanted, labels.WAITING, "NoSchedule")


def _waits_for_job(tick: Tick, seen: Situation, node: Node) -> bool:
    codes = {kept.code for kept in blockers(seen, node)}
    others = (pod for pod in seen.pods[node.name] if pod.owner_kind != "Job")
    if (
        codes.intersection(_LASTING)
        or node.governor in tick.agenda.halts
        or protection(node, others, seen.now)
    ):
        return False
    # It stays on after the Job, since the node's replacement takes minutes to start.
    is_tainted = any(taint.key == labels.WAITING for taint in node.taints)
    return RUNNING_JOB in codes or (is_tainted and not tick.out_of_hours())


def alert_on_unpatched_nodes(tick: Tick, seen: Situation, review: Review) -> None:
    """Page for each node that has been due for a week, unless it waits only for its turn."""
    renewals = (name for name, due in seen.due.items() if due.reason.is_renewal)
    review.due_since = {name: review.due_since.get(name, tick.now) for name in renewals}
    reasons = {
        kept["node"]: kept["reason"]
        for kept in (review.plan or {}).get("kept", ())
        if kept["code"] not in ("queued", "leaving")
    }
    late = {}
    for name, since in review.due_since.items():
        if tick.now - since >= _UNPATCHED_FOR and name in seen.nodes:
            # A terminationGracePeriod that is longer than the windows never runs out.
            protected = protection(seen.nodes[name], seen.pods[name], tick.now)
            if why := protected.reason if protected else reasons.get(name):
                late[name] = why
    for name, why in late.items():
        message = f"{name} has been due for replacement for over a week: {why}"
        announce(Signal.NODE_UNPATCHED, tick.cluster.name, message)
        if name not in review.unpatched:
            note = partial(Agenda.note, now=tick.now, code="unpatched", message=message, alert=True)
            tick.amend_agenda(note)
    review.unpatched = sorted(late)
