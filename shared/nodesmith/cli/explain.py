"""`nodesmith explain`."""

from typing import Annotated, Any

import typer

from nodesmith.cli.connection import only_cluster
from nodesmith.cli.inputs import CatalogFile, Context, Kubeconfig, Model, Now, OptionalFiles, Region
from nodesmith.cli.output import Format, Output, print_json, say
from nodesmith.cli.plan_table import print_reason
from nodesmith.errors import InputError


def explain(
    pod: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="A pod, as NAME, NAMESPACE/NAME or pod/NAME; or node/NAME."
        ),
    ],
    namespace: Annotated[str | None, typer.Option("--namespace", "-n")] = None,
    files: OptionalFiles = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    cluster: Annotated[
        str | None,
        typer.Option(help="Ask a registered cluster's last run, which knows quota and shortages."),
    ] = None,
    catalog: CatalogFile = None,
    region: Region = None,
    node_model: Model = None,
    now: Now = None,
    output: Output = Format.TABLE,
) -> None:
    """Say what a pending pod gets or what blocks it; or what keeps a node, and what that costs."""
    from nodesmith.api.consolidating import explain_node, explain_node_in, node_named
    from nodesmith.api.inputs import Inputs
    from nodesmith.api.planning import explain_pod

    inputs = Inputs(files or (), catalog, region, node_model, kubeconfig, context)
    node = node_named(pod)
    if inputs == Inputs():
        answer = (
            explain_node(_last_plan(cluster), node)
            if node
            else _from_last_run(cluster, pod, namespace)
        )
    elif cluster:
        raise InputError("--cluster shows what the loop decided, so it takes no other input")
    elif node:
        answer = explain_node_in(inputs, node, now)
    else:
        answer = explain_pod(inputs.snapshot(), pod, namespace)
    if output is Format.JSON:
        print_json(answer)
    else:
        say(f"{node or answer['pod']}{' gets no node' * (answer['outcome'] == 'unschedulable')}:")
        print_reason(answer["reason"])


def _last_plan(name: str | None) -> dict[str, Any]:
    from nodesmith.control.review_record import last_review

    app, cluster = only_cluster(name)
    if not ((review := last_review(app.ports.store, cluster).load()) and review.plan):
        raise InputError(
            f"no review of {cluster.name} has found a NodePool's node; try `nodesmith reconcile`"
        )
    return review.plan


def _from_last_run(name: str | None, pod: str, namespace: str | None) -> dict[str, Any]:
    from nodesmith.api.planning import explain_planned, find_pod, planned_pods
    from nodesmith.control.report import last_run

    app, cluster = only_cluster(name)
    if (run := last_run(app.ports.store, cluster).load()) is None:
        raise InputError(f"the loop has not run on {cluster.name}; try `nodesmith reconcile`")
    when = f"{run.at:%Y-%m-%d %H:%M:%S} UTC"
    among = f" among those pending at the last run ({run.outcome}, {when})"
    key = find_pod(planned_pods(run.plan) if run.plan else [], pod, namespace, among)
    answer = explain_planned(run.plan or {}, key)
    answer["at"] = run.at
    if answer["outcome"] != "new-node":
        return answer
    if run.launch_blocker:
        blocked = {"code": run.launch_blocker.code, "reason": run.launch_blocker.message}
        return {"pod": key, "outcome": "unschedulable", **blocked, "at": run.at}
    if run.mode == "observe":
        answer["reason"] += " The cluster is in observe mode, so that node is not launched."
    return answer
