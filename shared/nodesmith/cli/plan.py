"""`nodesmith plan`."""

from typing import Annotated

import typer

from nodesmith.cli.output import Format, Output, print_json
from nodesmith.cli.plan_table import print_plan
from nodesmith.model.snapshot import NodeModel


def plan(
    files: Annotated[
        list[str] | None,
        typer.Option("--file", "-f", help="Manifests: a file, a folder or -. May be repeated."),
    ] = None,
    kubeconfig: Annotated[
        str | None, typer.Option(help="Read a live cluster. With -f: what if I applied this?")
    ] = None,
    context: Annotated[str | None, typer.Option(help="A context in the kubeconfig.")] = None,
    catalog: Annotated[
        str | None,
        typer.Option(help="Sizes and prices as CSV, from `nodesmith catalog fetch`."),
    ] = None,
    region: Annotated[
        str | None, typer.Option(help="By default the nodes' region, the catalogue's, or eastus.")
    ] = None,
    node_model: Annotated[
        NodeModel | None,
        typer.Option(help="Who launches the nodes. By default nap, or what a live cluster has."),
    ] = None,
    output: Output = Format.TABLE,
) -> None:
    """Show which nodes the pending pods need, and what they cost. Changes nothing."""
    from nodesmith.api.planning import plan_inputs

    answer = plan_inputs(files or [], catalog, region, node_model, kubeconfig, context).to_json()
    if output is Format.JSON:
        print_json(answer)
    else:
        print_plan(answer)
