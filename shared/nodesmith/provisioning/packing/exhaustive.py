"""The very cheapest nodes for a few kinds of pod, by dynamic programming over what is left."""

import math

import numpy as np

from nodesmith.provisioning.packing.puzzle import Node, Puzzle
from nodesmith.scheduling.node_affinity import Indices

# Of the different loads that the pods can make up: 3 and 4 pods of two kinds make 4 x 5.
_MOST_LOADS = 2500


def cheapest_of_all(puzzle: Puzzle, kinds: Indices, types: Indices) -> list[Node] | None:
    """It knows neither limits nor charges. None if there are too many loads to try."""
    shape = tuple((puzzle.counts[kinds] + 1).tolist())
    if math.prod(shape) > _MOST_LOADS or not puzzle.eligible[np.ix_(kinds, types)].any(1).all():
        return None
    counts = np.indices(shape).reshape(len(kinds), -1).T
    loads = [
        {k: n for k, n in zip(kinds.tolist(), row, strict=True) if n} for row in counts.tolist()
    ]
    holds = ~((counts > 0) @ ~puzzle.eligible[np.ix_(kinds, types)])
    for used, room in zip((counts @ puzzle.requests[kinds]).T, puzzle.room[types].T, strict=True):
        holds &= used[:, None] <= room
    holds &= np.array([bool(load) and puzzle.caps.allow(load) for load in loads])[:, None]
    costs = np.where(holds, puzzle.cost[types], np.inf)
    price = costs.min(axis=1).reshape(shape)

    # Loads are numbered so that taking one from another is taking number from number.
    numbers = np.arange(len(loads)).reshape(shape)
    best, first = np.zeros(shape), [0]
    for left in map(tuple, counts[1:].tolist()):
        parts = tuple(slice(n + 1) for n in left)
        totals = price[parts] + best[tuple(slice(n, None, -1) for n in left)]
        choice = totals.argmin()
        best[left] = totals.flat[choice]
        first.append(int(numbers[parts].flat[choice]))
    if np.isinf(best.flat[-1]):
        return None

    nodes, rest = [], len(loads) - 1
    while rest:
        nodes.append(Node(int(types[costs[first[rest]].argmin()]), dict(loads[first[rest]])))
        rest -= first[rest]
    return nodes
