"""What may still be bought: NodePool limits, Azure quota, the policy's ceilings, pool slots."""

import copy
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodesmith.model.catalog import REGION_QUOTA, SPOT_QUOTA
from nodesmith.model.nodepools import NODES
from nodesmith.model.nodes import Node
from nodesmith.model.quantity import Resources, describe, enough, figure, total
from nodesmith.model.snapshot import MAX_AGENT_POOLS, MAX_NODES_PER_POOL
from nodesmith.provisioning.offerings import Offerings
from nodesmith.provisioning.pool_slots import PoolSlots
from nodesmith.scheduling.allocatable import capacity
from nodesmith.scheduling.node_affinity import Indices, Mask
from nodesmith.scheduling.refusal import Refusal, Rule

Floats = NDArray[np.float64]
# By a cap's position: how much more of it is needed.
Raises = Mapping[int, float]

# Prices are summed as floats, and a fleet that costs exactly the ceiling is allowed.
ROUNDING = 1e-9
_ALL = slice(None)
_QUOTA_NAMES = {REGION_QUOTA: "regional", SPOT_QUOTA: "spot"}


@dataclass(frozen=True)
class _Cap:
    # None for a commitment, which refuses nothing: the same node is on sale without it.
    rule: Rule | None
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
        self._caps += _commitments(offerings)
        self._takes = np.array([c.takes for c in self._caps]).reshape(
            len(self._caps), len(offerings)
        )
        self.left = np.array([cap.limit - cap.used for cap in self._caps], dtype=float)
        self.pools = PoolSlots(offerings)

        self._bars = [
            (Refusal(Rule.NODE_POOL_PAUSED, reason), offerings.of_pool(name))
            for name, reason in snapshot.held_node_pools.items()
        ]
        for shortage in snapshot.shortages:
            reason = (
                f"is refused by Azure: {shortage.reason}; allow another family or zone, or wait "
                f"for the next try at {shortage.until:%H:%M} UTC"
            )
            self._bars.append((Refusal(Rule.UNAVAILABLE, reason), offerings.short(shortage)))
        for pool in snapshot.open_pools or ():
            if pool.busy and (row := offerings.row_of(pool.shape)) is not None:
                busy = Refusal(Rule.AGENT_POOL_BUSY, f"has to wait: {pool.busy}")
                self._bars.append((busy, offerings.shape_of == row))
        self._barred: Mask = np.zeros(len(offerings), dtype=bool)
        for _, rows in self._bars:
            self._barred |= rows

    def fork(self) -> "Allowance":
        other = copy.copy(self)
        other.left, other.pools = self.left.copy(), self.pools.fork()
        return other

    def keeping(self, slots: int) -> "Allowance":
        other = self.fork()
        other.pools.kept = slots
        return other

    def raised(self, raises: Raises) -> "Allowance":
        other = self.fork()
        other.left[list(raises)] += list(raises.values())
        return other

    def without(self, caps: Collection[int]) -> "Allowance":
        other = self.fork()
        other._takes = self._takes.copy()
        other._takes[list(caps)] = 0
        return other

    def buy(self, row: int, count: int = 1) -> None:
        """A negative count gives nodes back."""
        self.left -= self._takes[:, row] * count
        self.pools.buy(row, count)

    def affordable(self, rows: Indices | slice = _ALL) -> Mask:
        within = self._takes[:, rows] <= np.maximum(self.left, 0)[:, None] + ROUNDING
        return np.asarray(within.all(axis=0) & ~(self._barred | self.pools.lacking())[rows])

    def on_sale(self) -> Mask:
        """The offerings that could be bought if every limit, quota and ceiling were raised."""
        committed = [index for index, cap in enumerate(self._caps) if cap.rule is None]
        others = set(range(len(self._caps))).difference(committed)
        return self.without(others).affordable()

    def limits(self) -> tuple[Floats, Floats]:
        """For each limit, what a node of each offering takes from it, and what is left."""
        return self._takes, np.maximum(self.left, 0)

    def refusal(self, rows: Mask, raises: Callable[[], Raises]) -> Refusal | None:
        """Why none of `rows` can be bought: the check that takes the last of them away."""
        checks: list[tuple[Refusal, Mask, int | None]] = [(*bar, None) for bar in self._bars]
        rows = asked = rows & (self._offerings.shape_of == np.arange(len(rows)))
        for index, cap in enumerate(self._caps):
            if cap.rule and (rows & self.over(index)).any():
                checks.append((Refusal(cap.rule, ""), self.over(index), index))
        full = (
            f"needs an agent pool with room, and AKS allows {MAX_AGENT_POOLS} pools of "
            f"{MAX_NODES_PER_POOL:,} nodes; allow sizes that already have one, or delete a pool"
        )
        checks.append((Refusal(Rule.AGENT_POOL_LIMIT, full), self.pools.lacking(), None))
        checks.sort(key=lambda check: list(Rule).index(check[0].rule))
        lacking = ""
        for refusal, refused, last in checks:
            if not (rows & ~refused).any():
                also = lacking * (refusal.rule is not Rule.UNAVAILABLE)
                reason = refusal.reason if last is None else self._advice(last, asked, raises())
                return Refusal(refusal.rule, reason + also)
            if refusal.rule is Rule.UNAVAILABLE and (rows & refused).any():
                lacking = f". For its other sizes, it {refusal.reason}"
            rows = rows & ~refused
        return None

    def over(self, caps: int | slice = _ALL) -> Mask:
        """By cap and offering: whether one more node would pass it."""
        return np.asarray(self._takes[caps] > np.maximum(self.left, 0)[caps, None] + ROUNDING)

    def _advice(self, last: int, rows: Mask, raises: Raises) -> str:
        """It leads with a cap of the same kind as `last` that is to be raised, if there is one."""
        own = [index for index in raises if self._takes[index, rows].any()]
        alike = (index for index in own if self._caps[index].rule is self._caps[last].rule)
        lead = next((index for index in alike if (rows & self.over(index)).any()), last)
        cap, least = self._caps[lead], self._takes[lead, rows & self.over(lead)].min()
        named = [lead, *(index for index in own if index != lead)]
        if own and lead not in own and cap.rule is Rule.QUOTA:
            named = own
        fix = ", and ".join(_fix(self._caps[i], raises.get(i), i == lead) for i in named)
        if named == [lead] and cap.rule is Rule.QUOTA and cap.name not in _QUOTA_NAMES:
            fix += ", or allow another family"
        return f"{_state(cap, self.left[lead], least)}; {fix}"


def _limits(offerings: Offerings) -> Iterator[_Cap]:
    objects = offerings.snapshot.objects
    for pool in sorted(objects.node_pools, key=lambda pool: pool.name):
        if not pool.limits:
            continue
        used = pool_usage(objects.nodes, pool.name)
        takes = {resource: np.zeros(len(offerings)) for resource in sorted(pool.limits)}
        size_of = offerings.table.size_of[offerings.sku_of]
        for index, template in enumerate(offerings.templates):
            if template.pool.name != pool.name:
                continue
            rows = offerings.template_of == index
            settings = (template.max_pods, template.node_class.os_disk_gb)
            capacities = [{NODES: 1} | capacity(s, *settings) for s in offerings.table.sizes]
            for resource, each in takes.items():
                own = np.array([amounts.get(resource, 0) for amounts in capacities])[size_of]
                further = offerings.overlaid.capacity.get(resource, own)
                each[rows] = np.where(own > 0, own, further)[rows]
        for resource, each in takes.items():
            yield _Cap(Rule.LIMIT, resource, pool.limits[resource], used.get(resource, 0), each)


def _quotas(offerings: Offerings) -> Iterator[_Cap]:
    quota = offerings.snapshot.catalog.quota
    if not quota:
        return
    families = np.array([size.family.lower() for size in offerings.table.sizes])
    family_of = families[offerings.table.size_of[offerings.sku_of]]
    regional = {SPOT_QUOTA: offerings.spot, REGION_QUOTA: ~offerings.spot}
    # Families first: a full family leaves others to try, and a full region leaves none.
    for name in sorted(quota, key=lambda name: (name in (REGION_QUOTA, SPOT_QUOTA), name)):
        counted = regional[name] if name in regional else ~offerings.spot & (family_of == name)
        if counted.any():
            yield _Cap(Rule.QUOTA, name, quota[name], 0, offerings.vcpus * counted)


def _ceilings(offerings: Offerings) -> Iterator[_Cap]:
    snapshot = offerings.snapshot
    if snapshot.launches_left is not None:
        each = np.ones(len(offerings))
        yield _Cap(Rule.CEILING, "launchesPerHour", snapshot.launches_left, 0, each)
    if snapshot.usd_per_hour_left is not None:
        yield _Cap(Rule.CEILING, "usdPerHour", snapshot.usd_per_hour_left, 0, offerings.list_price)


def _commitments(offerings: Offerings) -> Iterator[_Cap]:
    for each in offerings.commitments:
        takes = [
            each.takes[s.size.name] if s.covered_by == each.name else 0 for s in offerings.skus
        ]
        yield _Cap(None, each.name, each.unused, 0, np.array(takes, dtype=float)[offerings.sku_of])


def _state(cap: _Cap, left: float, least: float) -> str:
    if cap.rule is Rule.LIMIT:
        used, limit = int(cap.limit - left), describe(cap.name, int(cap.limit))
        if cap.name == NODES:
            return f"is at its limit of {limit}"
        return (
            f"is at {figure(cap.name, used)} of its {limit} limit, and the smallest size that "
            f"fits has {figure(cap.name, int(least))}"
        )
    if cap.rule is Rule.QUOTA:
        return (
            f"has {max(left, 0):.0f} vCPUs of {_QUOTA_NAMES.get(cap.name, cap.name)} quota left, "
            f"and the smallest size that fits has {least:.0f}"
        )
    return "would pass the ClusterPolicy's ceiling"


def _fix(cap: _Cap, more: float | None, is_named: bool) -> str:
    """Without a figure where the pods have been found a way past other caps instead."""
    if cap.rule is Rule.LIMIT:
        to = f" to {enough(cap.name, round(cap.limit + more))}" if more else ""
        return f"raise spec.limits.{cap.name}{to}"
    if cap.rule is Rule.QUOTA:
        of = "" if is_named else f" vCPUs of {_QUOTA_NAMES.get(cap.name, cap.name)} quota"
        return f"ask Azure for {f'{more:.0f} ' if more else ''}more{of}"
    by = f" by {math.ceil(more * 100 - ROUNDING) / 100:.10g}" if more else ""
    return f"raise spec.ceilings.{cap.name}{by}"
