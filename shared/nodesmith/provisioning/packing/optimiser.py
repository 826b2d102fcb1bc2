"""Relax, round, squeeze and repair: for each part of a puzzle, within a fixed amount of work."""

import numpy as np

from nodesmith.provisioning.packing.basket import Basket
from nodesmith.provisioning.packing.effort import Effort
from nodesmith.provisioning.packing.exhaustive import cheapest_of_all
from nodesmith.provisioning.packing.mixing import best_mix
from nodesmith.provisioning.packing.patterns import FEW_PODS, Patterns
from nodesmith.provisioning.packing.puzzle import Node, Puzzle, pods_in
from nodesmith.provisioning.packing.repair import Repair
from nodesmith.provisioning.packing.rounding import rounded
from nodesmith.provisioning.packing.squeezing import squeeze
from nodesmith.scheduling.resources import Amounts

# Pattern generation has steps of its own, up to a limit.
_PATTERN_STEPS_PER_POD, _MOST_PATTERN_STEPS = 30, 80_000
_LEAST_NODES_FOR_PATTERNS = 10
_FEW_NODES = 24
_MOST_ROUNDS = 16
# A cost this near the relaxation's is not worth more work.
_CLOSE_ENOUGH = 1.002
# If this share of the pods did not fit where the relaxation meant them to, it has misled.
_MISLED = 0.005


def optimise(puzzle: Puzzle, slots: int, effort: Effort) -> list[Node]:
    """Valid nodes for as many of the pods as it can."""
    # The small ones first, since what they leave of their work goes to the others.
    parts = sorted(puzzle.parts(), key=lambda part: puzzle.counts[part[0]].sum())
    sizes = [float(np.sqrt(puzzle.counts[kinds].sum())) for kinds, _ in parts]
    nodes: list[Node] = []
    for number, (kinds, types) in enumerate(parts):
        later = sum(bool(puzzle.charge[its_types].all()) for _, its_types in parts[number + 1 :])
        basket = Basket(puzzle, types, max(slots - later, min(slots, 1)))
        waiting = puzzle.counts_of(kinds)
        _solve(basket, waiting, effort.part(sizes[number] / sum(sizes[number:])))
        nodes += basket.nodes
        slots -= basket.slots_taken()
    return sorted(nodes, key=lambda node: -puzzle.cost[node.type])


def _solve(basket: Basket, waiting: Amounts, effort: Effort) -> None:
    puzzle = basket.puzzle
    exact = cheapest_of_all(puzzle, np.flatnonzero(waiting), np.flatnonzero(basket.affordable()))
    if exact and basket.can_buy(node.type for node in exact):
        charged = basket.charges()[[node.type for node in exact]].any()
        basket.add(exact)
        if charged:
            _save_pools(basket, waiting, effort)
        return
    goal = _relax_and_round(basket, waiting, effort.ring_fenced(0.7)) * _CLOSE_ENOUGH
    if len(basket.nodes) > 1 and basket.cost() > goal:
        # In a small fleet, each repair has every node's room to draw on anyway.
        squeeze(basket, effort.part(0.5 if len(basket.nodes) > _FEW_NODES else 0.2))
    if basket.nodes:
        Repair(basket, effort).run(goal)


def _save_pools(basket: Basket, waiting: Amounts, effort: Effort) -> None:
    """The cheapest nodes may need more new pools than they save."""
    kinds, best = np.flatnonzero(waiting), list(basket.nodes)
    basket.remove(best)
    has_pool = basket.affordable() & (basket.charges() == 0)
    for opened in ([], *([type_] for type_ in sorted({node.type for node in best}))):
        nodes = cheapest_of_all(
            basket.puzzle,
            kinds,
            np.union1d(np.flatnonzero(has_pool), np.array(opened, dtype=np.intp)),
        )
        types = [node.type for node in nodes or ()]
        if (
            nodes
            and basket.can_buy(types)
            and basket.cost_of(types) < basket.cost_of(n.type for n in best)
        ):
            best = nodes
    basket.add(best)
    Repair(basket, effort.part(0.25)).run(goal=np.inf)


def _relax_and_round(basket: Basket, waiting: Amounts, effort: Effort) -> float:
    """Returns the cost of the first relaxation."""
    if (mix := best_mix(basket, waiting, effort)) is None:
        return 0
    everyone, nodes = waiting.copy(), rounded(basket, mix, waiting, effort)
    steps = _pattern_steps(basket.puzzle, nodes, mix.dealt(waiting))
    _buy_and_finish(basket, waiting, nodes, effort.part(0.3 if steps else 1))
    if steps:
        pooled = list(basket.nodes), (waiting.sum(), basket.cost())
        basket.remove(pooled[0])
        Patterns(basket, everyone, pooled[0]).buy(Effort(steps))
        _buy_and_finish(basket, everyone, None, effort)
        if pooled[1] < (everyone.sum(), basket.cost()):
            basket.remove(list(basket.nodes))
            basket.add(pooled[0])
    return mix.cost


def _buy_and_finish(
    basket: Basket, waiting: Amounts, nodes: list[Node] | None, effort: Effort
) -> None:
    """Further rounds follow, until no pod is left or none can be added."""
    for _ in range(_MOST_ROUNDS):
        if nodes is None and waiting.any() and (mix := best_mix(basket, waiting, effort)):
            nodes = rounded(basket, mix, waiting, effort)
        if not nodes:
            return
        basket.add_right_sized(nodes)
        waiting -= pods_in(nodes, len(waiting))
        nodes = None


def _pattern_steps(puzzle: Puzzle, nodes: list[Node], meant: Amounts) -> int:
    """0, unless many nodes hold few pods, and fewer than the relaxation meant them to."""
    small = sum(sum(node.load.values()) <= FEW_PODS for node in nodes)
    # A few nodes under caps have had a dive, which does better.
    capped = (puzzle.caps.first_tally[np.flatnonzero(meant)] >= 0).any()
    if small < max(_FEW_NODES if capped else _LEAST_NODES_FOR_PATTERNS, len(nodes) / 2):
        return 0
    kinds = np.flatnonzero(meant)
    worth = puzzle.worth(kinds, np.arange(len(puzzle.cost)))
    missed = np.maximum(meant - pods_in(nodes, len(meant)), 0)
    if missed[kinds] @ worth <= _MISLED * (meant[kinds] @ worth):
        return 0
    return min(int(meant.sum()) * _PATTERN_STEPS_PER_POD, _MOST_PATTERN_STEPS)
