"""`nodesmith explain` for a registered cluster. Its output may gain keys, and never lose one."""

from typing import Any

from nodesmith.api.consolidating import explain_node
from nodesmith.api.planning import by_reason, find_pod
from nodesmith.api.reviews import current_moves
from nodesmith.control.books.health import loop_trouble
from nodesmith.control.books.pending import answers_of_run
from nodesmith.control.books.scaling import latest_not_scaling
from nodesmith.control.ports import Ports
from nodesmith.control.report import last_run
from nodesmith.control.settings import Settings
from nodesmith.errors import InputError, NodesmithError
from nodesmith.model.phrases import counted
from nodesmith.model.policy import ClusterId


def explain_cluster_node(
    ports: Ports, settings: Settings, cluster: ClusterId, name: str
) -> dict[str, Any]:
    moves = current_moves(ports, settings, cluster)
    caveats = [] if moves.is_current else moves.warnings
    try:
        if moves.plan is None:
            raise InputError(f"no node of {cluster.name} is known to be a NodePool's")
        answer = explain_node(moves.plan, name)
    except InputError as error:
        raise InputError("\n".join([str(error), *caveats])) from None
    return answer | {"at": moves.at, "warnings": caveats}


def explain_cluster_pods(
    ports: Ports, settings: Settings, cluster: ClusterId, pod: str | None, namespace: str | None
) -> dict[str, Any]:
    """Answer from the loop's last run, for one pending pod or for all."""
    if (run := last_run(ports.store, cluster).load()) is None:
        raise InputError(f"the loop has not run on {cluster.name}; try `nodesmith reconcile`")
    stopped = latest_not_scaling(ports, settings, cluster)
    answers = answers_of_run(run, stopped)
    trouble = loop_trouble(run, ports.clock.now(), settings)
    stale = {"at": run.at, "warnings": [f"This may be out of date: {trouble}."] if trouble else []}
    if pod:
        when = f"({run.outcome}, {run.at:%Y-%m-%d %H:%M:%S} UTC)"
        among = f" among those pending at the last run {when}"
        return answers[find_pod(answers, pod, namespace, among)] | stale
    if run.outcome == "failed":
        why = " ".join(notice.message for notice in run.notices)
        raise NodesmithError(f"the last run failed, so it is not known what is pending. {why}")
    if (unplanned := run.pending_pods - len(answers)) > 0:
        run.notice("unplanned", f"That run made no plan for {counted(unplanned, 'more pod')}.")
    groups = by_reason(answers, namespace)
    if stopped:
        run.notice("not-scaling", stopped.message)
    return {"pending": groups, "notices": run.notices} | stale
