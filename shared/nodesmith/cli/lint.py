"""`nodesmith lint`."""

from collections import Counter

import typer

from nodesmith.cli.inputs import CatalogFile, Files, Now, Region
from nodesmith.cli.output import Format, Output, print_json, say
from nodesmith.model.phrases import counted


def lint(
    files: Files,
    catalog: CatalogFile = None,
    region: Region = None,
    now: Now = None,
    output: Output = Format.TABLE,
) -> None:
    """Check NodePools, workloads and PodDisruptionBudgets. Exits with 1 on an error."""
    from nodesmith.api.inputs import Inputs
    from nodesmith.api.manifests import lint_files

    answer = lint_files(Inputs(files, catalog, region), now)
    severities = Counter(finding["severity"] for finding in answer["findings"])
    if output is Format.JSON:
        print_json(answer)
    else:
        for finding in answer["findings"]:
            say("{file}:{line}: {severity}: {message} [{code}]".format(**finding))
        say(", ".join(counted(severities[name], name) for name in ("error", "warning")) + ".")
    raise typer.Exit(bool(severities["error"]))
