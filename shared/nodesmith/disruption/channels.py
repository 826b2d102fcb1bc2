"""What can disrupt nodes outside the windows, whatever nodesmith does."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime

from nodesmith.disruption.aks_schedule import aks_spans
from nodesmith.disruption.calendar import YEAR, Calendar
from nodesmith.disruption.spans import moment_text, without
from nodesmith.model.aks import ManagedCluster
from nodesmith.model.duration import format_duration
from nodesmith.model.maintenance import AksWindow
from nodesmith.model.nodepools import NodePool


def channel_warnings(
    cluster: ManagedCluster, schedules: Mapping[str, AksWindow], calendar: Calendar, now: datetime
) -> Iterator[str]:
    if not calendar.is_restricted:
        return
    for setting, channel, name in (
        ("upgradeChannel", cluster.upgrade_channel, "aksManagedAutoUpgradeSchedule"),
        ("nodeOSUpgradeChannel", cluster.os_upgrade_channel, "aksManagedNodeOSUpgradeSchedule"),
    ):
        if channel.lower() in ("none", "unmanaged"):
            continue
        when = "at any time"
        with suppress(KeyError, ValueError):
            rolls = aks_spans(schedules[name], now, now + YEAR)
            if not (outside := without(rolls, calendar.openings(now, now + YEAR))):
                continue
            when = f"outside the windows, next at {moment_text(outside[0][0])}"
        yield (
            f"The cluster's {setting} is {channel}, so AKS can roll agent pools {when}; "
            f"give it an {name} inside the windows, or set the channel to none"
        )


def expiry_warnings(pools: Iterable[NodePool], calendar: Calendar) -> Iterator[str]:
    """For NodePools that NAP runs."""
    for pool in pools if calendar.is_restricted else ():
        if pool.expire_after is not None:
            yield (
                f"NodePool {pool.name} has expireAfter: {format_duration(pool.expire_after)}, and "
                "NAP's expiry ignores budgets, and so the windows; set it to Never"
            )
