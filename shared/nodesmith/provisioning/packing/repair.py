"""Replaces a few nodes at a time by cheaper ones, with help from the room left on their peers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nodesmith.provisioning.allowance import Floats
from nodesmith.provisioning.packing.basket import Basket
from nodesmith.provisioning.packing.bins import Bins
from nodesmith.provisioning.packing.covers import covers, supplies
from nodesmith.provisioning.packing.dealing import Dealer
from nodesmith.provisioning.packing.effort import Effort
from nodesmith.provisioning.packing.puzzle import Node, pods_in
from nodesmith.provisioning.packing.settling import Settler
from nodesmith.scheduling.node_affinity import Mask

# A fleet of up to this many nodes is also replaced as a whole, with further tries.
_SMALL_FLEET = 6
_TRIES, _FURTHER_TRIES = 3, 24
_STEP_BACK = 0.4
_SHARE_OF_ONE_NEIGHBOURHOOD = 0.5
_HELPERS = 12
_CAUTIOUS_FAILURES = 8
# A saving below this share of the helpers' cost is not worth the work of involving them.
_LEAST_SHARE_SAVED = 0.001
_LEAST_SAVING = 1e-11


class _Facts(NamedTuple):
    # Kept, so that its id is not given to another.
    node: Node
    waste: float
    takers: Mask
    spare: Floats


class Repair:
    def __init__(self, basket: Basket, effort: Effort) -> None:
        self._basket, self._puzzle, self._effort = basket, basket.puzzle, effort
        self._known: dict[int, _Facts] = {}

    def run(self, goal: float) -> None:
        """At first the new nodes must have room for all that they take over; later, boldly, not."""
        for bold in (False, True):
            tried: set[tuple[object, ...]] = set()
            while self._effort and self._is_worth_going_on(goal) and self._improve(bold, tried):
                pass

    def _is_worth_going_on(self, goal: float) -> bool:
        return len(self._basket.nodes) <= _SMALL_FLEET or self._basket.cost() > goal

    def _improve(self, bold: bool, tried: set[tuple[object, ...]]) -> bool:
        failures = 0
        for victims, helpers in self._neighbourhoods():
            if not self._effort or (failures > _CAUTIOUS_FAILURES and not bold):
                break
            if (key := tuple(sorted(node.key for node in victims))) not in tried:
                tried.add(key)
                if self._replace(victims, helpers, bold):
                    return True
                failures += 1
        return False

    def _facts(self, node: Node) -> _Facts:
        if id(node) not in self._known:
            puzzle = self._puzzle
            self._effort.spend(15)
            spare = (puzzle.room[node.type] - puzzle.used(node.load))[:2]
            self._known[id(node)] = _Facts(node, puzzle.waste(node), puzzle.takers(node), spare)
        return self._known[id(node)]

    def _neighbourhoods(self) -> Iterator[tuple[list[Node], list[Node]]]:
        """Nodes to replace and their helpers, around those that waste the most."""
        facts = sorted(map(self._facts, self._basket.nodes), key=lambda each: -each.waste)
        nodes, _, *columns = zip(*facts, strict=True)
        takers, spare = map(np.array, columns)
        self._effort.spend(len(nodes) // 2)
        if len(nodes) <= _SMALL_FLEET:
            yield list(nodes), []
        for first in range(len(nodes)):
            peers = np.flatnonzero(takers[:, takers[first]].any(axis=1))
            peers = peers[peers != first]
            roomy = (spare[peers] / np.maximum(spare[peers].sum(axis=0), 1)).sum(axis=1)
            by_room = peers[np.argsort(-roomy, kind="stable")[: 2 * _HELPERS]].tolist()
            far = peers[len(peers) // 2 :][:1], peers[-1:]
            for company in (peers[:3], peers[:0], peers[peers > first][:2], np.concatenate(far)):
                self._effort.spend(10, takers.size)
                chosen = sorted({first, *company.tolist()})
                helpers = [nodes[i] for i in by_room if i not in chosen][:_HELPERS]
                yield [nodes[i] for i in chosen], helpers

    def _replace(self, victims: Sequence[Node], helpers: Sequence[Node], bold: bool) -> bool:
        basket = self._basket
        basket.remove(victims)
        effort = self._effort.part(_SHARE_OF_ONE_NEIGHBOURHOOD)
        for types in self._candidates(victims, helpers, bold, effort):
            if nodes := self._refilled(types, victims, helpers, effort):
                basket.remove(helpers)
                basket.add_right_sized(nodes)
                return True
        basket.add(victims)
        return False

    def _candidates(
        self, victims: Sequence[Node], helpers: Sequence[Node], bold: bool, effort: Effort
    ) -> Iterator[list[int]]:
        """Sets of types that might do and cost less, the cheapest first."""
        basket, puzzle = self._basket, self._puzzle
        below = basket.cost_of(node.type for node in victims) - _LEAST_SAVING
        if len(victims) + len(helpers) > _SMALL_FLEET:
            below -= _LEAST_SHARE_SAVED * puzzle.cost[[node.type for node in helpers]].sum()
        charges, moving = basket.charges(), np.flatnonzero(pods_in(victims, len(puzzle.counts)))
        types = puzzle.useful(moving, basket.affordable() & (puzzle.cost < below), charges)
        effort.spend(200 + 8 * len(types), len(moving) * len(puzzle.cost))
        supply = supplies(puzzle, victims, helpers if bold else [], types)
        most_nodes = max(len(victims) + 2, 4)
        found = covers(supply, puzzle.cost[types], charges[types], below, most_nodes, effort)
        tries, least, passed_over = 0, 0.0, []
        for cost, chosen in found:
            if cost < least or tries == _TRIES:
                passed_over.append(types[chosen].tolist())
            elif effort and basket.can_buy(types[chosen].tolist()):
                yield types[chosen].tolist()
                # After a failure, the next should have a good deal more room.
                tries, least = tries + 1, cost + (below - cost) * _STEP_BACK
        for chosen_types in () if helpers else passed_over[:_FURTHER_TRIES]:
            if effort and basket.can_buy(chosen_types):
                yield chosen_types

    def _refilled(
        self, types: list[int], victims: Sequence[Node], helpers: Sequence[Node], effort: Effort
    ) -> list[Node] | None:
        puzzle = self._puzzle
        bins = Bins(puzzle, [*(Node(type_, {}) for type_ in types), *helpers])
        effort.spend(20 + sum(len(node.load) for node in helpers) // 2)
        counts = pods_in(victims, len(puzzle.counts))
        kinds = np.flatnonzero(counts)
        dealt = Dealer(bins, bins.room, effort).deal(kinds, counts[kinds], overfill=True)
        return bins.nodes() if dealt and Settler(bins, effort.part(0.5)).settle() else None
