"""Windows, freezes, AKS's schedules, and all of those as Karpenter's budgets."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodesmith.disruption.budgets import active_spans
from nodesmith.disruption.calendar import Calendar
from nodesmith.disruption.closing import closing_budgets
from nodesmith.disruption.spans import clipped, without
from nodesmith.model.maintenance import WEEKDAYS, AksWindow, Freeze, Maintenance, Window

LONDON, AKS = "Europe/London", "aksManagedAutoUpgradeSchedule"
ZONES = [
    LONDON,
    "UTC",
    "America/Santiago",
    "Australia/Lord_Howe",
    "Asia/Kathmandu",
    "Pacific/Auckland",
]


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def openings(calendar, start, days):
    spans = calendar.openings(at(start), at(start) + timedelta(days=days))
    return [
        f"{opens:%m-%d %H:%M} {(closes - opens) / timedelta(hours=1):g}h" for opens, closes in spans
    ]


def weekly(*windows, freezes=()):
    return Calendar(Maintenance(windows, freezes))


def from_aks(schedule, **fields):
    window = AksWindow(schedule, "08:30", 4, **{"start_date": "2026-01-01"} | fields)
    return Calendar(Maintenance(aks_schedule=AKS), {AKS: window})


@pytest.mark.parametrize(
    ("start", "end", "day", "expected"),
    [
        ("00:30", "03:00", "2026-03-29", ["03-29 00:30 1.5h"]),
        ("01:15", "01:45", "2026-03-29", []),
        ("00:30", "03:00", "2026-10-24", ["10-24 23:30 3.5h"]),
        ("01:15", "01:45", "2026-10-24", ["10-25 00:15 0.5h", "10-25 01:15 0.5h"]),
    ],
)
def test_a_window_follows_the_clocks_through_the_skipped_and_the_repeated_hour(
    start, end, day, expected
):
    assert openings(weekly(Window(start, end, ("Sun",), LONDON)), day, 2) == expected


def test_windows_cross_midnight_and_join_up():
    calendar = weekly(
        Window("18:00", "08:00", ("mon-Friday",)), Window("00:00", "24:00", ("Sat-Sun",))
    )
    assert openings(calendar, "2026-01-08T12:00", 4) == ["01-08 18:00 14h", "01-09 18:00 54h"]


def test_a_freeze_takes_whole_local_days_or_exact_times_out_of_the_windows():
    whole = Freeze("2026-07-04", "2026-07-05", "America/New_York", "holiday")
    calendar = weekly(freezes=(whole, Freeze("2026-07-07T10:00", "2026-07-07T12:00+01:00")))
    assert openings(calendar, "2026-07-04", 4) == [
        "07-04 00:00 4h",
        "07-06 04:00 30h",
        "07-07 11:00 13h",
    ]
    assert calendar.closed(at("2026-07-05")) == (
        "a freeze is in force (holiday); the next opening is Mon 2026-07-06 04:00 UTC"
    )


@pytest.mark.parametrize(
    ("maintenance", "fault"),
    [
        (Maintenance((Window("01:00", "05:00", time_zone="../etc"),)), "is not a time zone"),
        (Maintenance((Window("25:00", "05:00"),)), "is not a time of day"),
        (Maintenance((Window("01:00", "05:00", ("Caturday",)),)), "is not a day"),
        (Maintenance((Window("01:00", "05:00", ()),)), "days is empty"),
        (Maintenance(freezes=(Freeze("Christmas", "2026-12-26"),)), "is not a date"),
        (Maintenance(freezes=(Freeze("2026-12-26", "2026-12-24"),)), "ends before it starts"),
        (Maintenance(freezes=(Freeze("2026-12-26", "9999-12-31"),)), "freezes[0]"),
        (Maintenance(aks_schedule=AKS), "has no aksManaged"),
    ],
)
def test_a_bad_schedule_is_never_open_and_says_why(maintenance, fault):
    calendar, now = Calendar(maintenance, {}), at("2026-01-03T02:00")
    assert fault in calendar.closed(now) and openings(calendar, "2026-01-01", 30) == []
    assert [(b.nodes, b.schedule) for b in closing_budgets(calendar, now)] == [("0", None)]


SCHEDULES = [
    ({"daily": {"intervalDays": 25}}, ["01-01", "01-26", "02-20", "03-17"]),
    ({"weekly": {"intervalWeeks": 5, "dayOfWeek": "Monday"}}, ["01-05", "02-09", "03-16"]),
    ({"absoluteMonthly": {"intervalMonths": 1, "dayOfMonth": 31}}, ["01-31", "03-31"]),
    (
        {"relativeMonthly": {"intervalMonths": 2, "weekIndex": "Last", "dayOfWeek": "Friday"}},
        ["01-30", "03-27"],
    ),
    (
        {"relativeMonthly": {"intervalMonths": 1, "weekIndex": "Second", "dayOfWeek": "Sunday"}},
        ["01-11", "02-08", "03-08"],
    ),
]


@pytest.mark.parametrize(("schedule", "days"), SCHEDULES)
def test_each_kind_of_aks_schedule(schedule, days):
    assert openings(from_aks(schedule), "2025-12-01", 121) == [f"{day} 08:30 4h" for day in days]


def test_an_aks_schedule_has_its_offset_and_its_barred_dates():
    barred = ({"start": "2026-01-02", "end": "2026-01-03"},)
    calendar = from_aks(
        {"daily": {"intervalDays": 1}}, utc_offset="-07:00", not_allowed_dates=barred
    )
    assert openings(calendar, "2026-01-01", 4) == ["01-01 15:30 4h", "01-04 15:30 4h"]
    assert "not known" in from_aks({"lunar": {}}).fault


times = st.builds("{:02}:{:02}".format, st.integers(0, 23), st.sampled_from([0, 15, 30]))
days = st.lists(st.sampled_from(WEEKDAYS), min_size=1, max_size=3).map(tuple)
windows = st.builds(Window, times, times, days, st.sampled_from(ZONES))


@settings(max_examples=40)
@given(
    windows, st.sampled_from(["2026-03-28", "2026-04-03", "2026-09-05", "2026-10-02", "2026-10-23"])
)
def test_a_window_is_open_exactly_when_the_local_clock_is_inside_it(window, day):
    spans = weekly(window).openings(at(day), at(day) + timedelta(days=4))
    for moment in (at(day) + timedelta(minutes=15 * n + 7) for n in range(4 * 96)):
        local = moment.astimezone(ZoneInfo(window.time_zone))
        today, yesterday = (WEEKDAYS[local.weekday() - n] in window.days for n in (0, 1))
        begun, over = f"{local:%H:%M}" >= window.start, f"{local:%H:%M}" >= window.end
        overnight = (today and begun) or (yesterday and not over)
        inside = (today and begun and not over) if window.start < window.end else overnight
        assert any(opens <= moment < closes for opens, closes in spans) == inside


def left_open(calendar, now, days):
    """By Karpenter's reading of our budgets, if nobody ever updates them."""
    end, budgets = now + timedelta(days=days), closing_budgets(calendar, now)
    assert all(re.fullmatch(r"\d+h|\d+m|\d+h\d+m", budget.duration) for budget in budgets)
    closed = (span for budget in budgets for span in active_spans(budget, now, end))
    return without([(now, end)], closed), calendar.openings(now, end)


@settings(max_examples=15)
@given(st.lists(windows, min_size=1, max_size=2))
def test_our_budgets_leave_open_no_moment_outside_the_windows_for_years(own):
    allowed, wanted = left_open(weekly(*own), at("2026-12-25"), 3 * 365)
    assert without(allowed, wanted) == []


def test_our_budgets_give_up_an_hour_only_in_the_months_of_a_clock_change():
    allowed, wanted = left_open(
        weekly(Window("01:00", "05:00", ("Sat",), LONDON)), at("2027-01-01"), 365
    )
    lost = without(wanted, allowed)
    assert {(opens.month, closes - opens) for opens, closes in lost} == {
        (m, timedelta(hours=1)) for m in (3, 10)
    }


@pytest.mark.parametrize("now", ["2026-11-01", "2026-12-30T12:00", "2027-01-05", "2025-12-28"])
def test_a_freeze_becomes_a_budget_in_good_time_and_never_a_year_early_or_late(now):
    calendar = weekly(freezes=(Freeze("2026-12-20", "2027-01-03", LONDON),))
    allowed, wanted = left_open(calendar, at(now), 90)
    assert allowed == wanted


@pytest.mark.parametrize("now", ["2026-02-10T09:00", "2028-02-29T09:00"])
@pytest.mark.parametrize("schedule", [schedule for schedule, _ in SCHEDULES])
def test_an_aks_schedule_becomes_budgets_that_hold_for_a_year(schedule, now):
    allowed, wanted = left_open(from_aks(schedule), at(now), 363)
    assert without(allowed, wanted) == []
    assert clipped(allowed, at(now), wanted[2][1]) == wanted[:3]
