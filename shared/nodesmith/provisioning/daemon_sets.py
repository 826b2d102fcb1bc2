"""Which DaemonSets get a pod onto a node. One that does not fit there takes no room.

Present and new nodes take them in the same order, so a node has the room that it was bought for.
A resource that a node does not list keeps none of them off, since a device plugin may yet add it.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nodesmith.model.pods import Needs, Pod
from nodesmith.model.quantity import CPU, GIB, MEMORY, Resources, total
from nodesmith.scheduling.node_affinity import Indices, Mask
from nodesmith.scheduling.resources import Amounts, ResourceColumns

# The memory that general-purpose sizes have for a thousandth of a CPU.
_BYTES_PER_MILLI_CPU = 4 * GIB // 1000


def in_order(daemon_sets: Iterable[Pod]) -> list[Pod]:
    """By priority and then size: of those that do not fit together, the largest goes without."""

    def rank(daemon: Pod) -> tuple[int, int, str]:
        asked = daemon.needs.requests
        size = max(asked.get(CPU, 0), asked.get(MEMORY, 0) // _BYTES_PER_MILLI_CPU)
        return -daemon.needs.priority, size, daemon.key

    return sorted(daemon_sets, key=rank)


def arriving(due: Sequence[Pod], allocatable: Resources, pods: Sequence[Pod]) -> list[Pod]:
    """Those of `due`, taken `in_order`, that fit on a node beside the pods they cannot preempt."""
    fitting: list[Pod] = []
    priority, used = None, dict[str, int]()
    for daemon in due:
        if priority != daemon.needs.priority:
            priority = daemon.needs.priority
            used = total(
                p.needs.requests for p in (*pods, *fitting) if p.needs.priority >= priority
            )
        after = {name: used.get(name, 0) + n for name, n in daemon.needs.amounts if n}
        if all(amount <= (allocatable.get(name) or amount) for name, amount in after.items()):
            fitting.append(daemon)
            used |= after
    return fitting


class Coverage(NamedTuple):
    """One DaemonSet, against each offering."""

    daemon_set: Pod
    # Its labels and taints admit the DaemonSet.
    selected: Mask
    # It is selected, and has room for it too.
    runs_on: Mask
    # It is too small for this DaemonSet and for none before it, and a larger size would do.
    rules_out: Mask


class DaemonSets:
    """What the DaemonSets take of each offering."""

    def __init__(
        self,
        daemon_sets: Sequence[Pod],
        accepting: Callable[[Needs], Mask],
        allocatable: Callable[[ResourceColumns], Amounts],
        template_of: Indices,
    ) -> None:
        self._columns = ResourceColumns(daemon.needs.requests for daemon in daemon_sets)
        room = allocatable(self._columns)
        unlisted = room == 0
        self._taken = np.zeros_like(room)
        self.each: list[Coverage] = []
        # The offerings that have room for every DaemonSet which their template can have at all.
        self.large_enough: Mask = np.ones(len(room), dtype=bool)
        for daemon in in_order(daemon_sets):
            selected = accepting(daemon.needs)
            asked = self._columns.matrix([daemon.needs.requests]) * ~unlisted
            runs_on = selected & ((self._taken + asked <= room) | (asked == 0)).all(axis=1)
            self._taken += asked * runs_on[:, None]
            rules_out = selected & ~runs_on & self.large_enough
            if rules_out.any():
                rules_out &= np.isin(template_of, template_of[runs_on & self.large_enough])
                self.large_enough &= ~rules_out
            self.each.append(Coverage(daemon, selected, runs_on, rules_out))

    def taken(self, columns: ResourceColumns) -> Amounts:
        taken = np.zeros((len(self._taken), len(columns.names)), dtype=np.int64)
        for column, name in enumerate(columns.names):
            if name in self._columns.names:
                taken[:, column] = self._taken[:, self._columns.names.index(name)]
        return taken

    def largest_on(self, row: int, resource: str) -> Pod | None:
        running = (each.daemon_set for each in self.each if each.runs_on[row])
        return max(running, key=lambda d: d.needs.requests.get(resource, 0), default=None)
