"""Keeps a wake-up that met a running loop, so that the loop runs once more.

It is left in the last run's report, which every run writes after it has released its lease.
"""

from nodesmith.control.ports import Ports
from nodesmith.control.report import Report, WakeUp, last_run
from nodesmith.model.policy import ClusterId


def leave_wake_up(ports: Ports, cluster: ClusterId, refresh: bool) -> None:
    def leave(report: Report | None) -> Report:
        report = report or Report(cluster=cluster.name, at=ports.clock.now(), outcome="skipped")
        report.wake_up = WakeUp(refresh=refresh or bool(report.wake_up and report.wake_up.refresh))
        return report

    last_run(ports.store, cluster).update(leave)


def take_wake_up(ports: Ports, cluster: ClusterId, last: Report) -> WakeUp | None:
    """None if another run has taken it. `last` is stored if the report has been lost."""
    found: list[WakeUp | None] = []

    def take(report: Report | None) -> Report:
        report = report or last
        found.append(report.wake_up)
        report.wake_up = None
        return report

    last_run(ports.store, cluster).update(take)
    return found[-1]
