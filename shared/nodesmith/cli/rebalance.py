"""`nodesmith rebalance`."""

from typing import Annotated

import typer

from nodesmith.cli.connection import open_app
from nodesmith.cli.output import ClusterName, say


def rebalance(
    cluster: ClusterName,
    undo: Annotated[
        bool, typer.Option("--undo", help="Drain our static NodePools, and give their pods to NAP.")
    ] = False,
) -> None:
    """In assist mode: move pods from NAP's nodes to cheaper ones, within windows and budgets."""
    from nodesmith.control.assisting.requests import request_rebalance

    app, registry = open_app()
    request_rebalance(app.ports, registry.find(cluster), undo)
    what = "our static NodePools will be drained" if undo else "a rebalance has been asked for"
    say(f"{cluster}: {what}. `nodesmith windows {cluster}` shows the moves, and when they start.")
