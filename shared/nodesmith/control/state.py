"""What the loop remembers about one cluster. These are stored formats: add fields with defaults."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from msgspec import Struct

from nodesmith.control.documents import Stored
from nodesmith.control.ports import Store
from nodesmith.model.aks import ManagedCluster
from nodesmith.model.policy import ClusterId
from nodesmith.model.snapshot import Shape
from nodesmith.model.taints import Taint


class Record(Struct, rename="camel", kw_only=True):
    pass


class Phase(StrEnum):
    INTENDED = "intended"
    LAUNCHED = "launched"
    REGISTERED = "registered"
    READY = "ready"
    # No longer counted as capacity. It is adopted if it turns Ready, or removed at its deadline.
    FAILED = "failed"
    # Tainted, and can still be called off.
    REMOVING = "removing"
    DELETING = "deleting"


IN_FLIGHT = (Phase.INTENDED, Phase.LAUNCHED, Phase.REGISTERED)


class Hold(Record):
    until: datetime
    reason: str


class Pause(Hold):
    # The workloads whose launches failed. With none, the NodePool is paused for all.
    workloads: list[str] = []


def held(hold: Hold | None, now: datetime) -> str:
    return hold.reason if hold and now < hold.until else ""


# A run that has stalled can still send its write until the host ends it, after 10 minutes.
WRITE_CAN_ARRIVE = timedelta(minutes=15)


def doubt_after(sent_at: datetime) -> Hold:
    """A deletion takes no ETag, so nothing can fence one that is late."""
    return Hold(until=sent_at + WRITE_CAN_ARRIVE, reason="its deletion may yet take effect")


class Claim(Record):
    """One VM, from the decision to buy it until it is gone."""

    name: str
    phase: Phase
    created_at: datetime
    deadline: datetime | None = None
    # The machine's name, which is also the node's, once it is known.
    node: str = ""
    bought_for: dict[str, int] = {}
    # The uids of the pods that it was bought for, until it has been of use.
    pod_uids: list[str] = []
    # Their workloads, from the one that had most say in the choice of node.
    workloads: list[str] = []
    # Resources that a device plugin must advertise before the node is ready.
    awaited: list[str] = []
    # What NodeOverlays say that it will have, until it is ready.
    offers: dict[str, int] = {}
    # Its pods have been chosen, or it is too late for that; either way it is not held again.
    guided: bool = False
    empty_since: datetime | None = None
    failure: str = ""
    # The drain and the replacement that it was launched as.
    replaces: str = ""
    # Its NodePool had only just given up an empty node.
    rebought: bool = False
    # Its deletion went unanswered and may yet take effect, so until then it takes no pods.
    in_doubt: Hold | None = None
    # The value of the taint of its last removal that was called off.
    called_off: str = ""


class ChangeKind(StrEnum):
    GROW = "grow"
    DELETE_MACHINES = "delete-machines"
    DELETE_POOL = "delete-pool"


class Change(Record):
    """A write to an agent pool. It is stored before it is sent."""

    kind: ChangeKind
    started_at: datetime
    # The version of the pool that the write is conditional on; None for a new pool.
    etag: str | None = None
    count: int = 0
    # The body of a pool that does not exist yet.
    new_pool: dict[str, Any] = {}
    accepted: bool = False
    url: str = ""
    repeats: int = 0


class OwnPool(Record):
    """An agent pool that carries our tag, with a claim for each of its VMs."""

    name: str
    node_pool: str
    shape: Shape
    usd_per_hour: float
    max_pods: int
    os_disk_gb: int
    version: str
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    taints: tuple[Taint, ...] = ()
    claims: list[Claim] = []
    change: Change | None = None
    hold: Hold | None = None
    # Its count is above its machines, so growing it would buy more than was planned.
    retired: bool = False
    synced_at: datetime | None = None
    empty_since: datetime | None = None
    # The settings and the version that it was created with, which drift is measured against.
    origin: dict[str, Any] = {}
    asked_version: str = ""
    image_snapshot: str = ""
    # For a pool that somebody else made and handed over: the NodePool whose settings apply.
    handed_to: str = ""

    def in_phase(self, *phases: Phase) -> list[Claim]:
        return [claim for claim in self.claims if claim.phase in phases]


class Tally(Record):
    count: int
    last_at: datetime


class Strikes(Tally):
    workloads: list[str] = []


class Guidance(Record):
    """A pod has been sent to a node, and is not yet bound."""

    node: str
    until: datetime
    nominated: bool = False


class ClusterState(Record):
    pools: dict[str, OwnPool] = {}
    claims_made: int = 0
    # When each node of the last hour was launched.
    launches: list[datetime] = []
    learnt: dict[str, dict[str, int]] = {}
    # By workload: rounds of nodes that were bought for it, became Ready and stayed empty.
    wasted: dict[str, Tally] = {}
    # By NodePool: rounds of launches that gave no working node, since the last that did.
    strikes: dict[str, Strikes] = {}
    node_pool_holds: dict[str, Pause] = {}
    # By namespace and resource: rounds of launches whose nodes no device plugin served.
    missing_resources: dict[str, Tally] = {}
    hold: Hold | None = None
    karpenter_labels_refused: bool = False
    unschedulable_pods: int = 0
    # By pod uid: the digest of each event that the pod has had, and when.
    told: dict[str, dict[str, datetime]] = {}
    # By pod uid.
    guided: dict[str, Guidance] = {}
    # Nominations that were taken back, while the write that made them may yet arrive.
    withdrawn: dict[str, Guidance] = {}
    # Unused: the last run's report has the cursor, so that an idle run writes no state.
    last_looked_at: str = ""
    # A run with no pending pods looks at these nodes each time, and at the others in turn.
    seen_empty: list[str] = []
    # The replacements that have been asked of Azure, or why they were not.
    asked: dict[str, str] = {}
    # By NodePool: when an empty node was last deleted.
    emptied_at: dict[str, datetime] = {}

    def claims(self) -> list[Claim]:
        return [claim for pool in self.pools.values() for claim in pool.claims]

    def in_flight(self) -> list[Claim]:
        return [claim for pool in self.pools.values() for claim in pool.in_phase(*IN_FLIGHT)]

    def count_launch(self, claim: Claim, now: datetime) -> None:
        claim.phase = Phase.LAUNCHED
        self.launches.append(now)

    def new_claim(self, pool: OwnPool, phase: Phase, now: datetime) -> Claim:
        self.claims_made += 1
        claim = Claim(name=f"{pool.node_pool}-{self.claims_made}", phase=phase, created_at=now)
        pool.claims.append(claim)
        return claim


class Facts(Record):
    """The last reading of the cluster in ARM."""

    read_at: datetime
    cluster: ManagedCluster
    other_pools: list[str]
    autoscaled_pools: list[str]
    # New pools join the system pool's subnets, unless the AKSNodeClass names one.
    subnet_id: str = ""
    pod_subnet_id: str = ""
    # These are by agent pool.
    pool_counts: dict[str, int] = {}
    pool_states: dict[str, str] = {}
    pool_versions: dict[str, str] = {}
    pool_images: dict[str, str] = {}

    @property
    def rolling(self) -> str:
        """An agent pool whose nodes AKS is replacing."""
        return min((n for n, state in self.pool_states.items() if "Upgrading" in state), default="")


def stored_state(store: Store, cluster: ClusterId) -> Stored[ClusterState]:
    return Stored(store, f"clusters/{cluster.key}/state.json", ClusterState)


def stored_facts(store: Store, cluster: ClusterId) -> Stored[Facts]:
    return Stored(store, f"clusters/{cluster.key}/facts.json", Facts)
