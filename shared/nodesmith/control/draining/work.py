"""One step of one drain: what its stages share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum, auto

import msgspec
from msgspec import structs

from nodesmith.control.agenda import Agenda, Drain, Stage
from nodesmith.control.entries import Entry
from nodesmith.control.ports import Superseded
from nodesmith.control.tick import Tick
from nodesmith.model import labels
from nodesmith.model.duration import parse_duration
from nodesmith.model.pods import Pod
from nodesmith.model.taints import timed_taint

# The drain itself lifts a taint at its deadline. Any other run does so this much later.
_MARGIN = timedelta(minutes=2)


class Blame(Enum):
    # The world has changed, and the next plan may try again.
    NOBODY = auto()
    NODE = auto()
    # Pods do not work where they were moved to, or new nodes are no better than the old.
    NEW_NODES = auto()


class CallOff(Exception):
    def __init__(self, why: str, blame: Blame = Blame.NOBODY, pods: Sequence[Pod] = ()) -> None:
        """`pods` are those whose move has failed."""
        self.why, self.blame, self.pods = why, blame, pods


def _progress(drain: Drain) -> bytes:
    """Return the drain without the two fields that the timer writes too."""
    return msgspec.json.encode(structs.replace(drain, starts=0, alive_at=None))


@dataclass
class Work:
    tick: Tick
    drain: Drain
    # Each with the share of its workload's replicas that it is.
    _evicted: list[tuple[Pod, str, float]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._stored = _progress(self.drain)

    def enter(self, stage: Stage, lasts: timedelta) -> None:
        drain, now = self.drain, self.tick.now
        drain.stage, drain.since, drain.deadline, drain.waits_for = stage, now, now + lasts, ""
        self.save()

    def count_eviction(self, pod: Pod, workload: str, replicas: int) -> None:
        self._evicted.append((pod, workload, round(1 / max(replicas, 1), 6)))

    def save(self, also: Callable[[Agenda], object] = lambda agenda: None) -> None:
        """Raises Superseded if another step has taken over, so it comes before every act."""
        drain, now = self.drain, self.tick.now
        self.tick.keep_lease()

        def store(agenda: Agenda) -> None:
            if drain.id not in agenda.drains:
                raise Superseded("The drain has ended.")
            # The lease fences nothing for a step that stalls after renewing it.
            if _progress(agenda.drains[drain.id]) != self._stored:
                raise Superseded("Another step has taken the drain further.")
            drain.starts, drain.alive_at = agenda.drains[drain.id].starts, now
            agenda.drains[drain.id] = drain
            for _, workload, share in self._evicted:
                agenda.moved.setdefault(workload, []).append((now, share))
            agenda.file(self._evictions(now))
            also(agenda)

        self.tick.amend_agenda(store)
        self._evicted, self._stored = [], _progress(drain)

    def _evictions(self, now: datetime) -> Iterator[Entry]:
        for node in sorted({pod.node for pod, _, _ in self._evicted}):
            pods = {pod.key: workload for pod, workload, _ in self._evicted if pod.node == node}
            message = f"Evicted {len(pods)} pod(s) from {node}: {self.drain.due.why}"
            yield self.drain.entry(now, "evicted", message, nodes=[node], pods=pods)

    @property
    def lapses(self) -> datetime:
        return self.drain.deadline + _MARGIN

    @property
    def drain_lasts(self) -> timedelta:
        return parse_duration(self.tick.policy.disruption.drain_deadline)

    def taint(self, names: list[str], key: str = labels.DRAINING) -> None:
        for name in names:
            self.tick.kubernetes.set_taint(name, key, timed_taint(key, self.lapses))

    def untaint(self, names: list[str], key: str = labels.DRAINING) -> None:
        """A step that has stalled must not lift the taint of a later drain."""
        kubernetes = self.tick.kubernetes
        for node in filter(None, map(kubernetes.node, names)):
            for taint in (taint for taint in node.taints if taint.key == key):
                self.tick.keep_lease()
                kubernetes.lift_taint(node.name, taint)
