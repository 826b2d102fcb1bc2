"""A weekly window in local time. It is open while the clocks there show a time inside it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from nodesmith.disruption.spans import Span, clipped
from nodesmith.model.maintenance import Window

DAY = timedelta(days=1)
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


@dataclass(frozen=True)
class Weekly:
    # Monday is 0.
    days: frozenset[int]
    start: timedelta
    length: timedelta
    zone: ZoneInfo

    @classmethod
    def of(cls, window: Window) -> "Weekly":
        """Raises ValueError."""
        start, end = time_of_day(window.start), time_of_day(window.end)
        if not window.days:
            raise ValueError("days is empty")
        days = frozenset(day for text in window.days for day in _weekdays(text))
        return cls(days, start, (end - start) % DAY or DAY, time_zone(window.time_zone))

    def spans(self, start: datetime, end: datetime) -> Iterator[Span]:
        for (first, last), offset in offsets(self.zone, start, end):
            yield from self.spans_at(offset, first, last)

    def spans_at(self, offset: timedelta, start: datetime, end: datetime) -> list[Span]:
        """If the zone kept one offset from UTC."""
        midnight = datetime.combine(start.date(), time(), UTC)
        dates = (midnight + DAY * n for n in range(-3, (end - midnight).days + 3))
        openings = (date + self.start - offset for date in dates if date.weekday() in self.days)
        return clipped(((opens, opens + self.length) for opens in openings), start, end)


def offsets(zone: ZoneInfo, start: datetime, end: datetime) -> Iterator[tuple[Span, timedelta]]:
    """Cuts the time at each clock change."""

    def offset(moment: datetime) -> timedelta:
        return moment.astimezone(zone).utcoffset() or timedelta(0)

    before = start
    while before < end:
        after = min(before + DAY, end)
        if offset(after) != offset(start):
            while after - before > timedelta(microseconds=1):
                middle = before + (after - before) / 2
                before, after = (
                    (middle, after) if offset(middle) == offset(start) else (before, middle)
                )
            yield (start, after), offset(start)
            start = after
        before = after
    if start < end:
        yield (start, end), offset(start)


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/London") from None


def time_of_day(text: str) -> timedelta:
    if not re.fullmatch(r"([01]?\d|2[0-3]):[0-5]\d|24:00", text, re.ASCII):
        raise ValueError(f"{text!r} is not a time of day such as 01:00 or 17:30")
    hours, minutes = map(int, text.split(":"))
    return timedelta(hours=hours, minutes=minutes)


def weekday(text: str) -> int:
    name = text.strip().lower()
    for number, day in enumerate(_DAYS):
        if len(name) >= 3 and day.startswith(name):
            return number
    raise ValueError(f"{text!r} is not a day such as Sat, or a range such as Mon-Fri")


def _weekdays(text: str) -> list[int]:
    first, dash, last = text.partition("-")
    start = weekday(first)
    return [(start + n) % 7 for n in range((weekday(last) - start) % 7 + 1 if dash else 1)]
