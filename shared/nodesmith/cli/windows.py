"""`nodesmith windows`."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Annotated, Any

import typer

from nodesmith.cli.connection import only_cluster
from nodesmith.cli.consolidate import print_moves
from nodesmith.cli.inputs import CatalogFile, Context, Kubeconfig, Model, Now, OptionalFiles, Region
from nodesmith.cli.output import Format, Output, print_json, print_table, say
from nodesmith.errors import InputError


def windows(
    cluster: Annotated[
        str | None, typer.Argument(metavar="CLUSTER", help="A registered cluster; or use -f.")
    ] = None,
    files: OptionalFiles = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    catalog: CatalogFile = None,
    region: Region = None,
    node_model: Model = None,
    count: Annotated[int, typer.Option(min=1, max=100, help="How many openings to list.")] = 5,
    budgets: Annotated[
        bool, typer.Option("--budgets", help="Print the NodePool budgets that keep NAP to them.")
    ] = False,
    now: Now = None,
    output: Output = Format.TABLE,
) -> None:
    """Show the next maintenance windows, and the queued moves."""
    import yaml

    from nodesmith.api.inputs import Inputs
    from nodesmith.api.reviews import current_moves
    from nodesmith.api.windows import windows_of_cluster, windows_of_files

    inputs = Inputs(files or (), catalog, region, node_model, kubeconfig, context)
    shows_moves = output is Format.JSON or not budgets
    if inputs == Inputs():
        app, found = only_cluster(cluster)
        moves = current_moves(app.ports, app.settings, found) if shows_moves else None
        answer = windows_of_cluster(app.ports, found, now, count, moves)
    elif cluster:
        raise InputError("give a registered cluster or files, and not both")
    else:
        answer = windows_of_files(inputs, now, count)
    if output is Format.JSON:
        print_json(answer)
    elif budgets:
        say("# Add these to spec.disruption.budgets of each NodePool, beside your own. In UTC.")
        say(yaml.safe_dump(answer["budgets"], sort_keys=False, default_flow_style=None).rstrip())
        for warning in answer["warnings"]:
            say(f"# Warning: {' '.join(warning.split())}")
    else:
        _print_windows(answer)


def print_drains(drains: Iterable[Mapping[str, Any]]) -> None:
    for drain in drains:
        waits = f": {drain['waitsFor']}" if drain["waitsFor"] else ""
        say(f"Draining {', '.join(drain['nodes'])} ({drain['reason']}), {drain['stage']}{waits}")


def _print_windows(answer: Mapping[str, Any]) -> None:
    def local(text: str) -> str:
        return f"{datetime.fromisoformat(text):%a %Y-%m-%d %H:%M}"

    rows = [
        (
            "now" if each["isOpen"] else local(each["opens"]),
            local(each["closes"]) if each["closes"] else "not within a year",
            each["queuedMoves"] or "-",
            f"{each['savingUsdPerHour']:.3f}" if each["queuedMoves"] else "-",
        )
        for each in answer["openings"]
    ]
    if rows:
        print_table((f"OPENS ({answer['timeZone']})", "CLOSES", ">MOVES", ">SAVES $/H"), rows)
    else:
        say("Nothing opens within a year.")
    if answer["queue"]:
        say()
        print_moves(answer["queue"])
    print_drains(answer.get("drains", ()))
    for warning in answer["warnings"]:
        say(f"Warning: {warning}")
