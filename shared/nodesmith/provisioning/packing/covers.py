"""Finds cheap sets of a few types that together supply enough of everything."""

from collections.abc import Sequence

import numpy as np

from nodesmith.provisioning.allowance import Floats
from nodesmith.provisioning.packing.effort import Effort
from nodesmith.provisioning.packing.measures import tallies
from nodesmith.provisioning.packing.puzzle import Node, Puzzle, pods_in
from nodesmith.scheduling.node_affinity import Indices

_BEAM = 160
_MOST_NEEDS = 12
_MOST_FOUND = 400
_ENOUGH = 1e-9


def supplies(
    puzzle: Puzzle, victims: Sequence[Node], helpers: Sequence[Node], types: Indices
) -> Floats:
    """What a node of each type gives towards each need that the helpers alone cannot meet."""
    counts = pods_in([*victims, *helpers], len(puzzle.counts))
    kinds = np.flatnonzero(counts)
    counts = counts[kinds]
    every = np.concatenate([types, np.array([node.type for node in helpers], dtype=np.intp)])
    eligible = puzzle.eligible[np.ix_(kinds, every)]
    offers, needs = [puzzle.fitting(kinds, every).T], [counts.astype(float)]
    # The pods that are confined to some types need enough room on those.
    masks = {row.tobytes(): row for row in (eligible.any(axis=0), *eligible)}
    for mask in list(masks.values())[:_MOST_NEEDS]:
        confined = ~eligible[:, ~mask].any(axis=1)
        offers.append(puzzle.room[every] * mask[:, None])
        needs.append((counts * confined) @ puzzle.requests[kinds])
    for members, shares in tallies(puzzle, kinds, counts)[:_MOST_NEEDS]:
        offers.append(eligible[members].any(axis=0)[:, None].astype(float))
        needs.append(np.ceil([counts[members] @ shares - _ENOUGH]))
    supply = np.hstack(offers)
    short = np.concatenate(needs) - supply[len(types) :].sum(axis=0)
    portions: Floats = supply[: len(types), short > 0] / short[short > 0]
    return portions


def covers(
    supply: Floats, cost: Floats, charge: Floats, below: float, most_nodes: int, effort: Effort
) -> list[tuple[float, Indices]]:
    """By rising cost. `supply` is by type, in shares of each need. Types come by rising cost."""
    if not supply.shape[1]:
        return [(0.0, np.zeros(0, dtype=np.intp))]
    everything, supply = supply, np.minimum(supply, 1)
    if not supply.any(axis=0).all():
        return []
    supply = supply[:, _hardest(supply, cost)]
    prices = _unit_prices(supply, cost)
    best_supply = np.maximum.accumulate(supply, axis=0)

    found: list[tuple[float, Indices]] = []
    chosen, spent = np.zeros((1, 0), dtype=np.intp), np.zeros(1)
    short = np.ones((1, supply.shape[1]))
    for nodes in range(1, most_nodes + 1):
        # Each set is built once, from its dearest type down.
        last = chosen[:, -1] if nodes > 1 else np.array([len(cost)])
        types = np.arange(len(cost))
        totals = spent[:, None] + cost + charge * (types != last[:, None])
        parent, added = np.nonzero((types <= last[:, None]) & (totals < below))
        chosen, spent = np.column_stack([chosen[parent], added]), totals[parent, added]
        short = np.maximum(short[parent] - supply[added], 0)
        effort.spend(30, 6 * short.size)

        done = short.max(axis=1, initial=0) < _ENOUGH
        complete = np.flatnonzero(done)
        complete = complete[np.argsort(spent[complete], kind="stable")[:_MOST_FOUND]]
        enough = (everything[chosen[complete]].sum(axis=1) > 1 - _ENOUGH).all(axis=1)
        found += [(float(spent[each]), chosen[each]) for each in complete[enough]]

        outlook = spent + (short @ prices).max(axis=1, initial=0)
        reachable = (short <= best_supply[added] * (most_nodes - nodes) + _ENOUGH).all(axis=1)
        going = np.flatnonzero((outlook < below) & reachable)
        going = going[np.argsort(outlook[going], kind="stable")[:_BEAM]]
        chosen, spent, short = chosen[going], spent[going], short[going]
        if not len(going):
            break
    return sorted(found, key=lambda pair: pair[0])


def _hardest(supply: Floats, cost: Floats) -> list[int]:
    """The dearest needs, without those that are met whenever another is."""
    order = np.argsort((supply / cost[:, None]).max(axis=0), kind="stable")
    kept: list[int] = []
    while len(order) and len(kept) < _MOST_NEEDS:
        kept.append(int(order[0]))
        order = order[(supply[:, order] < supply[:, order[:1]]).any(axis=0)]
    return kept


def _unit_prices(supply: Floats, cost: Floats) -> Floats:
    """Columns of prices for the needs, at which no type supplies more than it costs."""
    needs = supply.shape[1]
    single = np.eye(needs)
    pairs = [
        single[a] * share + single[b] * (1 - share)
        for a in range(min(needs, 3))
        for b in range(a)
        for share in (0.1, 0.25, 0.5, 0.75, 0.9)
    ]
    weights = np.column_stack([*single, *pairs])
    prices: Floats = weights / (supply @ weights / cost[:, None]).max(axis=0)
    return prices
