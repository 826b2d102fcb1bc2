"""Some nodes while pods are moved between them. They may be overfull; caps always hold."""

from collections.abc import Sequence

import numpy as np

from nodesmith.provisioning.packing.puzzle import MANY, Node, Puzzle
from nodesmith.scheduling.node_affinity import Indices, Mask
from nodesmith.scheduling.resources import Amounts

NOTHING = -1


class Bins:
    def __init__(self, puzzle: Puzzle, nodes: Sequence[Node]) -> None:
        self.puzzle = puzzle
        self.types: Indices = np.array([node.type for node in nodes], dtype=np.intp)
        self.room = puzzle.room[self.types]
        self.used = np.zeros(self.room.shape)
        self.loads = [dict(node.load) for node in nodes]
        # By tally and node. The last row stays empty.
        self._held = np.zeros((puzzle.caps.tallies + 1, len(nodes)), dtype=np.int16)
        for index, load in enumerate(self.loads):
            self.used[index] = puzzle.used(load)
            for kind, pods in load.items():
                for tally, adds in puzzle.caps.adds[kind].items():
                    self._held[tally, index] += adds * pods

    def nodes(self) -> list[Node]:
        return [
            Node(*pair) for pair in zip(self.types.tolist(), self.loads, strict=True) if pair[1]
        ]

    def put(self, index: int, kind: int, pods: int) -> None:
        """A negative number takes pods off."""
        load = self.loads[index]
        load[kind] = load.get(kind, 0) + pods
        if not load[kind]:
            del load[kind]
        self.used[index] += self.puzzle.requests[kind] * pods
        for tally, adds in self.puzzle.caps.adds[kind].items():
            self._held[tally, index] += adds * pods

    def put_many(self, indices: Indices, kind: int, pods: Amounts) -> None:
        indices, pods = indices[pods > 0], pods[pods > 0]
        for index, number in zip(indices.tolist(), pods.tolist(), strict=True):
            self.loads[index][kind] = self.loads[index].get(kind, 0) + number
        self.used[indices] += pods[:, None] * self.puzzle.requests[kind]
        for tally, adds in self.puzzle.caps.adds[kind].items():
            self._held[tally, indices] += (adds * pods).astype(np.int16)

    def allowed(self, kind: int, indices: Indices) -> Amounts:
        """How many further pods of the kind each of these nodes may take, but for its room."""
        allowed: Amounts = self.puzzle.eligible[kind, self.types[indices]] * MANY
        for tally, adds, cap, if_present in self.puzzle.caps.guards[kind]:
            spare = cap - self._held[tally, indices].astype(np.int64)
            most = spare // adds if adds else (spare >= 0) * MANY
            if if_present >= 0:
                most = np.where(self._held[if_present, indices] > 0, most, MANY)
            allowed = np.maximum(np.minimum(most, allowed), 0)
        return allowed

    def swappable(self, index: int, own: Indices, partners: Indices, theirs: Indices) -> Mask:
        """By kind here and kind on a partner. It rules out most of what `may_swap` would."""
        eligible, caps = self.puzzle.eligible, self.puzzle.caps
        mine, others = caps.first_tally[own, None], caps.first_tally[theirs]
        going = self._held[mine, partners] <= caps.first_spare[own, None]
        coming = self._held[others, index] <= caps.first_spare[theirs]
        welcome = eligible[theirs, self.types[index]] | (theirs == NOTHING)
        capped = (going & coming) | (mine == others)
        return np.asarray(capped & eligible[own][:, self.types[partners]] & welcome)

    def may_swap(self, index: int, leaving: int, coming: int) -> bool:
        """Whether the caps allow one pod in the place of another. Either may be NOTHING."""
        if coming == NOTHING:
            return True
        gone = {} if leaving == NOTHING else self.puzzle.caps.adds[leaving]
        for tally, adds, cap, if_present in self.puzzle.caps.guards[coming]:
            binds = if_present < 0 or self._held[if_present, index] > gone.get(if_present, 0)
            if binds and self._held[tally, index] > cap + gone.get(tally, 0) - adds:
                return False
        return True
