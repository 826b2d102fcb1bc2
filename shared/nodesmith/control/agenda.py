"""What is being done to a cluster's nodes, and what holds that up. A stored format: add fields
with defaults.

The loop, the review, the drains and a migration all write it, each without the others' lease.
"""

import logging
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Literal

from nodesmith.control.documents import Stored
from nodesmith.control.entries import Entry
from nodesmith.control.ports import Store
from nodesmith.control.state import Hold, Record
from nodesmith.disruption.moves import Due
from nodesmith.disruption.spans import Span, moment_text
from nodesmith.model.maintenance import AksWindow
from nodesmith.model.pods import Pod
from nodesmith.model.policy import ClusterId
from nodesmith.model.snapshot import Shape

log = logging.getLogger("nodesmith")
_JOURNAL_LENGTH = 100
# It is reached only if the history cannot be written for a long time.
_MOST_UNFILED = 2000


class Replacement(Record):
    name: str
    node_pool: str
    shape: Shape
    # Its template's.
    labels: dict[str, str]
    max_pods: int
    capacity: dict[str, int]
    bought_for: dict[str, int] = {}
    awaited: list[str] = []
    offers: dict[str, int] = {}
    # In a migration to NAP: the spec of the pod that asks for it.
    placeholder: dict[str, Any] = {}


class Step(Record):
    """One move."""

    remove: list[str]
    launch: list[Replacement]
    # By pod: a node's name, or a replacement's.
    placement: dict[str, str]


class Stage(StrEnum):
    LAUNCHING = "launching"
    TAINTED = "tainted"
    EVICTING = "evicting"
    PROVING = "proving"
    REMOVING = "removing"
    UNDOING = "undoing"


class Mover(Record):
    """A pod that is to leave."""

    workload: str
    destination: str = ""
    may_surge: bool = False
    released: bool = False
    evicted: bool = False


class Drain(Record):
    """A series of moves. The first of `steps` is the one in hand."""

    id: str
    due: Due
    saving: float
    node_pool: str
    steps: list[Step]
    since: datetime
    deadline: datetime
    stage: Stage = Stage.LAUNCHING
    # NAP supplies its replacements.
    by_nap: bool = False
    # Stands for what its NodePool's nodes should be like.
    cause: str = ""
    canary: bool = False
    # By replacement: its node.
    launched: dict[str, str] = {}
    # By uid.
    movers: dict[str, Mover] = {}
    unready_before: list[str] = []
    watched: list[str] = []
    # Replacements that are tainted until their pods' turn, in that order.
    reserved: list[str] = []
    # When pods are deleted, whatever protects them.
    force_at: datetime | None = None
    waits_for: str = ""
    # What it waits for is a moved pod that is not Ready.
    awaits_successor: bool = False
    failure: str = ""
    # How often an orchestration has been started for it, and when one last showed signs of life.
    starts: int = 0
    alive_at: datetime | None = None
    # The migration that it is a wave of.
    migration: str = ""
    # If given, just the pods with these uids move, and the nodes stay.
    only: list[str] = []
    # It was called off for a reason that trying again would not mend.
    is_at_fault: bool = False
    allowed_by: list[str] = []
    # It has sent a deletion itself, so its nodes are not put back in service before then.
    in_doubt: Hold | None = None
    moves_made: int = 0
    # The workloads whose pods failed on its new nodes and are going back, with their replicas.
    returning: dict[str, int] = {}

    def entry(self, now: datetime, code: str, message: str, **fields: Any) -> Entry:
        own: dict[str, Any] = {
            "nodes": list(self.step.remove),
            "saves_usd_per_hour": None if self.migration else round(self.saving, 6),
            "allowed_by": self.allowed_by,
        }
        return Entry(
            at=now,
            code=code,
            message=message,
            drain=self.id,
            migration=self.migration,
            reason=self.due.reason.value,
            node_pool=self.node_pool,
            **own | fields,
        )

    @property
    def step(self) -> Step:
        return self.steps[0]

    @property
    def removed(self) -> list[str]:
        """By this move and the later ones."""
        return [name for step in self.steps for name in step.remove]

    @property
    def effect(self) -> str:
        return f"{'saves' if self.saving >= 0 else 'adds'} ${abs(self.saving):.3f}/h"

    @property
    def restarts_pods(self) -> bool:
        """Whether the move in hand has yet to stop a pod, which is what windows are for."""
        if self.stage in (Stage.LAUNCHING, Stage.TAINTED):
            return bool(self.step.placement or self.step.launch)
        return self.stage is Stage.EVICTING and not all(m.evicted for m in self.movers.values())

    def concerns(self, pod: Pod) -> bool:
        """Of a pod on one of its nodes."""
        return not self.only or pod.uid in self.only

    def claim_key(self, replacement: Replacement) -> str:
        return f"{self.id}/{replacement.name}"

    @property
    def has_moved_all(self) -> bool:
        return self.stage is Stage.REMOVING and len(self.steps) == 1

    def destinations(self) -> set[str]:
        if self.has_moved_all:
            return set()
        planned = (seat for step in self.steps for seat in step.placement.values())
        return {*(self.launched.get(seat, seat) for seat in planned), *self.launched.values()}


RollState = Literal["started", "succeeded", "failed"]


class Roll(Record):
    state: RollState
    at: datetime
    # ARM has shown the pool at work, or broken, since.
    seen: bool = False


class Upkeep(Record):
    """Maintenance that AKS has announced."""

    start: datetime
    end: datetime
    told_at: datetime


class VersionNews(Record):
    version: str
    message: str


class WorkloadHold(Hold):
    # False if its pods only found no room, which says nothing about the nodes that pods move to.
    has_failed: bool = True


class Halt(Record):
    cause: str
    reason: str


class Ending(Record):
    """Of a migration's wave."""

    drain: str
    failure: str
    # Trying again would not help.
    is_at_fault: bool
    # By workload: the pods that were evicted.
    moved: dict[str, int]


class Tenure(Record):
    """A migration's hold on its cluster, from its start to its end."""

    migration: str
    since: datetime
    # As for a drain.
    starts: int = 0
    alive_at: datetime | None = None
    last_wave: Ending | None = None


class Agenda(Record):
    drains: dict[str, Drain] = {}
    tenure: Tenure | None = None
    # By workload: each eviction of the last day, and the share of its replicas that that was.
    moved: dict[str, list[tuple[datetime, float]]] = {}
    # Nodes that are left alone after a drain failed, and the same for all consolidation.
    bars: dict[str, Hold] = {}
    rest: Hold | None = None
    # The same for a workload's pods. An entry outlives its time, to tell a repeated failure.
    held_workloads: dict[str, WorkloadHold] = {}
    # NodePools that nodes of ours still name, and that several reviews have found to be gone.
    deleted_pools: list[str] = []
    # By NodePool: drift that has been stopped, and drift that a canary has shown to be safe.
    halts: dict[str, Halt] = {}
    proven: dict[str, str] = {}
    # By agent pool: why its nodes count as drifted.
    outdated: dict[str, str] = {}
    rolls: dict[str, Roll] = {}
    upkeep: dict[str, Upkeep] = {}
    news: dict[str, VersionNews] = {}
    # By the resource id of a VM, in lower case.
    preempted: dict[str, datetime] = {}
    unavailable: dict[str, datetime] = {}
    aks_windows: dict[str, AksWindow] | None = None
    rebalance: Literal["", "asked", "undo"] = ""
    rebalance_asked_at: datetime | None = None
    # None asks for one at once. So does another policy than this.
    next_review: datetime | None = None
    reviewed_policy: str = ""
    journal: list[Entry] = []
    # For the history. They are stored in one write with what they tell of, and filed later.
    unfiled: list[Entry] = []
    # By migration: the last line of its journal that has been put among those.
    lines_taken: dict[str, int] = {}

    def leaving(self) -> set[str]:
        return {name for drain in self.drains.values() for name in drain.step.remove}

    def going(self) -> set[str]:
        """Those that are leaving, and those that later moves will remove."""
        return {name for drain in self.drains.values() for name in drain.removed}

    def upkeep_spans(self) -> list[Span]:
        spans = ((each.start, each.end) for each in self.upkeep.values())
        return sorted((start, end) for start, end in spans if start < end)

    def upkeep_at(self, now: datetime) -> str:
        """Name the maintenance of AKS's that is under way, if any."""
        for start, end in self.upkeep_spans():
            if start <= now < end:
                return f"AKS has scheduled maintenance from {moment_text(start)}"
        return ""

    def note(self, now: datetime, code: str, message: str, alert: bool = False) -> None:
        self.tell(Entry(at=now, code=code, message=message, alert=alert))

    def tell(self, entry: Entry) -> None:
        self.journal = [*self.journal, entry][-_JOURNAL_LENGTH:]
        self.file([entry])

    def file(self, entries: Iterable[Entry]) -> None:
        self.unfiled = [*self.unfiled, *entries][-_MOST_UNFILED:]

    def forget_old(self, now: datetime) -> None:
        day, hour = now - timedelta(days=1), now - timedelta(hours=1)
        moved = {
            workload: [each for each in own if each[0] > day]
            for workload, own in self.moved.items()
        }
        self.moved = {workload: own for workload, own in moved.items() if own}
        self.bars = {name: hold for name, hold in self.bars.items() if hold.until > now}
        self.held_workloads = {k: h for k, h in self.held_workloads.items() if h.until > day}
        self.upkeep = {key: each for key, each in self.upkeep.items() if each.end > day}
        self.rolls = {k: r for k, r in self.rolls.items() if r.state != "succeeded" or r.at > day}
        self.preempted = {vm: at for vm, at in self.preempted.items() if at > hour}
        self.unavailable = {vm: at for vm, at in self.unavailable.items() if at > hour}


def _stored(store: Store, cluster: ClusterId) -> Stored[Agenda]:
    return Stored(store, f"clusters/{cluster.key}/agenda.json", Agenda)


def load_agenda(store: Store, cluster: ClusterId) -> Agenda:
    return _stored(store, cluster).load() or Agenda()


def amend_agenda(store: Store, cluster: ClusterId, change: Callable[[Agenda], object]) -> Agenda:
    """`change` may be called more than once, each time on the latest version."""
    fresh: list[Entry] = []

    def changed(stored: Agenda | None) -> Agenda:
        agenda = stored or Agenda()
        before = list(agenda.journal)
        change(agenda)
        fresh[:] = [entry for entry in agenda.journal if not any(entry is old for old in before)]
        return agenda

    agenda = _stored(store, cluster).update(changed, strict=True)
    for entry in fresh:
        log.log(
            logging.ERROR if entry.alert else logging.INFO, "%s: %s", cluster.name, entry.message
        )
    return agenda
