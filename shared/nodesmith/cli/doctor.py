"""`nodesmith doctor`."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec
import typer

from nodesmith.cli.connect import grants_of
from nodesmith.cli.connection import open_app
from nodesmith.cli.output import Format, OptionalCluster, Output, print_json, say
from nodesmith.errors import NodesmithError
from nodesmith.model.phrases import counted
from nodesmith.model.policy import ClusterId

_AT_ONCE = 8


def doctor(cluster: OptionalCluster = None, output: Output = Format.TABLE) -> None:
    """Check access, roles and quota, and name each fix. Exits 1 if a check fails."""
    findings = _findings(cluster)
    failed = sum(each["status"] == "failed" for each in findings)
    if output is Format.JSON:
        print_json({"findings": findings})
        raise typer.Exit(bool(failed))
    heading = ""
    for each in findings:
        if each["cluster"] != heading:
            say(f"{(heading := each['cluster'])}:")
        say(f"  {each['status']:<9}  {each['check']:<11}  {each['message']}")
        if each["fix"]:
            say(f"  {'':<9}  {'':<11}  Fix: {each['fix']}")
    say(f"{counted(failed, 'check')} failed." if failed else "No check failed.")
    raise typer.Exit(bool(failed))


def _findings(name: str | None) -> list[dict[str, Any]]:
    from nodesmith.control.connecting.checks import Examination

    def of_storage(status: str, message: str, fix: str = "") -> dict[str, Any]:
        return {"cluster": "", "check": "storage", "status": status, "message": message, "fix": fix}

    try:
        app, registry = open_app()
        clusters = registry.clusters()
    except NodesmithError as error:
        fix = (
            "Export the deployment's outputs, and run `az login` as somebody with Storage Blob "
            "Data Contributor on the app's storage account."
        )
        return [of_storage("failed", str(error), fix)]
    if not (clusters or name):
        return [of_storage("warning", "No cluster is registered.", "Run `nodesmith connect`.")]

    def examine(cluster: ClusterId) -> list[dict[str, Any]]:
        found = Examination(app.ports, app.settings, grants_of(app, cluster, False)).findings()
        own = {"cluster": registry.name_of(cluster)}
        return [own | msgspec.to_builtins(each) for each in found]

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        results = pool.map(examine, [registry.find(name)] if name else clusters)
        first = of_storage("ok", f"{counted(len(clusters), 'cluster')} registered.")
        return [first, *(each for own in results for each in own)]
