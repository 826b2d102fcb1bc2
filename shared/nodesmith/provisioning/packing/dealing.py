"""Deals pods out to nodes like cards, the awkward ones first, so that all fill up evenly."""

import numpy as np

from nodesmith.provisioning.allowance import Floats
from nodesmith.provisioning.packing.bins import Bins
from nodesmith.provisioning.packing.effort import Effort
from nodesmith.provisioning.packing.measures import nodes_forced
from nodesmith.scheduling.node_affinity import Indices
from nodesmith.scheduling.resources import Amounts

# Above this many pods for each node, they are first given out in proportion.
_ONE_BY_ONE = 4
_CELLS = 500


class Dealer:
    def __init__(self, bins: Bins, aim: Floats, effort: Effort) -> None:
        """`aim` is how much of each resource each node is meant to get."""
        self._bins, self._aim, self._effort = bins, np.maximum(aim, 1e-9), effort
        self._total = np.maximum(aim.sum(axis=0), 1)
        self._everyone = np.arange(len(aim))

    def deal(
        self, kinds: Indices, counts: Amounts, overfill: bool, quotas: Amounts | None = None
    ) -> bool:
        """`quotas` has each kind's pods by type. False if some pod has no node."""
        types, room = self._bins.types, self._bins.room
        of_type = {t: np.flatnonzero(types == t) for t in np.unique(types).tolist()}
        complete = True
        for position in self._order(kinds, counts).tolist():
            kind, pods = int(kinds[position]), int(counts[position])
            if quotas is not None:
                for type_ in np.flatnonzero(quotas[position]).tolist():
                    quota = int(quotas[position, type_])
                    pods -= quota - self._give(kind, quota, of_type[type_], room)
            pods = self._give(kind, pods, self._everyone, room)
            if overfill:
                pods = self._give(kind, pods, self._everyone, None)
            complete &= not pods
        return complete

    def _order(self, kinds: Indices, counts: Amounts) -> Indices:
        """Those that need most of their nodes, then others with caps, then the largest."""
        puzzle = self._bins.puzzle
        types, nodes = np.unique(self._bins.types, return_counts=True)
        open_nodes = np.maximum(puzzle.eligible[np.ix_(kinds, types)] @ nodes, 1)
        forced = nodes_forced(puzzle, kinds, counts)
        size = (puzzle.requests[kinds] / self._total).sum(axis=1)
        return np.lexsort((-size, forced <= 1, forced / open_nodes < 0.5))

    def _give(self, kind: int, pods: int, indices: Indices, limit: Floats | None) -> int:
        """Returns the pods that these nodes cannot take within `limit`."""
        if not pods:
            return 0
        bins, request = self._bins, self._bins.puzzle.requests[kind]
        self._effort.spend(15, 10 * len(indices))
        # In pods of this kind. A resource that it does not ask for never binds.
        per_pod = 1 / np.maximum(request, 1e-18)
        used, most = bins.used[indices], bins.allowed(kind, indices)
        if limit is not None:
            fitting = ((limit[indices] - used + 0.5) * per_pod)[:, request > 0].min(axis=1)
            most = np.minimum(most, np.maximum(fitting, 0)).astype(np.int64)
        if most.sum() > pods:
            self._effort.spend(15, 30 * len(indices))
            aim = self._aim[indices]
            most = _evenly(
                pods, most, (used / aim)[:, request > 0], (request / aim)[:, request > 0]
            )
        bins.put_many(indices, kind, most)
        return pods - int(most.sum())


def _evenly(pods: int, most: Amounts, fill: Floats, step: Floats) -> Amounts:
    """Each pod goes to the node that is least full with it. A pod adds `step` to `fill`."""
    given = np.zeros(len(most), dtype=np.int64)
    while pods:
        open_ = np.flatnonzero(given < most)
        spare, now = (most - given)[open_], fill[open_] + given[open_, None] * step[open_]
        if pods > _ONE_BY_ONE * len(open_):
            free = np.maximum(((1 - now) / step[open_]).min(axis=1), 1e-3)
            further = np.minimum((pods * free / free.sum()).astype(np.int64), spare)
        else:
            turns = np.arange(min(pods, spare.max(), _ONE_BY_ONE + _CELLS // len(open_)))
            after = (now[:, :, None] + step[open_, :, None] * (turns + 0.5)).max(axis=1)
            after[turns >= spare[:, None]] = np.inf
            best = np.argsort(after, axis=None, kind="stable")[
                : min(pods, np.isfinite(after).sum())
            ]
            further = np.bincount(best // len(turns), minlength=len(open_))
        given[open_] += further
        pods -= int(further.sum())
    return given
