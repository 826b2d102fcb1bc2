"""The flags by which several commands are given their input."""

from datetime import datetime
from typing import Annotated

import typer

from nodesmith.model.snapshot import NodeModel

_FILE = typer.Option("--file", "-f", help="Manifests: a file, a folder or -. May be repeated.")

Files = Annotated[list[str], _FILE]
OptionalFiles = Annotated[list[str] | None, _FILE]
Kubeconfig = Annotated[
    str | None, typer.Option(help="Read a live cluster. With -f: what if I applied this?")
]
Context = Annotated[str | None, typer.Option(help="A context in the kubeconfig.")]
CatalogFile = Annotated[
    str | None, typer.Option(help="Sizes and prices as CSV, from `nodesmith catalog fetch`.")
]
Region = Annotated[
    str | None,
    typer.Option(help="By default that of the nodes, the catalogue or the NodePools, or eastus."),
]
Now = Annotated[
    datetime | None,
    typer.Option(formats=["%Y-%m-%dT%H:%M:%S%z"], help="Judge budgets and windows at this time."),
]
Model = Annotated[
    NodeModel | None,
    typer.Option(help="Who launches the nodes. By default nap, or what a live cluster has."),
]
