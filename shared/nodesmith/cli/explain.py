"""`nodesmith explain`."""

from typing import Annotated, Any

import typer

from nodesmith.cli.connection import only_cluster
from nodesmith.cli.inputs import CatalogFile, Context, Kubeconfig, Model, Now, OptionalFiles, Region
from nodesmith.cli.output import Format, Output, print_json, say
from nodesmith.cli.plan_table import print_reason
from nodesmith.errors import InputError
from nodesmith.model.phrases import counted, some


def explain(
    pod: Annotated[
        str | None,
        typer.Argument(
            metavar="NAME",
            help="A pod, as NAME, NAMESPACE/NAME or pod/NAME; or node/NAME. "
            "By default, every pending pod.",
        ),
    ] = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="Only pods in this namespace.")
    ] = None,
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
    """Say why a pod is pending, or why a node stays.

    Without -f or --kubeconfig, it asks a registered cluster: its last run for a pod, and a fresh
    plan for a node.
    """
    from nodesmith.api.consolidating import explain_node_in, node_named
    from nodesmith.api.inputs import Inputs
    from nodesmith.api.planning import explain_pending, explain_pod

    inputs = Inputs(files or (), catalog, region, node_model, kubeconfig, context)
    node = node_named(pod or "")
    if inputs == Inputs():
        answer = _of_cluster(cluster, node, pod, namespace)
    elif cluster:
        raise InputError("--cluster shows what the loop decided, so it takes no other input")
    elif node:
        answer = explain_node_in(inputs, node, now)
    elif pod:
        answer = explain_pod(inputs.snapshot(), pod, namespace)
    else:
        answer = explain_pending(inputs.snapshot(), namespace)
    if output is Format.JSON:
        print_json(answer)
    elif pod:
        say(f"{node or answer['pod']}{' gets no node' * (answer['outcome'] == 'unschedulable')}:")
        print_reason(answer["reason"])
    else:
        _print_pending(answer)
    for warning in answer.get("warnings", ()) if output is Format.TABLE else ():
        say(f"Warning: {warning}")


def _print_pending(answer: dict[str, Any]) -> None:
    count = sum(len(group["pods"]) for group in answer["pending"])
    when = f" at the last run, {answer['at']:%Y-%m-%d %H:%M:%S} UTC" if "at" in answer else ""
    say(f"{counted(count, 'pod')} pending{when}.")
    for group in answer["pending"]:
        blocked = "No node for " * (group["outcome"] == "unschedulable")
        say(f"\n{blocked}{some(group['pods'])}:")
        print_reason(group["reason"])
    said = {group["reason"] for group in answer["pending"]}
    for notice in (each for each in answer.get("notices", ()) if each.message not in said):
        say(f"\nNote: {notice.message}")


def _of_cluster(
    name: str | None, node: str | None, pod: str | None, namespace: str | None
) -> dict[str, Any]:
    from nodesmith.api.explaining import explain_cluster_node, explain_cluster_pods

    app, cluster = only_cluster(name)
    if node:
        return explain_cluster_node(app.ports, app.settings, cluster, node)
    return explain_cluster_pods(app.ports, app.settings, cluster, pod, namespace)
