"""The geometry of the chart of costs over time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 1100, 220, 56, 12, 10, 26
_X_TICKS = 8
_X_GAPS = [timedelta(minutes=m) for m in (1, 5, 15, 60, 180, 360, 720, 1440, 2880, 10080, 43200)]


@dataclass(frozen=True)
class Chart:
    # By series: an SVG path.
    lines: dict[str, str]
    saved: str
    y_ticks: list[tuple[float, str]]
    x_ticks: list[tuple[float, str]]


def chart(periods: Sequence[Mapping[str, Any]], period_hours: int, now: datetime) -> Chart | None:
    """Each period is a step, at its mean rate. A period with no samples is a gap."""
    if not (periods := [each for each in periods if each["meanUsdPerHour"]]):
        return None
    length, first = timedelta(hours=period_hours), periods[0]["start"]
    span = max(min(now, periods[-1]["start"] + length) - first, timedelta(minutes=1))
    highest = max(max(each["meanUsdPerHour"].values()) for each in periods)
    step = _round_step(highest / 4)
    top = max(math.ceil(highest / step), 1) * step

    def x(at: datetime) -> float:
        return round(LEFT + min((at - first) / span, 1) * (WIDTH - LEFT - RIGHT), 1)

    def y(rate: float) -> float:
        return round(HEIGHT - BOTTOM - rate / top * (HEIGHT - TOP - BOTTOM), 1)

    lines, saved, ended = dict.fromkeys(("baseline", "reachable", "cost"), ""), "", None
    for each in periods:
        start, rates = each["start"], each["meanUsdPerHour"]
        left, right = x(start), x(start + length)
        for name in lines:
            lines[name] += f"{'L' if start == ended else 'M'}{left} {y(rates[name])}H{right}"
        if rates["baseline"] > rates["cost"]:
            saved += f"M{left} {y(rates['baseline'])}H{right}V{y(rates['cost'])}H{left}Z"
        ended = start + length
    gap = next((each for each in _X_GAPS if span / each <= _X_TICKS), span / _X_TICKS)
    form = "%a %d %b" if gap >= timedelta(days=1) else "%a %H:%M"
    earliest = first + timedelta(seconds=-first.timestamp() % gap.total_seconds())
    moments = (
        earliest + gap * n for n in range(_X_TICKS) if earliest + gap * n < first + span * 0.95
    )
    rates_shown = (step * number for number in range(round(top / step) + 1))
    return Chart(
        lines,
        saved,
        [(y(rate), f"${rate:,.2f}" if step < 1 else f"${rate:,.0f}") for rate in rates_shown],
        [(x(at), at.strftime(form)) for at in moments],
    )


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(max(least, 0.01)))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
