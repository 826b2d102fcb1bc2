"""Gathers the room that is left all over a fleet on a few nodes, which can then shrink or go."""

from collections import Counter

from nodesmith.provisioning.packing.basket import Basket
from nodesmith.provisioning.packing.bins import Bins
from nodesmith.provisioning.packing.effort import Effort
from nodesmith.provisioning.packing.settling import Settler

# Once this many nodes of a type could not be emptied, the others would fare no better.
_TRIES_OF_A_TYPE = 2


def squeeze(basket: Basket, effort: Effort) -> None:
    nodes = sorted(basket.nodes, key=basket.puzzle.waste, reverse=True)
    bins = Bins(basket.puzzle, nodes)
    settler = Settler(bins, effort)
    failures: Counter[int] = Counter()
    for index, node in enumerate(nodes):
        if effort and failures[node.type] < _TRIES_OF_A_TYPE:
            failures[node.type] += not settler.drain(index)
    basket.remove(nodes)
    basket.add_right_sized(bins.nodes())
