"""What may still be bought: NodePool limits, Azure quota, the policy's ceilings, pool slots."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodesmith.model.catalog import REGION_QUOTA, SPOT_QUOTA
from nodesmith.model.nodepools import NODES
from nodesmith.model.nodes import Node
from nodesmith.model.quantity import Resources, describe, enough, figure, total
from nodesmith.model.snapshot import MAX_AGENT_POOLS, MAX_NODES_PER_POOL, NodeModel
from nodesmith.provisioning.offerings import Offerings
from nodesmith.scheduling.allocatable import capacity
from nodesmith.scheduling.node_affinity import Mask
from nodesmith.scheduling.refusal import Refusal, Rule

Floats = NDArray[np.float64]

# Prices are summed as floats, and a fleet that costs exactly the ceiling is allowed.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class _Cap:
    rule: Rule
    name: str
    limit: float
    used: float
    # What one node of each offering takes from it.
    takes: Floats


def pool_usage(nodes: tuple[Node, ...], node_pool: str) -> Resources:
    own = [node for node in nodes if node.node_pool == node_pool and not node.deleting]
    return total([{NODES: len(own)}, *(node.capacity for node in own)])


class Allowance:
    def __init__(self, offerings: Offerings) -> None:
        snapshot = offerings.snapshot
        self._offerings = offerings
        self._caps = [*_limits(offerings), *_quotas(offerings), *_ceilings(offerings)]
        self._takes = np.array([c.takes for c in self._caps]).reshape(
            len(self._caps), len(offerings)
        )
        self._left = np.array([cap.limit - cap.used for cap in self._caps], dtype=float)
        self._pooled = snapshot.node_model is NodeModel.AGENT_POOL
        self.bought = np.zeros(len(offerings), dtype=np.int64)
        self.has_pool: Mask = np.zeros(len(offerings), dtype=bool)
        self._pool_room = np.full(len(offerings), MAX_NODES_PER_POOL)

        self._bars = [
            (Refusal(Rule.NODE_POOL_PAUSED, reason), offerings.of_pool(name))
            for name, reason in snapshot.held_node_pools.items()
        ]
        for shortage in snapshot.shortages:
            reason = (
                f"has no size on sale: {shortage.reason}; allow another family or zone, or wait "
                f"for the next try at {shortage.until:%H:%M} UTC"
            )
            self._bars.append((Refusal(Rule.UNAVAILABLE, reason), offerings.short(shortage)))
        for pool in snapshot.open_pools:
            if (row := offerings.row_of(pool.shape)) is not None:
                self.has_pool[row] = True
                self._pool_room[row] -= pool.nodes
                if pool.busy:
                    busy = Refusal(Rule.AGENT_POOL_BUSY, f"has to wait: {pool.busy}")
                    self._bars.append((busy, np.arange(len(offerings)) == row))
        self._barred: Mask = np.zeros(len(offerings), dtype=bool)
        for _, rows in self._bars:
            self._barred |= rows

    def fork(self) -> "Allowance":
        other = copy.copy(self)
        other._left, other.bought = self._left.copy(), self.bought.copy()
        return other

    def buy(self, row: int, count: int = 1) -> None:
        """A negative count gives nodes back."""
        self._left -= self._takes[:, row] * count
        self.bought[row] += count

    def affordable(self) -> Mask:
        rows = ~self._barred & ~self._lacking_pool()
        for takes, left in zip(self._takes, self._left, strict=True):
            rows &= takes <= max(left, 0) + _ROUNDING
        return rows

    def refusal(self, rows: Mask) -> Refusal | None:
        """Why none of `rows` can be bought: the check that takes the last of them away."""
        checks = list(self._bars)
        for cap, left in zip(self._caps, self._left, strict=True):
            over = cap.takes > max(left, 0) + _ROUNDING
            if (rows & over).any():
                reason = _cap_reason(cap, left, cap.takes[rows & over].min())
                checks.append((Refusal(cap.rule, reason), over))
        full = (
            f"needs an agent pool with room, and AKS allows {MAX_AGENT_POOLS} pools of "
            f"{MAX_NODES_PER_POOL:,} nodes; allow sizes that already have one, or delete a pool"
        )
        checks.append((Refusal(Rule.AGENT_POOL_LIMIT, full), self._lacking_pool()))
        for refusal, refused in sorted(checks, key=lambda check: list(Rule).index(check[0].rule)):
            rows = rows & ~refused
            if not rows.any():
                return refusal
        return None

    def _lacking_pool(self) -> Mask:
        if not self._pooled:
            return np.zeros(len(self.bought), dtype=bool)
        opened = ~self.has_pool & (self.bought > 0)
        full: Mask = self.bought >= self._pool_room
        if opened.sum() >= self._offerings.snapshot.free_pool_slots:
            full |= ~self.has_pool & ~opened
        return full


def _limits(offerings: Offerings) -> Iterator[_Cap]:
    objects = offerings.snapshot.objects
    for pool in objects.node_pools:
        if not pool.limits:
            continue
        rows = np.flatnonzero(offerings.of_pool(pool.name)).tolist()
        capacities = [
            {NODES: 1} | capacity(o.sku.size, o.template.max_pods, o.template.node_class.os_disk_gb)
            for o in map(offerings.__getitem__, rows)
        ]
        used = pool_usage(objects.nodes, pool.name)
        for resource, limit in sorted(pool.limits.items()):
            takes = np.zeros(len(offerings))
            takes[rows] = [amounts.get(resource, 0) for amounts in capacities]
            yield _Cap(Rule.LIMIT, resource, limit, used.get(resource, 0), takes)


def _quotas(offerings: Offerings) -> Iterator[_Cap]:
    quota = offerings.snapshot.catalog.quota
    if not quota:
        return
    names = [sku.size.quota_names(sku.capacity_type) for sku in offerings.skus]
    # Families first: a full family leaves others to try, and a full region leaves none.
    for name in sorted(quota, key=lambda name: (name in (REGION_QUOTA, SPOT_QUOTA), name)):
        counted = np.array([name in own for own in names])[offerings.sku_of]
        if counted.any():
            yield _Cap(Rule.QUOTA, name, quota[name], 0, offerings.vcpus * counted)


def _ceilings(offerings: Offerings) -> Iterator[_Cap]:
    snapshot = offerings.snapshot
    if snapshot.launches_left is not None:
        each = np.ones(len(offerings))
        yield _Cap(Rule.CEILING, "launchesPerHour", snapshot.launches_left, 0, each)
    if snapshot.usd_per_hour_left is not None:
        yield _Cap(Rule.CEILING, "usdPerHour", snapshot.usd_per_hour_left, 0, offerings.price)


def _cap_reason(cap: _Cap, left: float, least: float) -> str:
    if cap.rule is Rule.LIMIT:
        used, limit = int(cap.limit - left), describe(cap.name, int(cap.limit))
        fix = f"raise spec.limits.{cap.name} to {enough(cap.name, used + int(least))}"
        if cap.name == NODES:
            return f"is at its limit of {limit}; {fix}"
        return (
            f"is at {figure(cap.name, used)} of its {limit} limit, and the smallest size that "
            f"fits has {figure(cap.name, int(least))}; {fix}"
        )
    if cap.rule is Rule.QUOTA:
        name = {REGION_QUOTA: "regional", SPOT_QUOTA: "spot"}.get(cap.name, cap.name)
        fix = f"ask Azure for {least - max(left, 0):.0f} more" + (
            ", or allow another family" if name == cap.name else ""
        )
        return (
            f"has {max(left, 0):.0f} vCPUs of {name} quota left, and the smallest size that fits "
            f"has {least:.0f}; {fix}"
        )
    return f"would pass the ClusterPolicy's ceiling; raise spec.ceilings.{cap.name}"
