"""Decides where each waiting pod goes: on a node that is there, or in a lot for the packer."""

import math
from collections import Counter
from collections.abc import Container, Hashable
from enum import Enum, auto

import numpy as np

from nodesmith.provisioning.fleet import Fleet
from nodesmith.provisioning.groups import counted_ones_first
from nodesmith.provisioning.lots import Lot, Lots, Parcel
from nodesmith.provisioning.placer import Placer, wished_nodes
from nodesmith.scheduling.census import Launchable, Tally, View
from nodesmith.scheduling.topology_spread import Balance

# Groups held up by a spread are tried again after each pod that it counts, but only this many.
_MOST_STALLED = 8


class Stance(Enum):
    """What a spread takes for its domains, and what may be launched."""

    # Every domain that the pod could be launched in counts, and so does a further, empty node.
    LAUNCHABLE = auto()
    # The same domains, with the nodes that there are.
    LAUNCHABLE_WITHOUT_LAUNCHING = auto()
    # Only domains that have a node count: for pods that cannot get into the others after all.
    PRESENT = auto()
    # The same for one new node, where the packer would buy the wrong part of too many.
    ONE_NODE = auto()
    # Exactly the scheduler's view of the nodes that there are.
    WITHOUT_LAUNCHING = auto()


class Sketch:
    def __init__(
        self, fleet: Fleet, stance: Stance, wishful: bool, tried: Container[tuple[int, int]] = ()
    ) -> None:
        """`tried` has the groups and cells, by position, that are not to get a node."""
        self._fleet, self._stance, self._wishful, self._tried = fleet, stance, wishful, tried
        self._launches = stance in (Stance.LAUNCHABLE, Stance.PRESENT, Stance.ONE_NODE)
        self._lots = Lots(fleet, wishful)
        self._opened: set[tuple[str, Hashable]] = set()
        self.parcels: list[Parcel] = []
        # Pods that no rule between pods concerns, which need no parcel each.
        self.loose: Counter[Lot] = Counter()
        self.first_launch: tuple[int, int] | None = None

    def draw(self) -> None:
        fleet, groups = self._fleet, self._fleet.problem.groups
        order, before = self._order(), -1
        while order and len(fleet.seats) > before:
            before = len(fleet.seats)
            stalled: dict[Tally, list[Placer]] = {}
            for index in order:
                if groups[index].views:
                    self._place_one_by_one(index, stalled)
                else:
                    self._place_together(index)
            order = [index for index in order if fleet.waiting[index] and groups[index].checks]

    def _order(self) -> list[int]:
        """By priority, then those with the fewest nodes or cells to go to, then the largest."""
        fleet, problem = self._fleet, self._fleet.problem
        largest = np.concatenate([problem.existing.room, problem.offerings.room]).max(0, initial=1)
        share = (problem.requests / largest).max(axis=1)

        def urgency(index: int) -> tuple[float, ...]:
            group = problem.groups[index]
            shared = (view for view in group.views if not view.per_node)
            domains = (self._lots.domains(view, problem.fitting(index)) for view in shared)
            fewest = min(map(len, domains), default=math.inf)
            return -group.needs.priority, fleet.accepting(index).sum(), fewest, -share[index]

        waiting = (
            i for i, g in enumerate(problem.groups) if fleet.waiting[i] and not g.needs.blocked
        )
        return counted_ones_first(problem.groups, sorted(waiting, key=urgency))

    def _place_together(self, index: int) -> None:
        fleet = self._fleet
        rows = np.flatnonzero(fleet.with_room_for(index))
        for row in rows[np.argsort(~wished_nodes(fleet, index)[rows], kind="stable")].tolist():
            if pods := fleet.room_for(index, fleet.hosts[row], fleet.waiting[index]):
                fleet.seat(index, fleet.hosts[row], pods)
            if not fleet.waiting[index]:
                return
        for lot in self._open_lots(index):
            self.loose[lot] = 1 if self._stance is Stance.ONE_NODE else fleet.waiting[index]
            self._note_launch(index, lot)

    def _place_one_by_one(self, index: int, stalled: dict[Tally, list[Placer]]) -> None:
        group = self._fleet.problem.groups[index]
        placer = Placer(
            self._fleet, index, self._launchable(index), self._wishful, self._open_lots(index)
        )
        rivals = list(dict.fromkeys(other for t in group.marks for other in stalled.get(t, ())))
        while self._place_one(placer):
            while [rival for rival in rivals if self._place_one(rival)]:
                pass
        for check in group.hard if self._fleet.waiting[index] else ():
            if isinstance(check, Balance):
                held_up = stalled.setdefault(check.tallies[0], [])
                held_up[:] = [*held_up, placer][-_MOST_STALLED:]

    def _place_one(self, placer: Placer) -> bool:
        if not self._fleet.waiting[placer.index]:
            return False
        if host := placer.present_host():
            self._fleet.seat(placer.index, host)
            return True
        if not self._launches:
            return False
        lot = placer.new_lot(self._opened)
        if placer.wants_company(lot) and self._join(placer):
            return True
        if lot is None:
            return False
        self.parcels.append(parcel := Parcel(lot.site))
        placer.enter(parcel, lot)
        self._opened.update(placer.domains_of(lot))
        self._note_launch(placer.index, lot)
        return True

    def _join(self, placer: Placer) -> bool:
        for parcel in placer.partners():
            for own in placer.lots:
                both = parcel.lot and self._lots.joined(parcel.lot, own)
                if both and placer.may_join(parcel, both):
                    placer.enter(parcel, both)
                    return True
        return False

    def _open_lots(self, index: int) -> list[Lot]:
        lots = self._lots.of(index) if self._launches else []
        return [lot for cell, lot in enumerate(lots) if (index, cell) not in self._tried]

    def _note_launch(self, index: int, lot: Lot) -> None:
        self.first_launch = self.first_launch or (index, self._lots.of(index).index(lot))
        self._launches = self._stance is not Stance.ONE_NODE

    def _launchable(self, index: int) -> Launchable:
        stance = self._stance
        launchable: dict[View, set[Hashable]] = {}
        for view in self._fleet.problem.groups[index].views:
            if view.per_node:
                if stance not in (Stance.LAUNCHABLE_WITHOUT_LAUNCHING, Stance.WITHOUT_LAUNCHING):
                    launchable[view] = {"a further node"}
            elif stance in (Stance.LAUNCHABLE, Stance.LAUNCHABLE_WITHOUT_LAUNCHING):
                launchable[view] = self._lots.domains(view, self._lots.launchable(index))
        return launchable
