"""All that the page shows, and `nodesmith report -o json`. It may gain keys, and never lose one."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import msgspec

from nodesmith.api.http.views import status
from nodesmith.api.windows import windows_of_cluster
from nodesmith.control.agenda import load_agenda
from nodesmith.control.books.health import loop_trouble
from nodesmith.control.books.ledger import NO_BASELINE, Ledger, Period, by_day, stored_ledger
from nodesmith.control.books.overview import Overview, stored_overview
from nodesmith.control.migrating.record import Migration, read_migrations
from nodesmith.control.ports import Ports
from nodesmith.control.registry import Registry
from nodesmith.control.report import last_run
from nodesmith.control.review_record import last_review
from nodesmith.control.settings import Settings
from nodesmith.errors import NodesmithError
from nodesmith.model.duration import format_duration
from nodesmith.model.policy import ClusterId

_READ_AT_ONCE = 16
_WINDOWS, _MIGRATIONS, _ENTRIES = 3, 5, 8
_HOURLY_UP_TO_DAYS = 6


def fleet_report(
    ports: Ports, settings: Settings, clusters: Sequence[ClusterId], days: int
) -> dict[str, Any]:
    """From storage alone, so it loads no cluster and spends none of Azure's allowance."""
    now = ports.clock.now()
    since = (now - timedelta(days=days)).replace(minute=0, second=0, microsecond=0)
    with ThreadPoolExecutor(_READ_AT_ONCE) as pool:
        read = list(pool.map(partial(_cluster, ports, settings, now, since), clusters))
    periods = [period for _, own in read for period in own]
    is_hourly = all(now - each.start <= timedelta(days=_HOURLY_UP_TO_DAYS) for each in periods)
    by_start: dict[datetime, list[Period]] = {}
    for period in (each for _, own in read for each in (own if is_hourly else by_day(own))):
        by_start.setdefault(period.start, []).append(period)
    rows = sorted((row for row, _ in read), key=lambda row: row["name"])
    return {
        "at": now,
        "days": days,
        "usdPerHour": round(sum(row["usdPerHour"] or 0 for row in rows), 6),
        "reachableUsdPerHour": round(sum(row["reachableUsdPerHour"] or 0 for row in rows), 6),
        "savings": _savings(periods),
        "ownBillIsEstimated": settings.own_usd_per_month < 0,
        "periodHours": 1 if is_hourly else 24,
        "periods": [
            {"start": start, **_savings(own), "meanUsdPerHour": _rates(own)}
            for start, own in sorted(by_start.items())
        ],
        "clusters": rows,
    }


def _savings(periods: Sequence[Period]) -> dict[str, float]:
    whole = Period(datetime.fromtimestamp(0, UTC))
    for period in periods:
        whole.add(period)
    return {
        "clusterHours": whole.hours,
        "usd": whole.usd,
        "reachableUsd": whole.reachable_usd,
        "baselineUsd": whole.baseline_usd,
        "ownUsd": whole.own_usd,
        "savedUsd": round(whole.saved_usd, 6),
    }


def _rates(periods: Sequence[Period]) -> dict[str, float]:
    """Of one period in each cluster, each over the time that it has samples for."""
    names = {"cost": "usd", "reachable": "reachable_usd", "baseline": "baseline_usd"}
    sampled = [period for period in periods if period.hours]
    return {
        key: round(sum(getattr(period, name) / period.hours for period in sampled), 6)
        for key, name in names.items()
        if sampled
    }


def _cluster(
    ports: Ports, settings: Settings, now: datetime, since: datetime, cluster: ClusterId
) -> tuple[dict[str, Any], list[Period]]:
    """One cluster's unreadable blob leaves the others on the page."""
    row: dict[str, Any] = {
        "name": cluster.name,
        "clusterId": str(cluster),
        "mode": "unreadable",
        "paused": False,
        "problems": [],
        **dict.fromkeys(("sampledAt", "region", "pricesOf", "usdPerHour", "reachableUsdPerHour")),
        **dict.fromkeys(("rightsizedUsdPerHour", "baseline", "timeZone")),
        **dict.fromkeys(("plannedAt", "reachablePlannedAt")),
        "savings": _savings([]),
        "savingsCaveat": "",
        "pendingPods": 0,
        **{key: [] for key in ("nodes", "pending", "windows", "drains", "migrations", "journal")},
    }
    periods: list[Period] = []
    try:
        store, policy = ports.store, Registry(ports.store).required(cluster)
        spec = policy.spec
        row |= {"name": policy.metadata.name, "mode": spec.mode, "paused": bool(spec.paused)}
        if trouble := loop_trouble(last_run(store, cluster).load_if_readable(), now, settings):
            row["problems"].append(trouble[0].upper() + trouble[1:])
        if overview := stored_overview(store, cluster).load_if_readable():
            row["problems"] += _problems(overview, now)
            row |= _of_overview(ports, cluster, overview) if overview.region else {}
        ledger = stored_ledger(store, cluster).load() or Ledger()
        periods = [ledger.claimed(each) for each in ledger.periods if each.start >= since]
        row |= {"savings": _savings(periods), "baseline": msgspec.to_builtins(ledger.baseline)}
        row["savingsCaveat"] = NO_BASELINE if ledger.baseline.is_too_short else ""
        windows = windows_of_cluster(ports, cluster, now, _WINDOWS)
        row |= {"windows": windows["openings"], "timeZone": windows["timeZone"]}
        row["plannedAt"] = windows["plannedAt"] if windows["queue"] else None
        migrations, faults = read_migrations(store, cluster)
        row |= {"drains": windows["drains"], "migrations": _latest(migrations, overview)}
        row["problems"] += faults
        row["journal"] = msgspec.to_builtins(load_agenda(store, cluster).journal[-_ENTRIES:])
    except NodesmithError as error:
        row["problems"].append(str(error))
    return row, periods


def _problems(overview: Overview, now: datetime) -> Iterator[str]:
    age = format_duration(now - overview.at)
    if overview.failure:
        yield f"The last sample failed. {overview.failure}"
    if overview.region and (overview.failure or overview.is_stale(now)):
        yield f"Its costs, nodes and pods are those of {age} ago."
    if overview.not_scaling:
        yield f"At the sample of {age} ago: {overview.not_scaling.message}"


def _of_overview(ports: Ports, cluster: ClusterId, overview: Overview) -> dict[str, Any]:
    """The review says what will happen to a node. For the others, what would keep them."""
    fates = (
        {name: ("kept", why) for name, why in overview.reach.kept.items()} if overview.reach else {}
    )
    for name in overview.reach.going if overview.reach else ():
        fates[name] = ("could-go", "consolidation would remove it")
    review = last_review(ports.store, cluster).load_if_readable()
    if plan := review.plan if review else None:
        own = (each for each in plan["kept"] if each["code"] != "not-managed")
        fates |= {each["node"]: ("kept", each["reason"]) for each in own}
        for move in plan["moves"]:
            wait = f"; it waits, because {move['waitsFor']['reason']}" if move["waitsFor"] else ""
            fates |= dict.fromkeys(move["remove"], ("to-go", move["why"] + wait))
    return {
        "sampledAt": overview.at,
        "region": overview.region,
        "pricesOf": overview.prices_of,
        "usdPerHour": overview.usd_per_hour,
        "reachableUsdPerHour": overview.reachable_usd_per_hour,
        "reachablePlannedAt": overview.reach and overview.reach.at,
        "rightsizedUsdPerHour": overview.advice and overview.advice.rightsized_usd_per_hour,
        "pendingPods": overview.pending_pods,
        "pending": msgspec.to_builtins(overview.pending),
        "nodes": [
            msgspec.to_builtins(node)
            | dict(zip(("fate", "reason"), fates.get(node.name, ("", "")), strict=True))
            for node in overview.nodes
        ],
    }


def _latest(migrations: list[Migration], overview: Overview | None) -> list[Any]:
    stopped = overview.not_scaling if overview else None
    ranked = sorted(migrations, key=lambda m: (not m.state.has_ended, m.started_at))
    return [msgspec.to_builtins(status(each, stopped)) for each in reversed(ranked[-_MIGRATIONS:])]
