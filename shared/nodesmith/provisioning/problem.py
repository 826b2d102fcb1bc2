"""A snapshot, laid out for planning: groups of pods, present nodes and offerings."""

import copy
from collections.abc import Container, Mapping, Sequence
from functools import cached_property

import numpy as np

from nodesmith.model import labels
from nodesmith.model.pods import Pod
from nodesmith.model.requirements import Requirement
from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.allowance import Allowance
from nodesmith.provisioning.existing import ExistingNodes
from nodesmith.provisioning.groups import Group, group_pods
from nodesmith.provisioning.offerings import Offerings
from nodesmith.provisioning.pool_reserve import PoolReserve
from nodesmith.scheduling.between_pods import RulesBetweenPods
from nodesmith.scheduling.census import Marks, View
from nodesmith.scheduling.node_affinity import Indices, Mask, cells_of
from nodesmith.scheduling.pod_affinity import Attraction
from nodesmith.scheduling.resources import Amounts, ResourceColumns, how_many_fit

# Pods by the index of their group.
Load = Mapping[int, int]


class Problem:
    def __init__(self, snapshot: Snapshot, pending: Sequence[Pod]) -> None:
        self.snapshot = snapshot
        rules = RulesBetweenPods(snapshot.objects, pending)
        self.census = rules.census
        self.groups = group_pods(pending, rules)
        wanted = [group.needs for group in self.groups]
        self.columns = ResourceColumns(needs.requests for needs in wanted)
        self.requests: Amounts = self.columns.matrix(needs.requests for needs in wanted)
        self.existing = ExistingNodes(snapshot, self.columns, rules)
        self.offerings = Offerings(snapshot, wanted, self.columns)
        self.allowance = Allowance(self.offerings)
        # The DaemonSets that some rule counts, each with the offerings that it runs on.
        self.daemons: list[tuple[Marks, Mask]] = [
            (marks, each.runs_on)
            for each in self.offerings.daemon_sets.each
            if (marks := rules.marks(each.daemon_set))
        ]
        # The groups that nodes may be launched for.
        self.launching: Container[int] = range(len(self.groups))
        self._large_enough = self.offerings.daemon_sets.large_enough
        self._fitting: dict[tuple[object, ...], Mask] = {}
        self._domains: dict[View, tuple[list[str | None], Indices]] = {}
        self._cells: dict[tuple[object, ...], Indices] = {}

    def within(self, allowance: Allowance, launching: Container[int]) -> "Problem":
        other = copy.copy(self)
        other.allowance, other.launching = allowance, launching
        return other

    def on_any_size(self) -> "Problem":
        """The same, but a node need not have room for every DaemonSet."""
        if self._large_enough.all():
            return self
        other = copy.copy(self)
        other._large_enough, other._fitting = np.ones_like(self._large_enough), {}
        return other

    @cached_property
    def pool_reserve(self) -> PoolReserve:
        return PoolReserve(self.snapshot.objects)

    @cached_property
    def zonal(self) -> Mask:
        return self.offerings.admitted(Requirement(labels.ZONE, "NotIn", (labels.NO_ZONE,)))

    def needed(self, load: Load) -> Amounts:
        counts = np.array(list(load.values()), dtype=np.int64)
        needed: Amounts = counts @ self.requests[list(load)]
        return needed

    def fitting(self, group: int) -> Mask:
        """The offerings whose labels, taints and room admit one pod. Not to be changed."""
        needs, keeps_apart = self.groups[group].needs, _keeps_zones_apart(self.groups[group])
        key = (needs.amounts, needs.label_choices, needs.tolerations, keeps_apart)
        if key not in self._fitting:
            rows = self.offerings.accepting(needs)
            # A regional VM may stand in any zone, so its "zone" separates it from nothing.
            if keeps_apart and (rows & self.zonal).any():
                rows &= self.zonal
            rows &= how_many_fit(self.offerings.room, self.requests[group]) > 0
            with_daemons = rows & self._large_enough
            self._fitting[key] = with_daemons if with_daemons.any() else rows
        return self._fitting[key]

    def possible(self, group: int) -> Mask:
        return self.offerings.flexible(self.fitting(group))

    def holding(self, load: Load) -> Mask:
        """The offerings that could take all these pods, but for the rules between pods."""
        rows = how_many_fit(self.offerings.room, self.needed(load)) > 0
        for group in load:
            rows &= self.fitting(group)
        return self.offerings.flexible(rows)

    def domains(self, view: View) -> tuple[list[str | None], Indices]:
        """The view's domains, and each offering's position among them; -1 if it is in none."""
        if view not in self._domains:
            offerings, scope = self.offerings, view.scope
            has_keys = tuple(Requirement(key, "Exists") for key in scope.keys)
            within = offerings.matching(has_keys + term for term in scope.node_terms)
            if scope.tolerations is not None:
                within &= offerings.open_to(scope.tolerations)
            names, codes = offerings.column(view.key)
            self._domains[view] = names, np.where(within, codes, -1)
        return self._domains[view]

    def daemons_counted_by(self, group: Group) -> tuple[int, ...]:
        tallies = {tally for check in group.checks for tally in check.tallies}
        return tuple(i for i, (marks, _) in enumerate(self.daemons) if tallies.intersection(marks))

    def cells(self, views: Sequence[View], daemons: Sequence[int]) -> Indices:
        """Numbers the offerings, so that those which these views cannot tell apart are equal."""
        if (key := (*views, *daemons)) not in self._cells:
            columns = [self.domains(view)[1] + 1 for view in views]
            running = [self.daemons[index][1] for index in daemons]
            self._cells[key] = cells_of(len(self.offerings), (*columns, *running))
        return self._cells[key]


def _keeps_zones_apart(group: Group) -> bool:
    return any(
        check.tallies[0].view.key in labels.ZONE_KEYS
        for check in group.checks
        if not isinstance(check, Attraction)
    )
