"""A clock that moves only when it is told to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta


@dataclass(eq=False)
class _Timer:
    due: datetime
    interval: timedelta
    action: Callable[[], None]


class VirtualClock:
    def __init__(self) -> None:
        self._now = datetime(2026, 1, 5, 9, 0, tzinfo=UTC)
        self._timers: list[_Timer] = []

    def now(self) -> datetime:
        return self._now

    def sleep(self, seconds: float) -> None:
        end = self._now + timedelta(seconds=seconds)
        while due := [timer for timer in self._timers if timer.due <= end]:
            timer = min(due, key=lambda each: each.due)
            self._now, timer.due = timer.due, timer.due + timer.interval
            timer.action()
        self._now = end

    @contextmanager
    def every(self, seconds: float, action: Callable[[], None]) -> Iterator[None]:
        interval = timedelta(seconds=seconds)
        self._timers.append(timer := _Timer(self._now + interval, interval, action))
        try:
            yield
        finally:
            self._timers.remove(timer)
