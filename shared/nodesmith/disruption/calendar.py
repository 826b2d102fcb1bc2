"""When a cluster may be disrupted. It keeps no state, so a missed tick changes nothing."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from msgspec import structs

from nodesmith.disruption.aks_schedule import aks_spans
from nodesmith.disruption.spans import Span, moment_text, without
from nodesmith.disruption.weekly import DAY, Weekly, time_zone
from nodesmith.model.maintenance import AksWindow, Disruption, Freeze, Maintenance

YEAR = DAY * 365
_ANY_DAY = datetime(2026, 1, 1, tzinfo=UTC)


class Calendar:
    def __init__(
        self, maintenance: Maintenance, aks_windows: Mapping[str, AksWindow] | None = None
    ) -> None:
        self.weekly: list[Weekly] = []
        self.freezes: list[tuple[Span, str]] = []
        self.aks: AksWindow | None = None
        # With one of these, nothing is ever open.
        self.fault = ""
        for index, window in enumerate(maintenance.windows):
            with self._checking(f"windows[{index}]"):
                self.weekly.append(Weekly.of(window))
        for index, freeze in enumerate(maintenance.freezes):
            with self._checking(f"freezes[{index}]"):
                self.freezes.append((_span_of(freeze), freeze.reason))
        if name := maintenance.aks_schedule:
            with self._checking("aksSchedule"):
                if aks_windows is None or name not in aks_windows:
                    known = "has no" if aks_windows is not None else "has not been asked for its"
                    raise ValueError(f"the cluster {known} {name}")
                aks_spans(aks_windows[name], _ANY_DAY, _ANY_DAY)
                self.aks = aks_windows[name]

    @property
    def has_windows(self) -> bool:
        return bool(self.weekly or self.aks)

    @property
    def is_restricted(self) -> bool:
        return self.has_windows or bool(self.freezes)

    @property
    def zone(self) -> ZoneInfo:
        """In which its owner thinks."""
        return self.weekly[0].zone if self.weekly else ZoneInfo("UTC")

    def for_empty_nodes(self, settings: Disruption) -> "Calendar":
        """Return when nodes without pods may go. Windows govern restarts, so only freezes count."""
        if settings.empty_nodes_wait_for_windows:
            return self
        freezes_only = copy.copy(self)
        freezes_only.weekly, freezes_only.aks = [], None
        return freezes_only

    def openings(self, start: datetime, end: datetime) -> list[Span]:
        if self.fault:
            return []
        start, end = start.astimezone(UTC), end.astimezone(UTC)
        spans = [span for window in self.weekly for span in window.spans(start, end)]
        spans += aks_spans(self.aks, start, end) if self.aks else []
        frozen = (span for span, _ in self.freezes)
        return without(spans if self.has_windows else [(start, end)], frozen)

    def closed(self, now: datetime, needed: timedelta = timedelta(0)) -> str:
        """Why work that takes so long may not start now, or nothing if it may."""
        if self.fault:
            return f"the maintenance schedule is faulty, which blocks disruption: {self.fault}"
        end = now + max(needed, timedelta(seconds=1))
        ahead = self.openings(now, end)
        if ahead and ahead[0][0] <= now:
            closes = ahead[0][1]
            return f"the window closes too soon, at {self._text(closes)}" if closes < end else ""
        why = "no maintenance window is open"
        for (first, last), reason in self.freezes:
            if first <= now < last:
                why = "a freeze is in force" + (f" ({reason})" if reason else "")
        for horizon in (DAY * 8, YEAR):
            for opens, _ in self.openings(now, now + horizon):
                return f"{why}; the next opening is {self._text(opens)}"
        return f"{why}, and nothing opens within a year"

    def _text(self, moment: datetime) -> str:
        return moment_text(moment.astimezone(self.zone))

    @contextmanager
    def _checking(self, field: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OverflowError) as error:
            self.fault = self.fault or f"maintenance.{field}: {error}"


def fault_in(maintenance: Maintenance) -> str:
    """Of what can be judged without asking Azure."""
    return Calendar(structs.replace(maintenance, aks_schedule=None)).fault


def _span_of(freeze: Freeze) -> Span:
    zone = time_zone(freeze.time_zone)

    def readings(text: str, is_end: bool) -> list[datetime]:
        """Around a clock change a local time has two, and the freeze takes the wider."""
        try:
            moment = datetime.combine(date.fromisoformat(text) + DAY * is_end, time())
        except ValueError:
            try:
                moment = datetime.fromisoformat(text)
            except ValueError:
                forms = "2026-12-24 or 2026-12-24T18:00"
                raise ValueError(f"{text!r} is not a date such as {forms}") from None
        local = moment.replace(tzinfo=moment.tzinfo or zone)
        return [local.replace(fold=fold).astimezone(UTC) for fold in (0, 1)]

    start, end = min(readings(freeze.start, False)), max(readings(freeze.end, True))
    if end <= start:
        raise ValueError("it ends before it starts")
    return start, end
