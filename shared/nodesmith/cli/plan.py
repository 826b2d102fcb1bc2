"""`nodesmith plan`."""

from nodesmith.cli.inputs import CatalogFile, Context, Kubeconfig, Model, OptionalFiles, Region
from nodesmith.cli.output import Format, Output, print_json
from nodesmith.cli.plan_table import print_plan


def plan(
    files: OptionalFiles = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    catalog: CatalogFile = None,
    region: Region = None,
    node_model: Model = None,
    output: Output = Format.TABLE,
) -> None:
    """Show which nodes the pending pods need, and what they cost. Changes nothing."""
    from nodesmith.api.inputs import Inputs
    from nodesmith.api.planning import plan_with_advice

    inputs = Inputs(files or [], catalog, region, node_model, kubeconfig, context)
    answer = plan_with_advice(inputs.snapshot()).to_json()
    if output is Format.JSON:
        print_json(answer)
    else:
        print_plan(answer)
