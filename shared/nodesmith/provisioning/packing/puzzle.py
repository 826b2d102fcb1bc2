"""A demand, reduced to kinds of pod that pack alike and to the types of node worth buying."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nodesmith.provisioning.allowance import ROUNDING, Allowance, Floats
from nodesmith.provisioning.groups import interleaved
from nodesmith.provisioning.offerings import Offerings
from nodesmith.provisioning.packing.caps import Caps, terms_of
from nodesmith.provisioning.packing.demand import Demand, Purchase
from nodesmith.scheduling.node_affinity import Indices, Mask
from nodesmith.scheduling.resources import Amounts

# More pods than any node takes.
MANY = 10**4
_MARGIN = 3
_BLOCK = 2500


class Node(NamedTuple):
    type: int
    # Pods by kind.
    load: dict[int, int]

    @property
    def key(self) -> tuple[int, tuple[tuple[int, int], ...]]:
        return self.type, tuple(sorted(self.load.items()))


@dataclass(frozen=True)
class Puzzle:
    # By kind. Amounts are whole numbers, which floats of this size hold exactly.
    lots: list[dict[int, int]]
    counts: Amounts
    requests: Floats
    priority: Amounts
    caps: Caps
    eligible: Mask
    # By type.
    rows: Indices
    room: Floats
    cost: Floats
    # Paid once, if the type is used at all.
    charge: Floats
    # By limit that could be reached: what a node of each type takes, and what is left.
    takes: Floats
    left: Floats

    def used(self, load: dict[int, int]) -> Floats:
        used: Floats = np.fromiter(load.values(), float, len(load)) @ self.requests[list(load)]
        return used

    def counts_of(self, kinds: Indices) -> Amounts:
        """With 0 for every other kind."""
        counts = np.zeros_like(self.counts)
        counts[kinds] = self.counts[kinds]
        return counts

    def takers(self, node: Node) -> Mask:
        return np.asarray(self.eligible[list(node.load)].all(axis=0))

    def waste(self, node: Node) -> float:
        """What it costs above the share that its pods would take of the best type for them."""
        takers = self.takers(node)
        shares = (self.used(node.load) / np.maximum(self.room[takers], 1)).max(axis=1)
        return float(self.cost[node.type] - (shares * self.cost[takers]).min())

    def affordable(self, left: Floats) -> Mask:
        return np.asarray((self.takes <= left[:, None] + ROUNDING).all(axis=0))

    def fitting(self, kinds: Indices, types: Indices) -> Floats:
        """How many pods of each kind an empty node of each type has room for, if it takes them."""
        asked, room = self.requests[kinds, None], self.room[types]
        each = np.where(asked > 0, np.floor(room / np.maximum(asked, 1)), MANY)
        fitting: Floats = each.min(axis=2) * self.eligible[np.ix_(kinds, types)]
        return fitting

    def worth(self, kinds: Indices, types: Indices) -> Floats:
        """For a pod of each kind, the least that its share of a node costs."""
        shares = (self.requests[kinds, None] / np.maximum(self.room[types], 1)).max(axis=2)
        prices = np.where(self.eligible[np.ix_(kinds, types)], shares * self.cost[types], np.inf)
        worth: Floats = prices.min(axis=1, initial=np.inf)
        return worth

    def useful(self, kinds: Indices, among: Mask, charge: Floats | None = None) -> Indices:
        charge = self.charge if charge is None else charge
        lesser = np.column_stack([-self.room, charge, self.takes.T])
        return undominated(self.eligible[kinds] & among, self.cost, lesser)

    def without_limits(self) -> "Puzzle":
        kept = undominated(self.eligible, self.cost, -self.room)
        return replace(
            self,
            eligible=self.eligible[:, kept],
            rows=self.rows[kept],
            room=self.room[kept],
            cost=self.cost[kept],
            charge=self.charge[kept],
            takes=self.takes[:0, kept],
            left=self.left[:0],
        )

    def parts(self) -> Iterator[tuple[Indices, Mask]]:
        """Sets of kinds, each with its types, that share no type and no limit."""
        links = np.concatenate([self.eligible, self.takes > 0])
        unseen = self.eligible.any(axis=1)
        while unseen.any():
            types = self.eligible[unseen.argmax()]
            while ((wider := links[links[:, types].any(axis=1)].any(axis=0)) != types).any():
                types = wider
            own = self.eligible[:, types].any(axis=1)
            unseen &= ~own
            yield np.flatnonzero(own), types

    def purchases(self, nodes: Iterable[Node]) -> Iterator[Purchase]:
        """The lots of a kind take turns, so that each workload is spread over its nodes."""
        queues = [iter(interleaved([lot] * n for lot, n in own.items())) for own in self.lots]
        for node in nodes:
            load = Counter(next(queues[k]) for k, pods in node.load.items() for _ in range(pods))
            yield Purchase(int(self.rows[node.type]), load)


def undominated(eligible: Mask, cost: Floats, lesser: Floats) -> Indices:
    """Without each column that one no dearer matches in its pods and in all of `lesser`."""
    masks = dict.fromkeys(row.tobytes() for row in eligible)
    distinct = np.frombuffer(b"".join(masks), dtype=bool).reshape(len(masks), -1)
    takes, takers = np.packbits(distinct, axis=0).T, eligible.sum(axis=0)

    def front(columns: Indices) -> Indices:
        columns = columns[np.lexsort((*lesser[columns].T, -takers[columns], cost[columns]))]
        own_lesser, own_takes, kept = lesser[columns], takes[columns], []
        while len(columns):
            kept.append(columns[0])
            better = (own_lesser < own_lesser[0]).any(axis=1)
            better |= (own_takes & ~own_takes[0]).any(axis=1)
            columns, own_lesser, own_takes = columns[better], own_lesser[better], own_takes[better]
        return np.array(kept, dtype=np.intp)

    # Neighbours are of one NodePool, and beat each other most, so blocks thin them out cheaply.
    columns = np.flatnonzero(takers)
    if len(columns) > 2 * _BLOCK:
        blocks = np.array_split(columns, len(columns) // _BLOCK)
        columns = np.concatenate([front(block) for block in blocks])
    return front(columns)


def puzzle_of(
    offerings: Offerings,
    demand: Demand,
    waiting: Amounts,
    allowance: Allowance,
    eligible: Mask,
    cost: Floats,
    charged: bool = True,
) -> Puzzle:
    """`eligible` stands in for the demand's own, and leaves at least one waiting lot a row."""
    waiting = waiting * eligible.any(axis=1)
    takes, left = limits_within_reach(offerings, demand, waiting, allowance, eligible)
    terms = terms_of(demand.crowding, waiting.tolist())
    alike: dict[tuple[object, ...], dict[int, int]] = {}
    for lot in np.flatnonzero(waiting).tolist():
        needs = demand.requests[lot].tobytes(), np.packbits(eligible[lot]).tobytes()
        alike.setdefault((*needs, terms[lot], demand.priority[lot]), {})[lot] = int(waiting[lot])
    lots = list(alike.values())
    firsts = [next(iter(own)) for own in lots]
    counts = np.array([sum(own.values()) for own in lots], dtype=np.int64)
    eligible, room = eligible[firsts], np.maximum(offerings.room, 0).astype(float)

    charge = allowance.pools.charges() * charged
    rows = undominated(eligible, cost, np.column_stack([-room, charge, takes.T]))
    return Puzzle(
        lots=lots,
        counts=counts,
        requests=demand.requests[firsts].astype(float),
        priority=demand.priority[firsts],
        caps=Caps([terms[lot] for lot in firsts]),
        eligible=eligible[:, rows],
        rows=rows,
        room=room[rows],
        cost=cost[rows],
        charge=charge[rows],
        takes=takes[:, rows],
        left=left,
    )


def limits_within_reach(
    offerings: Offerings, demand: Demand, waiting: Amounts, allowance: Allowance, eligible: Mask
) -> tuple[Floats, Floats]:
    """A generous guess, since a limit that is planned for keeps many types from being pruned.

    Should another be reached after all, the purchase is refused and its pods are packed greedily.
    """
    takes, left = allowance.limits()
    rows = eligible[waiting > 0].any(axis=0)
    room = offerings.room[rows]
    asked = waiting.astype(float) @ demand.requests
    nodes = np.where(room > 0, asked / np.maximum(room, 1), 0).max(axis=1)
    nodes = np.maximum(nodes, demand.crowding.nodes_forced(waiting).max())
    within = (takes[:, rows] * nodes).max(axis=1, initial=0) * _MARGIN > left
    return takes[within], left[within]


def pods_in(nodes: Sequence[Node], kinds: int) -> Amounts:
    counts = np.zeros(kinds, dtype=np.int64)
    for node in nodes:
        counts[list(node.load)] += list(node.load.values())
    return counts
