"""Pods that need a new node, narrowed to offerings that the rules between pods treat alike.

Within one such cell the packer is free to choose by price, without knowing those rules.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nodesmith.model import labels
from nodesmith.provisioning.fleet import Fleet
from nodesmith.scheduling.census import Host, Site, Tally, View
from nodesmith.scheduling.node_affinity import Mask
from nodesmith.scheduling.pod_affinity import Attraction
from nodesmith.scheduling.taints import SOFT
from nodesmith.scheduling.topology_spread import Balance


@dataclass(eq=False)
class Lot:
    """Pods that go on one node together. Other lots may be packed beside them."""

    load: Counter[int]
    allowed: Mask
    # Those of `allowed` that meet the most wishes.
    options: Mask
    # Of any one of the offerings.
    site: Site
    # Positions in `Problem.daemons`, of those that will be on the node and matter.
    daemons: tuple[int, ...] = ()
    unmet_wishes: tuple[bool, ...] = ()


@dataclass(eq=False)
class Parcel(Host):
    """Stands in for the node of one lot, until the packer has chosen that."""

    lot: Lot | None = None


@dataclass
class Lots:
    fleet: Fleet
    # Whether pods' preferences are followed.
    wishful: bool
    _of_group: dict[int, list[Lot]] = field(default_factory=dict)
    _joined: dict[tuple[Lot, Lot], Lot | None] = field(default_factory=dict)

    @cached_property
    def _affordable(self) -> Mask:
        return self.fleet.allowance.affordable()

    def launchable(self, group: int) -> Mask:
        problem = self.fleet.problem
        return problem.possible(group) & self._affordable & (group in problem.launching)

    def of(self, group: int) -> list[Lot]:
        """One pod in each cell that can be launched."""
        if group not in self._of_group:
            rows = self.launchable(group)
            self._of_group[group] = (
                self.split(group, rows, self._wishes(group)) if rows.any() else []
            )
        return self._of_group[group]

    def split(self, group: int, rows: Mask, wishes: Iterable[Mask] = ()) -> list[Lot]:
        problem, wishes = self.fleet.problem, list(wishes)
        daemons = problem.daemons_counted_by(problem.groups[group])
        cells = problem.cells(problem.groups[group].views, daemons)
        lots = []
        for cell in np.flatnonzero(np.bincount(cells[rows])).tolist():
            allowed = options = rows & (cells == cell)
            unmet = []
            for wish in wishes:
                unmet.append(not (options & wish).any())
                options = options if unmet[-1] else options & wish
            row = int(options.argmax())
            running = tuple(index for index in daemons if problem.daemons[index][1][row])
            site = problem.offerings.site(row)
            lots.append(Lot(Counter({group: 1}), allowed, options, site, running, tuple(unmet)))
        return lots

    def joined(self, first: Lot, second: Lot) -> Lot | None:
        """None if no offering takes both."""
        if (first, second) not in self._joined:
            problem, load = self.fleet.problem, first.load + second.load
            allowed = first.allowed & second.allowed & problem.holding(load)
            wished = allowed & first.options & second.options
            self._joined[first, second] = (
                Lot(
                    load,
                    allowed,
                    wished if wished.any() else allowed,
                    problem.offerings.site(int(allowed.argmax())),
                    tuple(sorted({*first.daemons, *second.daemons})),
                )
                if allowed.any()
                else None
            )
        return self._joined[first, second]

    def domains(self, view: View, rows: Mask) -> set[Hashable]:
        names, codes = self.fleet.problem.domains(view)
        return {names[code] for code in np.flatnonzero(np.bincount(codes[rows] + 1)[1:]).tolist()}

    def _wishes(self, index: int) -> list[Mask]:
        """First those that keep other pods from being left out, and then the pod's own."""
        offerings, group = self.fleet.problem.offerings, self.fleet.problem.groups[index]
        wishes = [self._within_reach[t] for t in group.marks if t in self._within_reach]
        wishes.append(self._harmless)
        if self.wishful:
            wishes.append(offerings.tolerated(group.needs.tolerations, SOFT))
            wishes += [offerings.matching([term]) for term in group.needs.preferred_terms]
        return wishes

    def _waiting_checks(self, kind: type[Attraction | Balance]) -> Iterable[tuple[int, Tally]]:
        for index, group in enumerate(self.fleet.problem.groups):
            for check in group.hard if self.fleet.waiting[index] else ():
                if isinstance(check, kind):
                    yield from ((index, t) for t in check.tallies if not t.view.per_node)

    def _rows_in(self, view: View, domains: set[Hashable], otherwise: bool) -> Mask:
        """`otherwise` is the answer for an offering that is in no domain."""
        names, codes = self.fleet.problem.domains(view)
        return np.array([*(name in domains for name in names), otherwise], dtype=bool)[codes]

    @cached_property
    def _within_reach(self) -> dict[Tally, Mask]:
        """Where the pods that others have affinity for can be followed."""
        reach: dict[Tally, Mask] = {}
        for index, tally in self._waiting_checks(Attraction):
            if domains := self.domains(tally.view, self.launchable(index)):
                rows = self._rows_in(tally.view, domains, otherwise=False)
                reach[tally] = rows & reach.get(tally, rows)
        return reach

    @cached_property
    def _harmless(self) -> Mask:
        """Offerings that add no domain to a spread whose own pods could never fill it."""
        problem = self.fleet.problem
        own: dict[View, Mask] = {}
        for index, tally in self._waiting_checks(Balance):
            own[tally.view] = self.launchable(index) | own.get(tally.view, False)
        spreads = (spread for pod in problem.snapshot.objects.pods for spread in pod.needs.spreads)
        by_zone = any(spread.hard and spread.key in labels.ZONE_KEYS for spread in spreads)
        harmless = problem.zonal | (not by_zone)
        for view, rows in own.items():
            harmless &= self._rows_in(view, view.domains | self.domains(view, rows), otherwise=True)
        return harmless
