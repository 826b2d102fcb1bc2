"""Buys nodes by falling NodePool weight: the optimiser's, and greedy ones for what that leaves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nodesmith.provisioning.allowance import Allowance, Floats
from nodesmith.provisioning.offerings import Offerings
from nodesmith.provisioning.packing.demand import Demand, Purchase
from nodesmith.provisioning.packing.effort import Effort
from nodesmith.provisioning.packing.greedy import pack_greedily
from nodesmith.provisioning.packing.optimiser import optimise
from nodesmith.provisioning.packing.puzzle import limits_within_reach, puzzle_of
from nodesmith.provisioning.packing.zones import Zones
from nodesmith.scheduling.node_affinity import Mask
from nodesmith.scheduling.resources import Amounts, how_many_fit

# Up to this many pods, a wholly greedy plan costs little to make and compare.
_FEW_PODS = 750
# The optimiser's steps of work: for any demand, and for each of its pods.
_STEPS, _STEPS_PER_POD = 52_000, 10
# Pods that overflow a tier are planned again with the next, and the limit makes each step slower.
_SHARE_IF_OVERFLOWING = 0.22


def pack(
    offerings: Offerings, demand: Demand, waiting: Amounts, allowance: Allowance
) -> list[Purchase]:
    """Changes neither `waiting` nor `allowance`."""
    placeable = waiting * (demand.eligible & allowance.affordable()).any(axis=1)
    attempts = [_Attempt(offerings, demand, placeable.copy(), allowance.fork(), optimised=True)]
    doubtful = attempts[0].waiting.any() or demand.holding or not attempts[0].allowance.pools.free()
    if doubtful or placeable.sum() <= _FEW_PODS:
        attempts.append(_Attempt(offerings, demand, placeable, allowance.fork(), optimised=False))
    return min(attempts, key=_Attempt.shortfall).purchases


@dataclass
class _Attempt:
    offerings: Offerings
    demand: Demand
    waiting: Amounts
    allowance: Allowance
    optimised: bool

    def __post_init__(self) -> None:
        offerings, self.purchases = self.offerings, list[Purchase]()
        self._zones = Zones(offerings, self.allowance)
        steps = _STEPS + _STEPS_PER_POD * int(self.waiting.sum())
        self._effort = Effort(steps * offerings.snapshot.effort)
        self._overflows = False
        for weight in sorted(set(offerings.weight.tolist()), reverse=True):
            for purchase in self._optimised(weight) if self.optimised else ():
                self._buy(purchase)
            for purchase in pack_greedily(
                offerings, self.demand, weight, self.waiting, self.allowance
            ):
                self._buy(purchase)

    def shortfall(self) -> tuple[list[int], float]:
        priority, pools = self.demand.priority, self.allowance.pools
        levels = sorted(set(priority.tolist()), reverse=True)
        cost = self.offerings.rank[[purchase.row for purchase in self.purchases]].sum()
        left_out = [int(self.waiting[priority == level].sum()) for level in levels]
        return left_out, round(cost + pools.worth() @ pools.opened(), 12)

    def _buy(self, purchase: Purchase) -> None:
        self.allowance.buy(purchase.row)
        self._zones.count(purchase.row)
        self.waiting[list(purchase.load)] -= list(purchase.load.values())
        self.purchases.append(purchase)

    def _optimised(self, weight: int) -> Iterator[Purchase]:
        """Where the tier may not hold every pod, the lighter ones are planned along with it.

        That decides which pods had best overflow. Only the tier's own nodes are bought.
        """
        offerings, demand, allowance = self.offerings, self.demand, self.allowance
        usable, tier = allowance.affordable() & _flexible(offerings), offerings.weight == weight
        eligible = demand.eligible & (usable & tier)
        waiting = self.waiting * eligible.any(axis=1)
        if not waiting.any():
            return
        takes, _ = limits_within_reach(offerings, demand, waiting, allowance, eligible)
        overflowing = ~eligible[:, ~takes.any(axis=0)].any(axis=1)
        lighter = usable & (offerings.weight < weight)
        eligible[overflowing] |= demand.eligible[overflowing] & lighter
        cost = offerings.rank * np.where(tier, 1, _handicap(offerings, usable & tier, lighter))

        puzzle = puzzle_of(offerings, demand, waiting, allowance, eligible, cost)
        self._overflows |= bool(eligible[waiting > 0][:, lighter].any())
        share = (
            waiting.sum() / self.waiting.sum() * (_SHARE_IF_OVERFLOWING if self._overflows else 1)
        )
        effort = self._effort.part(share)
        for purchase in puzzle.purchases(optimise(puzzle, allowance.pools.free(), effort)):
            if tier[purchase.row] and (rows := self._equals(purchase)):
                yield Purchase(self._zones.best(rows), purchase.load)

    def _equals(self, purchase: Purchase) -> list[int]:
        """In each zone that the node may have, by all that the optimiser did not look at."""
        demand, lots = self.demand, list(purchase.load)
        rows = self.offerings.in_each_zone(purchase.row)
        needed = np.array(list(purchase.load.values())) @ demand.requests[lots]
        holds = demand.eligible[np.ix_(np.array(lots), rows)].all(
            axis=0
        ) & self.allowance.affordable(rows)
        holds &= how_many_fit(self.offerings.room[rows], needed) > 0
        if demand.holding:
            holds &= demand.holding(purchase.load)[rows]
        return list(map(int, rows[holds]))


def _handicap(offerings: Offerings, heavier: Mask, lighter: Mask) -> float:
    """A factor at which the lighter offerings are dearer than the heavier."""
    if not lighter.any():
        return 1
    per_vcpu: Floats = offerings.rank / offerings.vcpus
    return max(1.0, float(2 * np.median(per_vcpu[heavier]) / np.median(per_vcpu[lighter])))


def _flexible(offerings: Offerings) -> Mask:
    """Without the sizes so large that, once full, too few others could stand in for minValues."""
    flexible = np.ones(len(offerings), dtype=bool)
    for pool in (pool for pool in offerings.snapshot.objects.node_pools if pool.min_values):
        own = offerings.of_pool(pool.name)
        for room in np.unique(offerings.room[own, :2], axis=0):
            if offerings.inflexibility(pool, (offerings.room[:, :2] >= room).all(axis=1)):
                flexible &= ~(own & (offerings.room[:, :2] == room).all(axis=1))
    return flexible
