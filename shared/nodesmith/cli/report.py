"""`nodesmith report`."""

from pathlib import Path
from typing import Annotated

import typer

from nodesmith.cli.connection import open_app
from nodesmith.cli.output import Format, OptionalCluster, Output, age, print_json, print_table, say
from nodesmith.model.duration import HOURS_PER_MONTH
from nodesmith.model.phrases import counted


def report(
    cluster: OptionalCluster = None,
    to: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The page's file, or -. By default nodesmith-report.html."
        ),
    ] = None,
    days: Annotated[int, typer.Option(min=1, max=800, help="How far back costs go.")] = 30,
    output: Output = Format.TABLE,
) -> None:
    """Show costs and savings, and write the web page as a file."""
    from nodesmith.adapters.files import write_file
    from nodesmith.api.fleet import fleet_report
    from nodesmith.api.page.rendering import render

    app, registry = open_app()
    clusters = [registry.find(cluster)] if cluster else registry.clusters()
    answer = fleet_report(app.ports, app.settings, clusters, days)
    if to or output is Format.TABLE:
        write_file(to := to or Path("nodesmith-report.html"), render(answer).encode())
    if str(to) == "-":
        return
    if output is Format.JSON:
        print_json(answer)
        return

    def monthly(rate: float | None) -> str:
        return "unknown" if rate is None else f"{rate * HOURS_PER_MONTH:,.2f}"

    has_no_baseline = all(each["savingsCaveat"] for each in answer["clusters"])
    whole = {**answer, "name": "(all)", "savingsCaveat": has_no_baseline}
    rows = (
        (
            each["name"],
            monthly(each["usdPerHour"]),
            monthly(each["reachableUsdPerHour"]),
            *(
                "unknown"
                if each["savingsCaveat"] and key in ("baselineUsd", "savedUsd")
                else f"{each['savings'][key]:z,.2f}"
                for key in ("baselineUsd", "usd", "ownUsd", "savedUsd")
            ),
        )
        for each in (*answer["clusters"], whole)
    )
    print_table(("CLUSTER", ">$/MONTH", ">REACHABLE", ">BASELINE", ">PAID", ">APP", ">SAVED"), rows)
    estimate = "; the app's own bill is an estimate" * answer["ownBillIsEstimated"]
    say(f"\nThe last four are dollars in the last {counted(days, 'day')}{estimate}.")
    if sampled := [each["sampledAt"] for each in answer["clusters"] if each["sampledAt"]]:
        say(f"The first two are from samples of up to {age(min(sampled), answer['at'])} ago.")
    say(f"The page is in {to}.")
    for each in answer["clusters"]:
        if each["savingsCaveat"]:
            say(f"Note: {each['name']}: {each['savingsCaveat']}")
        for problem in each["problems"]:
            say(f"Warning: {each['name']}: {problem}")
