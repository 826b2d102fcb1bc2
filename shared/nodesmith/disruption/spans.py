"""Stretches of time, each from its start up to and not including its end."""

from collections.abc import Iterable
from datetime import datetime

Span = tuple[datetime, datetime]


def merged(spans: Iterable[Span]) -> list[Span]:
    result: list[Span] = []
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if result and start <= result[-1][1]:
            result[-1] = (result[-1][0], max(end, result[-1][1]))
        else:
            result.append((start, end))
    return result


def without(spans: Iterable[Span], holes: Iterable[Span]) -> list[Span]:
    result, holes = [], merged(holes)
    for start, end in merged(spans):
        for opens, closes in holes:
            if opens < end and start < closes:
                result.append((start, opens))
                start = closes
        result.append((start, end))
    return merged(result)


def clipped(spans: Iterable[Span], start: datetime, end: datetime) -> list[Span]:
    return merged((max(first, start), min(last, end)) for first, last in spans)


def moment_text(moment: datetime) -> str:
    return f"{moment:%a %Y-%m-%d %H:%M} {moment.tzname()}"
