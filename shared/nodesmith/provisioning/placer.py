"""Finds a place for one pod after another of a group that is bound up with other pods."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice

import numpy as np

from nodesmith.model.labels import HOSTNAME, NO_ZONE, ZONE
from nodesmith.provisioning.fleet import Fleet
from nodesmith.provisioning.lots import Lot, Parcel
from nodesmith.provisioning.problem import Problem
from nodesmith.scheduling.census import Check, Host, Launchable, Tally
from nodesmith.scheduling.node_affinity import Mask
from nodesmith.scheduling.pod_affinity import Attraction
from nodesmith.scheduling.taints import SOFT
from nodesmith.scheduling.topology_spread import Balance


def wished_nodes(fleet: Fleet, group: int) -> Mask:
    needs = fleet.problem.groups[group].needs
    preferred = fleet.table.labels.matching(needs.preferred_terms[:1] or [()])
    return fleet.table.tolerated(needs, SOFT) & preferred


@contextmanager
def trying(problem: Problem, parcel: Parcel, lot: Lot) -> Iterator[Parcel]:
    """The parcel as it would be with the offerings and the DaemonSets of `lot`."""
    site, added = parcel.site, _further_daemons(parcel, lot)
    parcel.site = lot.site
    for daemon in added:
        problem.census.count(problem.daemons[daemon][0], parcel)
    try:
        yield parcel
    finally:
        for daemon in added:
            problem.census.count(problem.daemons[daemon][0], parcel, -1)
        parcel.site = site


def _further_daemons(parcel: Parcel, lot: Lot) -> list[int]:
    return [d for d in lot.daemons if not (parcel.lot and d in parcel.lot.daemons)]


class Placer:
    def __init__(
        self, fleet: Fleet, index: int, launchable: Launchable, wishful: bool, lots: Sequence[Lot]
    ) -> None:
        """`lots` are the cells that a new node may be in."""
        self.index, self.lots = index, lots
        self._fleet, self._problem, self._launchable = fleet, fleet.problem, launchable
        self._group = group = fleet.problem.groups[index]
        self._soft = [check for check in group.checks if check.soft and wishful]
        self._company = [
            check
            for check in (*group.hard, *self._soft)
            if isinstance(check, Attraction) and check.per_node
        ]
        self._partners: deque[Parcel] = deque()
        self._partners_seen = 0

    def present_host(self) -> Host | None:
        for shared, own, queues in self._queues:
            for queue in queues:
                while queue and self._allow(shared, queue[0]):
                    if self._allow(own, queue[0]) and self._fleet.room_for(self.index, queue[0], 1):
                        return queue[0]
                    queue.popleft()
        return None

    def new_lot(self, opened: set[tuple[str, Hashable]]) -> Lot | None:
        """The best cell for a node of the pod's own. `opened` has nodes coming anyway."""
        ranked = []
        for position, lot in enumerate(self.lots):
            with trying(self._problem, Parcel(lot.site), lot) as parcel:
                if self._allow(self._group.hard, parcel):
                    unmet = [not check.allows(parcel, self._launchable) for check in self._soft]
                    fresh = sum(pair not in opened for pair in self._domains[position])
                    crowd = sum(tally.at(parcel) for tally in self._spread_tallies)
                    worth, spare = self._merits[position]
                    ranked.append((lot.unmet_wishes, unmet, worth, fresh, crowd, spare, position))
        return self.lots[min(ranked)[-1]] if ranked else None

    def wants_company(self, lot: Lot | None) -> bool:
        """Whether a node of its own would leave an affinity for another pod's node unmet."""
        if lot is None or not self._company:
            return bool(self._company)
        with trying(self._problem, Parcel(lot.site), lot) as parcel:
            return not self._allow(self._company, parcel)

    def partners(self) -> Iterator[Parcel]:
        """Parcels of the pods that it wants, in turn. One that is passed over is dropped."""
        counts = next(t for t in self._company[0].tallies if t.view.per_node).counts
        fresh = islice(counts, self._partners_seen, None)
        self._partners.extend(host for host in fresh if isinstance(host, Parcel))
        self._partners_seen = len(counts)
        while self._partners:
            self._partners.rotate(-1)
            yield self._partners[-1]
            self._partners.pop()

    def may_join(self, parcel: Parcel, lot: Lot) -> bool:
        with trying(self._problem, parcel, lot):
            return self._allow(self._group.hard, parcel) and self._allow(self._soft, parcel)

    def enter(self, parcel: Parcel, lot: Lot) -> None:
        census, added = self._problem.census, _further_daemons(parcel, lot)
        parcel.site, parcel.lot = lot.site, lot
        census.open(parcel, self._group.views)
        for daemon in added:
            census.count(self._problem.daemons[daemon][0], parcel)
        self._fleet.seat(self.index, parcel)

    def domains_of(self, lot: Lot) -> list[tuple[str, Hashable]]:
        return [(v.key, lot.site.labels.get(v.key)) for v in self._group.views if not v.per_node]

    def _allow(self, checks: Iterable[Check], host: Host) -> bool:
        return all(check.allows(host, self._launchable) for check in checks)

    @cached_property
    def _domains(self) -> list[list[tuple[str, Hashable]]]:
        return [self.domains_of(lot) for lot in self.lots]

    @cached_property
    def _spread_tallies(self) -> list[Tally]:
        return [c.tallies[0] for c in self._group.checks if isinstance(c, Balance)]

    @cached_property
    def _merits(self) -> list[tuple[tuple[float, ...], int]]:
        """For each lot: what its best offering is like, and how many nodes its zone has."""
        offerings, request = self._problem.offerings, self._problem.requests[self.index]
        strained = {shortage.zone for shortage in self._problem.snapshot.shortages}
        merits: list[tuple[tuple[float, ...], int]] = []
        for lot in self.lots:
            weight = offerings.weight[lot.options].max()
            rows = lot.options & (offerings.weight == weight)
            share = (request / np.maximum(offerings.room[rows], 1)).max(axis=1)
            price = round(float((share * offerings.price[rows]).min()), 9)
            zone = lot.site.labels[ZONE]
            worth = (-weight, zone == NO_ZONE, price, zone.rpartition("-")[2] in strained)
            merits.append((worth, self._fleet.nodes_in_zone[zone]))
        return merits

    @cached_property
    def _queues(self) -> list[tuple[list[Check], list[Check], list[deque[Host]]]]:
        """Nodes with room, by domain: first with the pod's preferences, and then without.

        A node that refuses for a reason of its own leaves its queue; a domain may open again.
        """
        fleet, group = self._fleet, self._group
        roomy = fleet.with_room_for(self.index)
        wished = roomy & wished_nodes(fleet, self.index)
        tiers = [([*group.hard, *self._soft], wished), (list(group.hard), roomy)]
        keys = {v.key for v in group.views if not v.per_node}
        keys |= {key for view in group.views for key in view.scope.keys} - {HOSTNAME}
        cells = fleet.table.labels.cells(sorted(keys))
        result = []
        for checks, rows in tiers if self._soft or (wished != roomy).any() else tiers[1:]:
            queues = [
                deque(fleet.hosts[row] for row in np.flatnonzero(rows & (cells == cell)).tolist())
                for cell in dict.fromkeys(cells[rows].tolist())
            ]
            shared = [check for check in checks if not check.per_node]
            result.append((shared, [check for check in checks if check.per_node], queues))
        return result
