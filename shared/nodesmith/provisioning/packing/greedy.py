"""The packer that always gets somewhere: it buys one node after another, and never looks back.

Every candidate offering is filled with waiting pods at once, as arrays, and the one that carries
the most for its price is bought. The last nodes are then merged where one costs less than two.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nodesmith.provisioning.allowance import Allowance, Floats
from nodesmith.provisioning.offerings import Offerings
from nodesmith.provisioning.packing.crowding import Fill
from nodesmith.provisioning.packing.demand import Demand, Purchase
from nodesmith.provisioning.packing.zones import Zones
from nodesmith.scheduling.node_affinity import Indices, Mask
from nodesmith.scheduling.resources import Amounts, how_many_fit

# Only the last nodes of a greedy run are poorly filled.
_MERGED_TAIL = 6
# After this many groups, those that no longer fit any candidate are set aside together.
_BATCH = 32
# Sizes double, so this is about halfway to the next.
_SHARE_EXCEEDED = 1.5


def pack_greedily(
    offerings: Offerings, demand: Demand, weight: int, waiting: Amounts, allowance: Allowance
) -> list[Purchase]:
    """From the NodePools of one weight, until no further pod fits on anything affordable."""
    if not waiting.any():
        return []
    has_fallback = np.asarray(demand.eligible[:, offerings.weight < weight].any(axis=1))
    runs = _runs(offerings, demand, offerings.weight == weight, has_fallback, waiting, allowance)
    return min(runs, key=_Run.shortfall).purchases


def _runs(
    offerings: Offerings,
    demand: Demand,
    tier: Mask,
    has_fallback: Mask,
    waiting: Amounts,
    allowance: Allowance,
) -> Iterator["_Run"]:
    """If a limit cuts the cheapest run short, also try runs that are sparing with the limit."""
    eligible = demand.eligible & tier & allowance.affordable()
    # What little may be bought goes to the pods of highest priority, then to those with no choice.
    urgency = demand.priority * 2 + ~has_fallback
    waiting = waiting * eligible.any(axis=1)

    def run(cost: Floats, by_urgency: bool) -> _Run:
        result = _Run(offerings, demand, eligible, urgency, waiting.copy(), allowance.fork())
        result.buy_all(cost, by_urgency)
        return result

    yield (cheapest := run(offerings.rank, by_urgency=False))
    if cheapest.waiting.any():
        for cost in (
            offerings.rank,
            offerings.vcpus,
            offerings.allocatable[:, 1],
            np.ones(len(tier)),
        ):
            yield run(cost.astype(float), by_urgency=True)


@dataclass
class _Run:
    offerings: Offerings
    demand: Demand
    eligible: Mask
    urgency: Amounts
    waiting: Amounts
    allowance: Allowance

    def __post_init__(self) -> None:
        self.requests = self.demand.requests
        self.purchases: list[Purchase] = []
        self._zones = Zones(self.offerings, self.allowance)

    def shortfall(self) -> tuple[list[int], float]:
        levels = sorted(set(self.urgency.tolist()), reverse=True)
        left_out = [int(self.waiting[self.urgency == level].sum()) for level in levels]
        return left_out, round(sum(self.offerings.rank[p.row] for p in self.purchases), 9)

    def buy_all(self, cost: Floats, by_urgency: bool) -> None:
        candidates = np.zeros(0, dtype=np.intp)
        while self.waiting.any():
            affordable = self.allowance.affordable()
            if not (len(candidates) and affordable[candidates].all()):
                candidates = self._undominated(affordable, cost)
                worth = self._worth(candidates, cost)
            active = np.flatnonzero((self.waiting > 0) & (worth > 0))
            if not len(active):
                break
            load = self._trimmed(self._best_load(candidates, active, worth, cost, by_urgency), cost)
            while all(self.waiting[group] >= count for group, count in load.items()):
                if (row := self._cheapest_for(load, cost)) is None:
                    break
                self._buy(Purchase(row, load))
                if not self.allowance.affordable()[row]:
                    break  # Another load may suit what can still be bought.
        self._merge_tail()

    def _undominated(self, affordable: Mask, cost: Floats) -> Indices:
        """Leaves out each offering that one no dearer beats on room and on the pods it takes."""
        takers = self.eligible[self.waiting > 0]
        rows = np.flatnonzero(affordable & takers.any(axis=0))
        rows = rows[np.lexsort((self.offerings.rank[rows], cost[rows]))]
        room, takes = self.offerings.room[rows], np.packbits(takers[:, rows], axis=0).T
        kept = []
        while len(rows):
            kept.append(rows[0])
            better = (room > room[0]).any(axis=1) | (takes & ~takes[0]).any(axis=1)
            rows, room, takes = rows[better], room[better], takes[better]
        return np.array(kept, dtype=np.intp)

    def _worth(self, candidates: Indices, cost: Floats) -> Floats:
        """For a pod of each group, the least that its share of a node costs; 0 if none fits."""
        room = np.maximum(self.offerings.room[candidates], 1)
        share = (self.requests[:, None, :] / room[None, :, :]).max(axis=2)
        prices = np.where(self.eligible[:, candidates], share * cost[candidates], np.inf)
        worth: Floats = np.nan_to_num(prices.min(axis=1, initial=np.inf), posinf=0)
        return worth

    def _best_load(
        self, candidates: Indices, active: Indices, worth: Floats, cost: Floats, by_urgency: bool
    ) -> Counter[int]:
        forced = self.demand.crowding.nodes_forced(self.waiting * (worth > 0))
        keys = (-worth, -forced, -self.urgency * by_urgency)
        order = active[np.lexsort([key[active] for key in keys])]
        if (nodes := forced[order[0]]) > 1:
            # That many nodes are needed anyway, so each should take its share of the other pods.
            candidates = candidates[self.eligible[order[0], candidates]]
            share = _SHARE_EXCEEDED * (worth @ self.waiting) / nodes
            candidates = candidates[cost[candidates] <= max(share, cost[candidates].min())]
        taken = self._filled(candidates, order)
        urgent = self.urgency == self.urgency[active].max() if by_urgency else True
        carried = (worth * urgent)[order] @ taken
        merit = np.round(carried / cost[candidates], 9)
        # Candidates are in rising order of cost, so a tie goes to the smaller node.
        load = zip(order, taken[:, np.argmax(merit)], strict=True)
        return Counter({int(group): int(pods) for group, pods in load if pods})

    def _filled(self, candidates: Indices, order: Indices) -> Amounts:
        """How many pods of each group in turn each candidate takes."""
        room = np.maximum(self.offerings.room[candidates], 0)
        taken = np.zeros((len(order), len(candidates)), dtype=np.int64)
        eligible = self.eligible[np.ix_(order, candidates)]
        fill, steps = Fill(self.demand.crowding), np.arange(len(order))
        while len(steps):
            for step in steps[:_BATCH].tolist():
                group = int(order[step])
                fitting = how_many_fit(room, self.requests[group]) * eligible[step]
                if (fitting := fill.limit(group, fitting)).any():
                    taken[step] = np.minimum(fitting, self.waiting[group])
                    room -= taken[step][:, None] * self.requests[group]
                    fill.add(group, taken[step])
            steps = steps[_BATCH:]
            fits = eligible[steps]
            for asked, free in zip(self.requests[order[steps]].T, room.T, strict=True):
                fits &= asked[:, None] <= free
            steps = steps[fits.any(axis=1)]
        return taken

    def _trimmed(self, load: Counter[int], cost: Floats) -> Counter[int]:
        """As much of the load as a node may have. One pod always is."""
        if self.demand.holding is None:
            return load
        pods = list(load.elements())

        def too_many(count: int) -> bool:
            return self._cheapest_for(Counter(pods[: count + 1]), cost) is None

        return Counter(pods[: bisect_left(range(len(pods)), True, key=too_many)])

    def _cheapest_for(self, load: Counter[int], cost: Floats) -> int | None:
        offerings, groups = self.offerings, list(load)
        needed = (self.requests[groups] * np.array(list(load.values()))[:, None]).sum(axis=0)
        holds = self.eligible[groups].all(axis=0) & (how_many_fit(offerings.room, needed) > 0)
        if self.demand.holding:
            holds &= self.demand.holding(load)
        rows = np.flatnonzero(holds & self.allowance.affordable())
        if not len(rows):
            return None
        for measure in (cost, offerings.rank):
            rows = rows[measure[rows] == measure[rows].min()]
        return self._zones.best(rows.tolist())

    def _merge_tail(self) -> None:
        price = self.offerings.rank
        for pair in combinations(self.purchases[-_MERGED_TAIL:], 2):
            for purchase in pair:
                self._buy(purchase, -1)
            load = pair[0].load + pair[1].load
            row = self._cheapest_for(load, price) if self.demand.crowding.allows(load) else None
            if row is not None and price[row] < price[pair[0].row] + price[pair[1].row]:
                self._buy(Purchase(row, load))
                self._merge_tail()
                return
            for purchase in pair:
                self._buy(purchase)

    def _buy(self, purchase: Purchase, count: int = 1) -> None:
        """A count of -1 undoes the purchase."""
        self.allowance.buy(purchase.row, count)
        self._zones.count(purchase.row, count)
        for group, pods in purchase.load.items():
            self.waiting[group] -= pods * count
        if count > 0:
            self.purchases.append(purchase)
        else:
            self.purchases.remove(purchase)
