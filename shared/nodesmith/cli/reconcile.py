"""`nodesmith reconcile`."""

import threading
from typing import TYPE_CHECKING, Annotated

import typer

from nodesmith.cli.connection import chosen_clusters, open_app
from nodesmith.cli.output import Format, OptionalCluster, Output, print_json, say
from nodesmith.cli.plan_table import print_plan
from nodesmith.model.phrases import counted

if TYPE_CHECKING:
    from nodesmith.control.report import Report


def reconcile(
    cluster: OptionalCluster = None,
    watch: Annotated[bool, typer.Option("--watch", help="Go on, as the timer would.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """Run the function app's loop from this terminal.

    It launches, drains and deletes nodes as far as each cluster's policy allows.
    """
    from nodesmith.control import loop

    app, registry = open_app(as_operator=False)
    first = True

    def show(reports: "list[Report]") -> None:
        if output is Format.JSON:
            print_json({"runs": reports})
        for report in reports if output is Format.TABLE else ():
            if first or report.actions or report.outcome in ("failed", "incomplete"):
                print_report(report)

    while True:
        clusters = chosen_clusters(registry, cluster)
        reports = [loop.reconcile(app.ports, app.settings, c, refresh=first) for c in clusters]
        show(reports)
        for each in clusters:
            for entry in app.tend(each):
                if output is Format.TABLE:
                    say(f"  {entry.message}")
        if not watch:
            raise typer.Exit(any(r.outcome in ("failed", "incomplete") for r in reports))
        first = False
        for each in clusters:  # It ends at once if there is nothing to watch, or another does.
            threading.Thread(target=app.watch, args=(each, show), daemon=True).start()
        app.ports.clock.sleep(app.settings.tick_seconds)


def print_report(report: "Report") -> None:
    mode = f" ({report.mode})" if report.mode else ""
    read = report.outcome in ("done", "incomplete")
    pending = f", {counted(report.pending_pods, 'pod')} pending" if read else ""
    say(f"{report.at:%Y-%m-%d %H:%M:%S} UTC {report.cluster}{mode}: {report.outcome}{pending}")
    for action in report.actions:
        say(f"  {action.message}")
    for kept in report.kept:
        say(f"  {kept.node} is kept: {kept.reason}")
    for notice in report.notices:
        say(f"  Note: {notice.message}")
    if report.plan:
        say()
        print_plan(report.plan, with_warnings=False)
