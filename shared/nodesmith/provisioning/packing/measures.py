"""Ways to measure a pod against a node, such that the pods on any node sum to at most one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nodesmith.provisioning.allowance import Floats
from nodesmith.provisioning.packing.puzzle import Puzzle
from nodesmith.scheduling.node_affinity import Indices
from nodesmith.scheduling.resources import Amounts

_MOST_TALLIES = 96
# The share of some resource from which a kind gets a measure of its own.
_COMMON = 0.15
# Pods of over a half, a third and a quarter of a node leave gaps that are worth counting.
_PIECES = (1, 2, 3)


class Measure(NamedTuple):
    # Positions among the kinds asked about. Other kinds measure nothing.
    members: Indices
    # For one pod of each member, by type.
    shares: Floats


def measures(puzzle: Puzzle, kinds: Indices, counts: Amounts, types: Indices) -> list[Measure]:
    """The first are the resources, in the order of their columns."""
    requests, room = puzzle.requests[kinds], np.maximum(puzzle.room[types], 1)
    everyone = np.arange(len(kinds))
    columns = list(zip(requests.T, room.T, strict=True))
    anyway = nodes_anyway(puzzle, kinds, counts)
    caps = [(own, s) for own, s in tallies(puzzle, kinds, counts) if counts[own] @ s > anyway]
    return [
        *(Measure(everyone, asked[:, None] / offered) for asked, offered in columns),
        *(measure for asked, offered in columns for measure in _rounded(asked, offered)),
        *_whole_pods(puzzle, kinds, counts, types),
        *(
            Measure(members, np.repeat(shares[:, None], len(types), axis=1))
            for members, shares in caps[:_MOST_TALLIES]
        ),
    ]


def tallies(puzzle: Puzzle, kinds: Indices, counts: Amounts) -> list[tuple[Indices, Floats]]:
    """The members of each and their shares, by the number of nodes that it forces, most first."""
    position = {kind: index for index, kind in enumerate(kinds.tolist())}
    found = []
    for tally in dict.fromkeys(tally for kind in position for tally in puzzle.caps.adds[kind]):
        own = {
            position[k]: s for k, s in puzzle.caps.shares.get(tally, {}).items() if k in position
        }
        if own:
            found.append((np.array(list(own), dtype=np.intp), np.array(list(own.values()))))
    return sorted(found, key=lambda pair: -float(counts[pair[0]] @ pair[1]))


def nodes_forced(puzzle: Puzzle, kinds: Indices, counts: Amounts) -> Floats:
    """For each kind, the most nodes that one of its caps takes for all the pods under it."""
    forced = np.zeros(len(kinds))
    for members, shares in tallies(puzzle, kinds, counts):
        forced[members] = np.maximum(forced[members], counts[members] @ shares)
    return forced


def nodes_anyway(puzzle: Puzzle, kinds: Indices, counts: Amounts) -> float:
    """The fewest that have room for the pods. A cap that forces no more hardly sways the mix."""
    largest = np.maximum(puzzle.room.max(axis=0), 1)
    return float((counts @ puzzle.requests[kinds] / largest).max(initial=1))


def _rounded(asked: Floats, offered: Floats) -> Iterator[Measure]:
    """Fekete and Schepers' dual feasible functions: a pod of over half a node counts as a node."""
    for pieces in _PIECES:
        if len(members := np.flatnonzero(asked * (pieces + 1) > offered.min())):
            shares = np.floor((asked[members, None] * (pieces + 1) - 1) / offered) / pieces
            yield Measure(members, shares)


def _whole_pods(
    puzzle: Puzzle, kinds: Indices, counts: Amounts, types: Indices
) -> Iterator[Measure]:
    """A node with room for five and a half pods of a kind takes five."""
    asked = puzzle.requests[kinds] * counts[:, None]
    bulk = (asked / np.maximum(asked.sum(axis=0), 1)).max(axis=1)
    commonest = np.flatnonzero(bulk >= _COMMON)
    for member, fitting in zip(commonest, puzzle.fitting(kinds[commonest], types), strict=True):
        yield Measure(np.array([member]), 1 / np.maximum(fitting, 1)[None, :])
