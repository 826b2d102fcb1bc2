"""When one of AKS's planned-maintenance schedules is open."""

from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta

from nodesmith.disruption.spans import Span, clipped, without
from nodesmith.disruption.weekly import DAY, time_of_day, weekday
from nodesmith.model.maintenance import AksWindow

_WEEKS = ("First", "Second", "Third", "Fourth")


def aks_spans(window: AksWindow, start: datetime, end: datetime) -> list[Span]:
    """Raises ValueError. Azure does not say where intervals count from; startDate is assumed."""
    try:
        offset = time_of_day(window.utc_offset[1:]) * (-1 if window.utc_offset[0] == "-" else 1)

        def midnight(day: date) -> datetime:
            return datetime.combine(day, time(), UTC) - offset

        first = date.fromisoformat(window.start_date or "2001-01-01")
        days = (start.date() + DAY * n for n in range(-3, (end - start).days + 3))
        openings = [
            midnight(day) + time_of_day(window.start_time)
            for day in days
            if day >= first and _is_due(window, day, first)
        ]
        barred = [
            (midnight(date.fromisoformat(d["start"])), midnight(date.fromisoformat(d["end"])) + DAY)
            for d in window.not_allowed_dates
        ]
    except (LookupError, ZeroDivisionError, OverflowError) as error:
        raise ValueError(f"it has a form that is not known here ({error})") from None
    length = timedelta(hours=window.duration_hours)
    return clipped(without(((opens, opens + length) for opens in openings), barred), start, end)


def _is_due(window: AksWindow, day: date, first: date) -> bool:
    ((kind, rule),) = window.schedule.items()
    days, months = (day - first).days, (day.year - first.year) * 12 + day.month - first.month
    if kind == "daily":
        return days % int(rule["intervalDays"]) == 0
    if kind == "absoluteMonthly":
        return months % int(rule["intervalMonths"]) == 0 and day.day == int(rule["dayOfMonth"])
    if day.weekday() != weekday(str(rule["dayOfWeek"])):
        return False
    if kind == "weekly":
        return days // 7 % int(rule["intervalWeeks"]) == 0
    if months % int(rule["intervalMonths"]):
        return False
    if rule["weekIndex"] == "Last":
        return day.day + 7 > monthrange(day.year, day.month)[1]
    return (day.day - 1) // 7 == _WEEKS.index(str(rule["weekIndex"]))
