"""A cluster as it was at the last sample. It can be made again."""

from datetime import datetime, timedelta

from nodesmith.control.documents import Stored
from nodesmith.control.migrating.scaling import NotScaling
from nodesmith.control.ports import Store
from nodesmith.control.state import Record
from nodesmith.model.policy import ClusterId
from nodesmith.rightsizing.advice import Advice

# Three samples at the longest period that can be set.
STALE_AFTER = timedelta(minutes=30)


class NodeRow(Record):
    name: str
    node_pool: str
    agent_pool: str
    vm_size: str
    zone: str
    capacity_type: str
    ready: bool
    # None if the catalogue has no price.
    usd_per_hour: float | None
    pods: int
    allocatable: dict[str, int]
    requested: dict[str, int]


class PendingRow(Record):
    pod: str
    since: datetime
    code: str
    reason: str


class PoolRow(Record):
    name: str
    usage: dict[str, int]
    limits: dict[str, int]


class Reach(Record):
    """Where consolidation would lead if it had every user node."""

    at: datetime
    # Of what it depends on.
    digest: str
    usd_per_hour: float
    # By node: why it would stay.
    kept: dict[str, str]
    going: list[str]


class Overview(Record):
    at: datetime
    region: str = ""
    prices_of: datetime | None = None
    usd_per_hour: float = 0
    nodes: list[NodeRow] = []
    pools: list[PoolRow] = []
    pending_pods: int = 0
    # Those that have waited longest.
    pending: list[PendingRow] = []
    reach: Reach | None = None
    advice: Advice | None = None
    not_scaling: NotScaling | None = None
    # Why the latest sample failed. All else is then of an earlier one.
    failure: str = ""

    def is_stale(self, now: datetime) -> bool:
        return now - self.at > STALE_AFTER

    @property
    def reachable_usd_per_hour(self) -> float:
        return min(self.usd_per_hour, self.reach.usd_per_hour) if self.reach else self.usd_per_hour


def stored_overview(store: Store, cluster: ClusterId) -> Stored[Overview]:
    return Stored(store, f"clusters/{cluster.key}/overview.json", Overview)
