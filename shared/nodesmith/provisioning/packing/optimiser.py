"""Relax, round, squeeze and repair: for each part of a puzzle, within a fixed amount of work."""

import numpy as np

from nodesmith.provisioning.packing.basket import Basket
from nodesmith.provisioning.packing.effort import Effort
from nodesmith.provisioning.packing.mixing import best_mix
from nodesmith.provisioning.packing.patterns import FEW_PODS, Patterns
from nodesmith.provisioning.packing.puzzle import Node, Puzzle, pods_in
from nodesmith.provisioning.packing.repair import Repair
from nodesmith.provisioning.packing.rounding import rounded
from nodesmith.provisioning.packing.squeezing import squeeze
from nodesmith.scheduling.resources import Amounts

# Pattern generation has steps of its own, up to a limit.
_PATTERN_STEPS_PER_POD, _MOST_PATTERN_STEPS = 30, 120_000
_LEAST_NODES_FOR_PATTERNS = 24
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
        waiting = np.zeros_like(puzzle.counts)
        waiting[kinds] = puzzle.counts[kinds]
        _solve(basket, waiting, effort.part(sizes[number] / sum(sizes[number:])))
        nodes += basket.nodes
        slots -= basket.slots_taken()
    return sorted(nodes, key=lambda node: -puzzle.cost[node.type])


def _solve(basket: Basket, waiting: Amounts, effort: Effort) -> None:
    goal = 0.0
    for number in range(_MOST_ROUNDS):
        if not waiting.any() or (mix := best_mix(basket, waiting, effort)) is None:
            break
        if not (nodes := rounded(basket, mix, waiting, effort.part(0.7))):
            break
        goal = goal or mix.cost * _CLOSE_ENOUGH
        if number == 0 and (steps := _pattern_steps(basket.puzzle, nodes, mix.dealt(waiting))):
            Patterns(basket, waiting, nodes).buy(Effort(steps))
            continue
        basket.add_right_sized(nodes)
        waiting -= pods_in(nodes, len(waiting))
    if len(basket.nodes) > 1 and basket.cost() > goal:
        squeeze(basket, effort.part(0.5))
    if basket.nodes:
        Repair(basket, effort).run(goal)


def _pattern_steps(puzzle: Puzzle, nodes: list[Node], meant: Amounts) -> int:
    """0, unless many nodes hold few pods, and fewer than the relaxation meant them to."""
    small = sum(sum(node.load.values()) <= FEW_PODS for node in nodes)
    if small < max(_LEAST_NODES_FOR_PATTERNS, len(nodes) / 2):
        return 0
    kinds = np.flatnonzero(meant)
    worth = puzzle.worth(kinds, np.arange(len(puzzle.cost)))
    missed = np.maximum(meant - pods_in(nodes, len(meant)), 0)
    if missed[kinds] @ worth <= _MISLED * (meant[kinds] @ worth):
        return 0
    return min(int(meant.sum()) * _PATTERN_STEPS_PER_POD, _MOST_PATTERN_STEPS)
