"""A clock that moves only when it is told to."""

from datetime import UTC, datetime, timedelta


class VirtualClock:
    def __init__(self) -> None:
        self._now = datetime(2026, 1, 5, 9, 0, tzinfo=UTC)

    def now(self) -> datetime:
        return self._now

    def sleep(self, seconds: float) -> None:
        self._now += timedelta(seconds=seconds)
