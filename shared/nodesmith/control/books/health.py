"""The log lines that the alerts in infra/ look for."""

import logging
from datetime import datetime, timedelta
from enum import StrEnum

from nodesmith.control.report import Report
from nodesmith.control.settings import Settings

log = logging.getLogger("nodesmith")

STUCK_AFTER = timedelta(minutes=15)
_SILENT_FOR = timedelta(minutes=5)


class Signal(StrEnum):
    ALIVE = "[loop-alive]"
    STOPPED = "[loop-stopped]"
    PODS_STUCK = "[pods-stuck]"
    MIGRATION_HALTED = "[migration-halted]"
    IMAGE_FAILED = "[image-failed]"
    NODE_UNPATCHED = "[node-unpatched]"
    NOT_SCALING = "[not-scaling]"


def announce(signal: Signal, cluster: str, message: str) -> None:
    level = logging.INFO if signal is Signal.ALIVE else logging.ERROR
    log.log(level, "%s %s: %s", signal.value, cluster or "nodesmith", message)


def loop_trouble(run: Report | None, now: datetime, settings: Settings) -> str:
    """Why the loop is not serving a cluster, or nothing if it is."""
    if run is None:
        return "the loop has not run yet"
    if now - run.at > _SILENT_FOR + timedelta(seconds=settings.tick_seconds):
        return f"the loop last ran at {run.at:%Y-%m-%d %H:%M} UTC"
    if run.outcome in ("failed", "incomplete"):
        causes = [note.message for note in run.notices if note.code in ("stopped", "call-failed")]
        return (
            f"the loop's last run {'failed' if run.outcome == 'failed' else 'was incomplete'}"
            + (f": {causes[0]}" if causes else "")
        )
    return ""
