"""Asks the relaxation for a mix of types, in whichever way suits the size of the puzzle."""

import numpy as np

from nodesmith.provisioning.packing.basket import Basket
from nodesmith.provisioning.packing.bundles import pairs
from nodesmith.provisioning.packing.effort import Effort
from nodesmith.provisioning.packing.measures import nodes_forced
from nodesmith.provisioning.packing.relaxation import PAIRS, Mix, Relaxation
from nodesmith.scheduling.node_affinity import Indices
from nodesmith.scheduling.resources import Amounts

# Diving takes many solutions, so it is for few types. With many nodes, rounding up loses little.
_MOST_TYPES_TO_DIVE, _MOST_NODES_TO_DIVE = 64, 64
_DIVING_PAIRS = 1500
_USUAL_FILL = 0.98
_USED = 1e-6


def best_mix(basket: Basket, waiting: Amounts, effort: Effort) -> Mix | None:
    puzzle, kinds = basket.puzzle, np.flatnonzero(waiting)
    types = useful = puzzle.useful(kinds, basket.affordable(), basket.charges())
    if not len(types):
        return None
    # Where caps force the number of nodes, rounding each type up would add nodes of no use.
    forced = nodes_forced(puzzle, kinds, waiting[kinds]).max()
    diving = 4 <= forced <= _MOST_NODES_TO_DIVE and len(types) <= _MOST_TYPES_TO_DIVE
    if not diving and pairs(puzzle, kinds, puzzle.eligible[np.ix_(kinds, types)]).sum() > PAIRS:
        types = _shortlist(basket, waiting, types, effort)
    # A dive is bounded by its depth, and must not starve the work that makes use of it.
    own, size = (Effort(np.inf), _DIVING_PAIRS) if diving else (effort, PAIRS)
    relaxation = Relaxation(puzzle, waiting, types, basket.left, own, pairs=size)
    if (mix := relaxation.solve()) is None:
        return None
    if np.count_nonzero(basket.charges()[types[mix.nodes > _USED]]) > basket.free_slots():
        types = _within_slots(basket, waiting, useful, mix)
        return Relaxation(puzzle, waiting, types, basket.left, effort).solve()
    return relaxation.dive(mix) if diving and mix.nodes.sum() < 2 * forced else mix


def _shortlist(basket: Basket, waiting: Amounts, types: Indices, effort: Effort) -> Indices:
    """The types that a coarser relaxation uses, in which a size is one type in every zone."""
    puzzle = basket.puzzle
    traits = np.column_stack([puzzle.cost, puzzle.room, puzzle.takes.T])[types]
    _, firsts, size_of = np.unique(traits, axis=0, return_index=True, return_inverse=True)
    size_of = size_of.reshape(-1)
    eligible = puzzle.eligible[:, types]
    merged = np.column_stack([eligible[:, size_of == s].any(axis=1) for s in range(len(firsts))])
    mix = Relaxation(puzzle, waiting, types[firsts], basket.left, effort, merged).solve()
    return types if mix is None else types[(mix.nodes > _USED)[size_of]]


def _within_slots(basket: Basket, waiting: Amounts, types: Indices, mix: Mix) -> Indices:
    """Types that need no slot, and one for each slot.

    While some pods have no type, the cheapest to hold them all comes next; then the mix's own.
    """
    puzzle = basket.puzzle
    eligible, kept = puzzle.eligible[np.ix_(mix.kinds, types)], basket.charges()[types] == 0
    spend = np.bincount(mix.types, mix.nodes * puzzle.cost[mix.types], len(puzzle.cost))[types]
    for _ in range(min(basket.free_slots(), len(types))):
        rescued = eligible * (waiting[mix.kinds] * ~eligible[:, kept].any(axis=1))[:, None]
        shares = rescued.T @ puzzle.requests[mix.kinds] / np.maximum(puzzle.room[types], 1)
        alone = np.ceil(shares.max(axis=1) / _USUAL_FILL) * puzzle.cost[types]
        kept[np.lexsort((-spend, alone, -rescued.sum(axis=0), kept))[0]] = True
    return np.asarray(types[kept])
