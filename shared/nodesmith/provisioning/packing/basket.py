"""The nodes chosen so far for one part of a puzzle, and what they leave of limits and slots."""

from collections.abc import Iterable, Sequence

import numpy as np

from nodesmith.provisioning.allowance import ROUNDING, Floats
from nodesmith.provisioning.packing.puzzle import Node, Puzzle
from nodesmith.scheduling.node_affinity import Mask


class Basket:
    def __init__(self, puzzle: Puzzle, types: Mask, slots: int) -> None:
        """Each type that has a charge takes one of `slots`, if it is used."""
        self.puzzle, self._types, self._slots = puzzle, types, slots
        self.nodes: list[Node] = []
        self.left = puzzle.left.copy()
        self._in_use = np.zeros(len(types), dtype=np.int64)

    def add(self, nodes: Sequence[Node]) -> None:
        self.nodes += nodes
        self._count(nodes, 1)

    def remove(self, nodes: Sequence[Node]) -> None:
        gone = set(map(id, nodes))
        self.nodes = [node for node in self.nodes if id(node) not in gone]
        self._count(nodes, -1)

    def charges(self) -> Floats:
        """For a further node of each type."""
        charges: Floats = self.puzzle.charge * (self._in_use == 0)
        return charges

    def free_slots(self) -> int:
        return self._slots - self.slots_taken()

    def slots_taken(self) -> int:
        return int(np.count_nonzero(self.puzzle.charge * self._in_use))

    def cost(self) -> float:
        return float(self.puzzle.cost @ self._in_use)

    def affordable(self) -> Mask:
        has_slot = (self.charges() == 0) | (self.free_slots() > 0)
        return np.asarray(self._types & self.puzzle.affordable(self.left) & has_slot)

    def can_buy(self, types: Iterable[int]) -> bool:
        types = list(types)
        within = (self.puzzle.takes[:, types].sum(axis=1) <= self.left + ROUNDING).all()
        opened = np.count_nonzero(self.charges()[list(set(types))])
        return bool(within and opened <= max(self.free_slots(), 0))

    def cost_of(self, types: Iterable[int]) -> float:
        types = list(types)
        return float(self.puzzle.cost[types].sum() + self.charges()[sorted(set(types))].sum())

    def add_right_sized(self, nodes: Sequence[Node]) -> None:
        """Each gives way to the cheapest type that holds its pods."""
        puzzle = self.puzzle
        self._count(nodes, 1)
        for node in nodes:
            self._count([node], -1)
            holds = (puzzle.room >= puzzle.used(node.load)).all(axis=1) & self.affordable()
            holds &= puzzle.takers(node)
            holds[node.type] = True
            cheapest = np.where(holds, puzzle.cost + self.charges(), np.inf).argmin()
            self.add([Node(int(cheapest), node.load)])

    def _count(self, nodes: Sequence[Node], sign: int) -> None:
        for node in nodes:
            self._in_use[node.type] += sign
            self.left -= self.puzzle.takes[:, node.type] * sign
