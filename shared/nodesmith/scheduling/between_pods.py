"""Puts together the rules by which one pod's place depends on the others'."""

from collections.abc import Hashable, Sequence
from itertools import chain

from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Objects
from nodesmith.model.topology import PodSelector, PodTerm
from nodesmith.scheduling.anti_affinity import anti_affinity_checks
from nodesmith.scheduling.census import Census, Check, Marks
from nodesmith.scheduling.host_ports import PortsInUse
from nodesmith.scheduling.pod_affinity import affinity_checks
from nodesmith.scheduling.selectors import SelectorIndex
from nodesmith.scheduling.shared_disks import holder_of, shared_disk_checks
from nodesmith.scheduling.topology_spread import STAYING, spread_checks

Traits = frozenset[Hashable]


class RulesBetweenPods:
    """Ask for all the checks before any marks: the checks decide what is counted."""

    def __init__(self, objects: Objects, pending: Sequence[Pod]) -> None:
        self.census = Census()
        placed = (pod for pod in objects.pods if pod.holds_room_on)
        waiting = dict.fromkeys(pod.needs for pod in pending)
        everyone = [*waiting, *(pod.needs for pod in chain(placed, objects.daemon_sets))]
        self._repelling: dict[PodSelector, dict[PodTerm, None]] = {}
        for term in (t for needs in everyone for t in needs.anti_affinity if not t.weight):
            self._repelling.setdefault(term.pods, {})[term] = None
        selectors = chain(
            self._repelling,
            (term.pods for needs in waiting for term in needs.affinity + needs.anti_affinity),
            (spread.pods for needs in waiting for spread in needs.spreads),
        )
        self._index = SelectorIndex(selectors, objects.namespaces)
        self._ports = PortsInUse(port for needs in everyone for port in needs.ports)
        self._marks: dict[Hashable, Marks] = {}

    def selecting(self, pod: Pod) -> frozenset[PodSelector]:
        """Pods with equal needs that the same selectors pick are interchangeable."""
        return self._index.selecting(pod)

    def checks(self, pod: Pod) -> tuple[Check, ...]:
        needs, traits, census = pod.needs, self._traits(pod), self.census
        against = (term for each in self.selecting(pod) for term in self._repelling.get(each, ()))
        return (
            *self._ports.checks(needs.ports, census),
            *shared_disk_checks(needs.follows_disks, census),
            *affinity_checks(needs.affinity, traits, census),
            *anti_affinity_checks(needs.anti_affinity, sorted(against, key=repr), census),
            *spread_checks(needs, traits, census),
        )

    def marks(self, pod: Pod) -> Marks:
        if not self.census.views:
            return ()
        key = (pod.needs, self.selecting(pod), pod.terminating)
        if (marks := self._marks.get(key)) is None:
            marks = self._marks[key] = self.census.marks(self._traits(pod))
        return marks

    def _traits(self, pod: Pod) -> Traits:
        needs = pod.needs
        staying = () if pod.terminating else (STAYING,)
        holds = map(holder_of, needs.holds_disks)
        return frozenset(
            (*self.selecting(pod), *needs.anti_affinity, *needs.ports, *holds, *staying)
        )
