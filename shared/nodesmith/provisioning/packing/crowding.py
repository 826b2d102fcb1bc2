"""The rules between pods on one node, as the packer sees them: caps on counts."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from nodesmith.provisioning.allowance import Floats
from nodesmith.provisioning.lots import Lot
from nodesmith.provisioning.problem import Problem
from nodesmith.scheduling.census import Tally
from nodesmith.scheduling.resources import Amounts


class Crowding:
    """A lot's caps bind on every node that it is on. Lots are named by their position."""

    def __init__(self, problem: Problem, lots: Sequence[Lot], wishful: bool) -> None:
        self.counts: list[Counter[Tally]] = []
        self.caps: list[dict[Tally, int]] = []
        for lot in lots:
            counts: Counter[Tally] = Counter()
            for index, pods in lot.load.items():
                counts.update({t: pods for t in problem.groups[index].marks if t.view.per_node})
            daemons = Counter(t for daemon in lot.daemons for t in problem.daemons[daemon][0])
            caps: dict[Tally, int] = {}
            for group in (problem.groups[index] for index in lot.load):
                for check in group.checks if wishful else group.hard:
                    if check.per_node and (cap := check.cap(group.marks)) is not None:
                        tally = check.tallies[0]
                        # A soft cap may be past already.
                        cap = max(cap - daemons[tally], counts[tally])
                        caps[tally] = min(cap, caps.get(tally, cap))
            self.counts.append(counts)
            self.caps.append(caps)

        # One entry for each cap that its own lot counts towards.
        filled = [(i, t) for i, caps in enumerate(self.caps) for t in caps if self.counts[i][t]]
        numbers = {tally: n for n, tally in enumerate(dict.fromkeys(t for _, t in filled))}
        self._lot_of = np.array([lot for lot, _ in filled], dtype=np.intp)
        self._tally_of = np.array([numbers[tally] for _, tally in filled], dtype=np.intp)
        self._share = np.array([self.counts[lot][t] / self.caps[lot][t] for lot, t in filled])

    def allows(self, load: Mapping[int, int]) -> bool:
        held: Counter[Tally] = Counter()
        for lot, copies in load.items():
            held.update({tally: n * copies for tally, n in self.counts[lot].items()})
        return all(held[tally] <= cap for lot in load for tally, cap in self.caps[lot].items())

    def lift(self) -> None:
        self.caps, self._share = [{} for _ in self.caps], self._share * 0

    def nodes_forced(self, waiting: Amounts) -> Floats:
        """For each lot, the most nodes that one of its caps takes for all the lots under it."""
        nodes = np.bincount(self._tally_of, self._share * waiting[self._lot_of])
        forced = np.zeros(len(waiting))
        np.maximum.at(forced, self._lot_of, nodes[self._tally_of])
        return forced


class Fill:
    """The counts on several candidate nodes that are being filled side by side."""

    def __init__(self, crowding: Crowding) -> None:
        self._crowding = crowding
        self._held: dict[Tally, Amounts] = {}
        self._cap: dict[Tally, Amounts] = {}

    def limit(self, lot: int, copies: Amounts) -> Amounts:
        counts, caps = self._crowding.counts[lot], self._crowding.caps[lot]
        for tally, cap in caps.items():
            spare = cap - self._held.get(tally, 0)
            count = counts.get(tally)
            copies = np.minimum(copies, spare // count) if count else copies * (spare >= 0)
        for tally, count in counts.items():
            if tally in self._cap:
                copies = np.minimum(copies, (self._cap[tally] - self._held.get(tally, 0)) // count)
        return np.maximum(copies, 0) if caps else copies

    def add(self, lot: int, copies: Amounts) -> None:
        for tally, count in self._crowding.counts[lot].items():
            self._held[tally] = self._held.get(tally, 0) + copies * count
        for tally, cap in self._crowding.caps[lot].items():
            own = np.where(copies > 0, cap, np.iinfo(np.int32).max)
            self._cap[tally] = np.minimum(own, self._cap.get(tally, own))
