"""What containers have used. A stored format: add fields with defaults."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import Struct, field

from nodesmith.model.duration import parse_duration
from nodesmith.model.policy import Rightsizing
from nodesmith.model.quantity import CPU, MEMORY
from nodesmith.rightsizing import histogram
from nodesmith.rightsizing.histogram import Histogram
from nodesmith.rightsizing.subjects import Sized, lasting, statuses

_WEEK = timedelta(days=7)


class Stretch(Struct, rename="camel", omit_defaults=True):
    # That the samples stand for.
    seconds: int = 0
    cpu: Histogram = {}
    memory: Histogram = {}
    # The most memory that it had when it was killed for want of more.
    killed_at_bytes: int = 0


class History(Struct, rename="camel"):
    """Two stretches of at least a week, so that the last weekend is always among them."""

    since: datetime
    turned_at: datetime
    seen_at: datetime
    current: Stretch = field(default_factory=Stretch)
    previous: Stretch = field(default_factory=Stretch)

    def percentile(self, resource: str, percent: float) -> int:
        return histogram.percentile((getattr(each, resource) for each in self._both), percent)

    @property
    def killed_at_bytes(self) -> int:
        return max(each.killed_at_bytes for each in self._both)

    @property
    def sampled(self) -> timedelta:
        return timedelta(seconds=sum(each.seconds for each in self._both))

    @property
    def _both(self) -> tuple[Stretch, Stretch]:
        return self.current, self.previous


# By `namespace/Kind/name/container`.
Usage = dict[str, History]


def take_sample(
    usage: Usage, subjects: Iterable[Sized], now: datetime, stands_for: int, settings: Rightsizing
) -> Usage:
    """Of each container's busiest replica, since they all get the same requests."""
    length = max(_WEEK, parse_duration(settings.min_history))
    usage = {key: each for key, each in usage.items() if now - each.seen_at < length}
    for sized in subjects:
        for name in (container.name for container in lasting(sized.spec).values()):
            used = [own[name] for own in sized.usage.values() if name in own]
            killed = _killed_at(sized, name, now - length)
            if not (used or killed):
                continue
            history = usage.setdefault(f"{sized.key}/{name}", History(now, now, now))
            if now - history.turned_at >= length:
                history.previous, history.current, history.turned_at = (
                    history.current,
                    Stretch(),
                    now,
                )
            current = history.current
            if used:
                current.seconds += min(
                    stands_for, max(int((now - history.seen_at).total_seconds()), 0)
                )
                histogram.add(current.cpu, max(each.get(CPU, 0) for each in used))
                histogram.add(current.memory, max(each.get(MEMORY, 0) for each in used))
            if killed:
                had = killed if killed > 1 else history.percentile(MEMORY, 100)
                current.killed_at_bytes = max(current.killed_at_bytes, had, 1)
            history.seen_at = now
    return usage


def _killed_at(sized: Sized, name: str, since: datetime) -> int:
    """The highest memory limit at which it was killed; 1 if it had none, and 0 if it never was."""
    limits = [0]
    for pod in sized.written.values():
        kills = (each.oom_kill for each in statuses(pod) if each.name == name)
        if any(kill and (kill.finished_at or since) >= since for kill in kills):
            own = (c for c in lasting(pod.spec).values() if c.name == name)
            limits += (sized.resources(container)[1].get(MEMORY, 1) for container in own)
    return max(limits)


def was_killed_at(sized: Sized, name: str, history: History | None, now: datetime) -> int:
    return max(_killed_at(sized, name, now - _WEEK), history.killed_at_bytes if history else 0)
