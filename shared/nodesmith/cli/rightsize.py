"""`nodesmith rightsize`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from nodesmith.cli.connection import chosen_clusters, open_app
from nodesmith.cli.inputs import CatalogFile, Context, Kubeconfig, Now, OptionalFiles, Region
from nodesmith.cli.output import (
    Format,
    OptionalCluster,
    Output,
    print_json,
    print_table,
    say,
)
from nodesmith.errors import InputError
from nodesmith.model.duration import HOURS_PER_MONTH
from nodesmith.model.phrases import counted
from nodesmith.model.quantity import CPU, MEMORY, describe, exact_quantity

_MOST_ROWS = 60


def rightsize(
    cluster: OptionalCluster = None,
    patches: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write a patch for each workload into this folder."),
    ] = None,
    files: OptionalFiles = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    catalog: CatalogFile = None,
    region: Region = None,
    now: Now = None,
    output: Output = Format.TABLE,
) -> None:
    """Recommend requests, and show what they would save. Changes nothing."""
    from nodesmith.api.inputs import Inputs
    from nodesmith.api.rightsizing import rightsize_clusters, rightsize_inputs

    inputs = Inputs(files or (), catalog, region, None, kubeconfig, context)
    if inputs == Inputs() and not now:
        app, registry = open_app()
        answer = rightsize_clusters(app.ports, chosen_clusters(registry, cluster))
    elif cluster:
        raise InputError("a registered cluster is judged by its history, and takes no other input")
    else:
        answer = rightsize_inputs(inputs, now)
    written = _write_patches(answer, patches) if patches else 0
    if output is Format.JSON:
        print_json(answer)
        return
    for each in answer["clusters"]:
        _print_cluster(each)
    if len(answer["clusters"]) > 1:
        say(f"The fleet: {_costs(answer)}")
    for warning in answer["warnings"]:
        say(f"Warning: {warning}")
    if patches:
        say(f"Wrote {written} patch{'' if written == 1 else 'es'} into {patches}.")


def _print_cluster(advice: Mapping[str, Any]) -> None:
    if advice["cluster"]:
        say(f"{advice['cluster']}:")
    if rows := list(_rows(advice["workloads"])):
        rows.sort(key=lambda row: row[3:5] == ("-", "-"))
        print_table(("WORKLOAD", "CONTAINER", ">PODS", "CPU", "MEMORY", "NOTES"), rows[:_MOST_ROWS])
        if len(rows) > _MOST_ROWS:
            say(f"And {counted(len(rows) - _MOST_ROWS, 'more container')}; `-o json` has them.")
        say()
    if requested := advice["requested"]:
        idle = (
            f"{describe(name, amount)} ({amount / (requested[name] or 1):.0%})"
            for name, amount in advice["idle"].items()
        )
        say(f"Requested and idle: {' and '.join(idle)}.")
    say(f"Cost: {_costs(advice)}")
    for warning in advice["warnings"]:
        say(f"Warning: {warning}")


def _rows(workloads: list[dict[str, Any]]) -> Iterator[tuple[str, ...]]:
    def change(each: Mapping[str, Any], name: str) -> str:
        if name not in each["newRequests"]:
            return "-"
        old = exact_quantity(name, each["requests"][name]) if name in each["requests"] else "none"
        limit = ", limit too" * (name in each["newLimits"])
        return f"{old} -> {exact_quantity(name, each['newRequests'][name])}{limit}"

    for workload in workloads:
        for each in workload["containers"]:
            source = ["from its VPA"] * (each["source"] == "vpa")
            notes = "; ".join(filter(None, [*source, *each["notes"], workload["status"]]))
            if each["newRequests"] or notes:
                names = (workload["workload"], each["container"], f"{workload['replicas']:,}")
                yield *names, change(each, CPU), change(each, MEMORY), notes


def _costs(advice: Mapping[str, Any]) -> str:
    now, repacked, best = (
        f"${advice[key] * HOURS_PER_MONTH:,.2f}"
        for key in ("usdPerHour", "repackedUsdPerHour", "rightsizedUsdPerHour")
    )
    return f"{now} a month now, {repacked} repacked, {best} repacked with these requests."


def _write_patches(answer: Mapping[str, Any], folder: Path) -> int:
    import yaml

    from nodesmith.adapters.files import write_file

    written = 0
    for cluster in answer["clusters"]:
        own = folder / cluster["cluster"] if len(answer["clusters"]) > 1 else folder
        for each in (each for each in cluster["workloads"] if each["patch"]):
            name = "_".join(quote(part, safe="") for part in each["workload"].lower().split("/"))
            write_file(
                own / f"{name}.yaml", yaml.safe_dump(each["patch"], sort_keys=False).encode()
            )
            written += 1
    return written
