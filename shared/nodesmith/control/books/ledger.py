"""What a cluster has cost, and what has been saved. A stored format: add fields with defaults.

A saving is measured against the cluster's own past: what it paid for each dollar's worth of
requests before nodesmith changed anything. Every node that exists counts, so nodes that overlap
in a move are paid for, and a fall in demand is no saving.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec import Struct, field, structs

from nodesmith.control.documents import Stored
from nodesmith.control.ports import Store
from nodesmith.control.settings import Settings
from nodesmith.model.duration import HOURS_PER_MONTH
from nodesmith.model.policy import ClusterId

_HOURLY_FOR, _DAILY_FOR = timedelta(days=7), timedelta(days=800)
_BASELINE_HOURS = 14 * 24
# A shorter one may have caught nothing but a rollout, or nodes that were about to go.
_LEAST_BASELINE_HOURS = 1
NO_BASELINE = (
    "No saving is claimed, since the cluster was observed with pods for less than an hour before "
    "nodesmith first changed it."
)
# The estimate that docs/performance.md works out.
APP_USD_A_MONTH, CLUSTER_USD_A_MONTH = 38, 4


class Period(Struct, rename="camel", omit_defaults=True):
    """Sums over the hours for which there are samples."""

    start: datetime
    hours: float = 0
    usd: float = 0
    reachable_usd: float = 0
    # What the same requests would have cost at the baseline's rate.
    baseline_usd: float = 0
    # The cluster's share of the app's bill.
    own_usd: float = 0

    @property
    def saved_usd(self) -> float:
        return self.baseline_usd - self.usd - self.own_usd

    def add(self, other: "Period") -> None:
        for name in self.__struct_fields__[1:]:
            setattr(self, name, round(getattr(self, name) + getattr(other, name), 8))


class Sample(Struct, rename="camel"):
    """In dollars an hour."""

    at: datetime
    cost: float
    reachable: float
    demand: float
    own: float


class Baseline(Struct, rename="camel"):
    hours: float = 0
    usd: float = 0
    demand_usd: float = 0
    # When nodesmith first changed the cluster. The baseline has been fixed since.
    fixed_at: datetime | None = None

    @property
    def is_too_short(self) -> bool:
        return self.fixed_at is not None and round(self.hours, 6) < _LEAST_BASELINE_HOURS


class Ledger(Struct, rename="camel"):
    periods: list[Period] = []
    baseline: Baseline = field(default_factory=Baseline)
    last: Sample | None = None
    # Of all time, where `periods` are dropped at last.
    total: Period | None = None

    def claimed(self, period: Period) -> Period:
        """Return one of its periods, without any saving that rests on too short a baseline."""
        if self.baseline.is_too_short:
            return structs.replace(period, baseline_usd=period.usd)
        return period

    def record(self, sample: Sample, has_acted: bool, longest_gap: timedelta) -> None:
        """The last sample stands for the time since. A longer gap is unknown, and left out."""
        last, baseline, self.last = self.last, self.baseline, sample
        if last and last.at < sample.at:
            hours = min(sample.at - last.at, longest_gap) / timedelta(hours=1)
            if not baseline.fixed_at:
                self._learn(last, hours)
            self._book(last, hours)
        if has_acted and not baseline.fixed_at:
            baseline.fixed_at = sample.at
        self._thin_out(sample.at)

    def _learn(self, sample: Sample, hours: float) -> None:
        baseline = self.baseline
        if not sample.demand:
            return
        kept = min(1, _BASELINE_HOURS / (baseline.hours + hours))
        baseline.hours = (baseline.hours + hours) * kept
        baseline.usd = (baseline.usd + sample.cost * hours) * kept
        baseline.demand_usd = (baseline.demand_usd + sample.demand * hours) * kept

    def _book(self, sample: Sample, hours: float) -> None:
        baseline, expected = self.baseline, sample.cost
        if baseline.fixed_at and baseline.demand_usd and not baseline.is_too_short:
            expected = sample.demand * baseline.usd / baseline.demand_usd
        rates = (1, sample.cost, sample.reachable, expected, sample.own)
        start = sample.at.replace(minute=0, second=0, microsecond=0)
        if not self.periods or self.periods[-1].start < start:
            self.periods.append(Period(start))
        self.total = self.total or Period(sample.at)
        for period in (self.periods[-1], self.total):
            period.add(Period(start, *(rate * hours for rate in rates)))

    def _thin_out(self, now: datetime) -> None:
        kept = [period for period in self.periods if period.start > now - _DAILY_FOR]
        hourly_since = (now - _HOURLY_FOR).replace(hour=0, minute=0, second=0, microsecond=0)
        old = [period for period in kept if period.start < hourly_since]
        self.periods = by_day(old) + kept[len(old) :]


def by_day(periods: Iterable[Period]) -> list[Period]:
    days: dict[datetime, Period] = {}
    for period in periods:
        start = period.start.replace(hour=0)
        days.setdefault(start, Period(start)).add(period)
    return list(days.values())


def own_usd_per_hour(settings: Settings, clusters: int) -> float:
    """One cluster's share of the app's own bill."""
    monthly = settings.own_usd_per_month
    if monthly < 0:
        monthly = APP_USD_A_MONTH + CLUSTER_USD_A_MONTH * clusters
    return monthly / HOURS_PER_MONTH / max(clusters, 1)


def stored_ledger(store: Store, cluster: ClusterId) -> Stored[Ledger]:
    return Stored(store, f"clusters/{cluster.key}/ledger.json", Ledger)
