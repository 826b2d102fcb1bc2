"""`nodesmith demo`."""

import time
from enum import StrEnum
from typing import Annotated

import typer


class Story(StrEnum):
    PROVISION = "provision"
    CONSOLIDATE = "consolidate"
    MIGRATE = "migrate"


# On a terminal, each five simulated seconds are shown for this long.
_FRAME_SECONDS = {Story.PROVISION: 0.03, Story.CONSOLIDATE: 0.005, Story.MIGRATE: 0.02}


def demo(
    story: Annotated[Story, typer.Argument(help="Which story to tell.")] = Story.PROVISION,
) -> None:
    """Watch nodesmith at work on a simulated cluster. Needs no network and no credentials."""
    from rich.console import Console
    from rich.live import Live

    from nodesmith.sandbox.stories.consolidate import ConsolidateStory
    from nodesmith.sandbox.stories.migrate import MigrateStory
    from nodesmith.sandbox.stories.provision import ProvisionStory
    from nodesmith.sandbox.stories.story import Status

    console = Console(markup=False, highlight=False, soft_wrap=True)
    console.print("A simulated AKS cluster, on a virtual clock (minutes:seconds).", style="dim")
    live = Live(console=console, transient=True)

    def progress(status: Status) -> None:
        if console.is_terminal:
            live.start()
            live.update(
                f"\n  pods: {status.pending} Pending, {status.running} Running   "
                f"nodes: {status.nodes}   cost: ${status.usd_per_hour:.3f}/h"
            )
            time.sleep(_FRAME_SECONDS[story])

    ways = (lambda title: console.print(f"\n{title}", style="bold"), console.print, progress)
    try:
        if story is Story.MIGRATE:
            MigrateStory(*ways).play()
        else:
            (ProvisionStory if story is Story.PROVISION else ConsolidateStory)(*ways).play()
    finally:
        live.stop()
