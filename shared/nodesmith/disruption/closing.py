"""A calendar as Karpenter budgets of `nodes: "0"`, in UTC, that cover all the time it is closed.

They recur, so they hold if nodesmith stops. Where cron cannot follow, they err on the closed side.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from math import ceil
from zoneinfo import ZoneInfo

from msgspec import structs

from nodesmith.disruption.calendar import YEAR, Calendar
from nodesmith.disruption.spans import Span, clipped, merged, without
from nodesmith.disruption.weekly import DAY, Weekly, offsets
from nodesmith.model.maintenance import Disruption
from nodesmith.model.nodepools import Budget

ALWAYS = Budget("0")
_RESTARTING = ("Underutilized", "Drifted")
_DEFAULTS = Disruption()
_MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
_WEEK: Span = (_MONDAY, _MONDAY + DAY * 7)
_MONTHS = range(1, 13)
# Every weekday that a clock change can fall on comes round in this time.
_YEARS_AHEAD = 12
_DATED_OPENINGS = 12


def closing_budgets(
    calendar: Calendar, now: datetime, settings: Disruption = _DEFAULTS
) -> list[Budget]:
    """Return budgets that stop restarts outside the windows, and all disruption in a freeze."""
    now = now.astimezone(UTC)
    if calendar.fault:
        return [ALWAYS]
    if calendar.aks:
        budgets = _by_date(calendar, now)
    else:
        budgets = list(_weekly(calendar.weekly, now)) if calendar.weekly else []
    if not settings.empty_nodes_wait_for_windows:
        budgets = [structs.replace(budget, reasons=_RESTARTING) for budget in budgets]
    elif calendar.aks:
        return budgets  # Its dates leave the freezes out already.
    for start, end in merged(span for span, _ in calendar.freezes):
        # Cron has no year, so one that is a year off would be in force now.
        if now < end and (start <= now or end - YEAR < now - DAY * 2):
            budgets.append(_dated(start, end))
        elif now < end and start - now < DAY * 30:
            budgets.append(_dated(start, min(end, start + YEAR - DAY * 32)))
    return list(dict.fromkeys(budgets))


def _weekly(windows: list[Weekly], now: datetime) -> Iterator[Budget]:
    """All year, the hours that no window has; and by month, those that a clock change moves."""
    by_month = {month: _open_in(windows, month, now.year) for month in _MONTHS}
    ever = merged(span for _, possibly in by_month.values() for span in possibly)
    closed = without([_WEEK], ever)
    if len(closed) > 1 and (closed[0][0], closed[-1][1]) == _WEEK:
        closed = [*closed[1:-1], (closed[-1][0], closed[0][1] + DAY * 7)]
    months_of: dict[Span, list[int]] = defaultdict(list)
    for month, (surely, _) in by_month.items():
        for day in (_MONDAY + DAY * number for number in range(7)):
            # Cut at midnight, so that each lies within its month.
            for span in clipped(without(ever, surely), day, day + DAY):
                months_of[span].append(month)
    days_of: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for (start, end), months in (*((span, list(_MONTHS)) for span in closed), *months_of.items()):
        listed = "*" if len(months) == len(_MONTHS) else ",".join(map(str, months))
        key = (f"{start.minute} {start.hour}", listed, _duration(end - start))
        days_of[key].append(start.isoweekday() % 7)
    for (time, listed, duration), days in days_of.items():
        yield Budget("0", None, f"{time} * {listed} {','.join(map(str, sorted(days)))}", duration)


def _open_in(windows: list[Weekly], month: int, year: int) -> tuple[list[Span], list[Span]]:
    """The parts of a week that are open throughout the month, and those that are at some time."""
    surely, possibly = list[Span](), list[Span]()
    for window in windows:
        weeks = [window.spans_at(shift, *_WEEK) for shift in _shifts(window.zone, month, year)]
        surely += without([_WEEK], (span for week in weeks for span in without([_WEEK], week)))
        possibly += (span for week in weeks for span in week)
    return merged(surely), possibly


@lru_cache(maxsize=1024)
def _shifts(zone: ZoneInfo, month: int, year: int) -> list[timedelta]:
    """Each review asks again, and finding them takes longer than all the rest of it."""
    firsts = (datetime(year + n, month, 1, tzinfo=UTC) for n in range(_YEARS_AHEAD))
    months = ((first, (first + DAY * 32).replace(day=1)) for first in firsts)
    return sorted({offset for span in months for _, offset in offsets(zone, *span)})


def _by_date(calendar: Calendar, now: datetime) -> list[Budget]:
    """Closed all the year round, but for the next few openings."""
    start = now.replace(hour=0, minute=0, second=0, microsecond=0)
    start -= DAY * ((start.month, start.day) == (2, 29))
    again = start.replace(year=start.year + 1)
    openings = calendar.openings(start, again)[:_DATED_OPENINGS]
    return [_dated(*span) for span in without([(start, again)], openings)] if openings else [ALWAYS]


def _dated(start: datetime, end: datetime) -> Budget:
    start = start.replace(second=0, microsecond=0)
    schedule = f"{start.minute} {start.hour} {start.day} {start.month} *"
    return Budget("0", None, schedule, _duration(end - start))


def _duration(length: timedelta) -> str:
    hours, minutes = divmod(ceil(length.total_seconds() / 60), 60)
    return f"{hours}h" * bool(hours) + f"{minutes}m" * bool(minutes)
