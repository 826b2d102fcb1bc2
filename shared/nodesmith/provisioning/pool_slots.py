"""Under the agent-pool model: which offerings have a pool, and whether another can be opened."""

import copy

import numpy as np
from numpy.typing import NDArray

from nodesmith.model import labels
from nodesmith.model.requirements import equal_to
from nodesmith.model.snapshot import MAX_NODES_PER_POOL, NodeModel
from nodesmith.provisioning.offerings import Offerings
from nodesmith.scheduling.node_affinity import Mask

# A new pool takes a slot and is slower to start than one that grows. It must save this much an
# hour: the larger of an amount, and a share of the price of one of its nodes.
_LEAST_SAVING, _LEAST_SHARE = 0.01, 0.02
# With more slots free than this, equal nodes are spread over the zones, at a pool for each.
_PLENTY = 50


class PoolSlots:
    def __init__(self, offerings: Offerings) -> None:
        snapshot, self._offerings = offerings.snapshot, offerings
        self.apply = snapshot.node_model is NodeModel.AGENT_POOL
        # The slots that the purchases must leave free.
        self.kept = 0
        # These three are by shape.
        self._present = np.zeros(len(offerings), dtype=bool)
        self._room = np.full(len(offerings), MAX_NODES_PER_POOL)
        self._bought = np.zeros(len(offerings), dtype=np.int64)
        for pool in snapshot.open_pools or ():
            if (row := offerings.row_of(pool.shape)) is not None:
                self._present[row] = True
                self._room[row] -= pool.nodes
        if self.apply and snapshot.open_pools is None:
            self._present = _shapes_of_nodes(offerings)

    def fork(self) -> "PoolSlots":
        other = copy.copy(self)
        other._bought = self._bought.copy()
        return other

    def buy(self, row: int, count: int) -> None:
        self._bought[self._offerings.shape_of[row]] += count

    def opened(self) -> Mask:
        """By shape: the pools that the purchases add."""
        return np.asarray(~self._present & (self._bought > 0) & self.apply)

    def free(self) -> int:
        if not self.apply:
            return len(self._bought)
        slots = self._offerings.snapshot.free_pool_slots - self.kept
        return max(slots - int(self.opened().sum()), 0)

    def lacking(self) -> Mask:
        """The offerings whose pool is full, or cannot be opened."""
        if not self.apply:
            return np.zeros(len(self._bought), dtype=bool)
        full = self._bought >= self._room
        if not self.free():
            full |= ~self._present & ~self.opened()
        return np.asarray(full[self._offerings.shape_of])

    def charges(self) -> NDArray[np.float64]:
        """What a further node of each offering is held to cost for the pool that it needs."""
        needs_pool = (~self._present & (self._bought == 0))[self._offerings.shape_of] & self.apply
        return np.where(needs_pool, self.worth(), 0.0)

    def worth(self) -> NDArray[np.float64]:
        return np.maximum(self._offerings.price * _LEAST_SHARE, _LEAST_SAVING)

    def is_extra(self, row: int) -> bool:
        """Whether an equal offering that has a pool is to be preferred."""
        shape = self._offerings.shape_of[row]
        if not self.apply or self._present[shape]:
            return False
        return not (self._bought[shape] and self.free() <= _PLENTY)


def _shapes_of_nodes(offerings: Offerings) -> Mask:
    """Files do not list pools, but the labels of their nodes show them."""
    keys = (labels.NODE_POOL, labels.INSTANCE_TYPE, labels.ZONE)
    shapes = {
        equal_to(
            {key: node.labels.get(key, "") for key in keys}
            | {labels.CAPACITY_TYPE: node.labels.get(labels.CAPACITY_TYPE, labels.ON_DEMAND)}
        )
        for node in offerings.snapshot.objects.nodes
        if node.agent_pool and node.node_pool
    }
    return offerings.matching(shapes)
