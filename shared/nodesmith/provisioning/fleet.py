"""Present and planned nodes, with the pods put on them so far. The judge of every plan."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nodesmith.model.labels import ZONE
from nodesmith.provisioning.existing import SiteTable
from nodesmith.provisioning.problem import Problem
from nodesmith.scheduling.census import Host
from nodesmith.scheduling.node_affinity import Mask
from nodesmith.scheduling.resources import how_many_fit


@dataclass(eq=False)
class NewHost(Host):
    # Of its offering.
    row: int


class Seat(NamedTuple):
    group: int
    host: Host
    pods: int


class Fleet:
    """It takes over the problem's census, so only the latest fleet can be asked or added to."""

    def __init__(self, problem: Problem, new_hosts: Sequence[NewHost]) -> None:
        self.problem, self.new_hosts = problem, new_hosts
        self.hosts: list[Host] = [*problem.existing.hosts, *new_hosts]
        self.table = SiteTable([host.site for host in self.hosts])
        self.waiting = [len(group.pods) for group in problem.groups]
        # In an order in which the scheduler would accept them.
        self.seats: list[Seat] = []
        self.loads: dict[Host, Counter[int]] = {}
        self.allowance = problem.allowance.fork()

        rows = [host.row for host in new_hosts]
        self._room = np.concatenate([problem.existing.room, problem.offerings.room[rows]])
        self._usable = np.concatenate([problem.existing.usable, np.ones(len(rows), dtype=bool)])
        self._position = {host: position for position, host in enumerate(self.hosts)}
        self._accepting: dict[tuple[object, ...], Mask] = {}
        problem.census.return_to_baseline()
        for host in new_hosts:
            self.allowance.buy(host.row)
            problem.census.open(host)
            for marks, runs_on in problem.daemons:
                if runs_on[host.row]:
                    problem.census.count(marks, host)

    @cached_property
    def nodes_in_zone(self) -> Counter[str | None]:
        return Counter(host.site.labels.get(ZONE) for host in self.hosts)

    def accepting(self, group: int) -> Mask:
        needs = self.problem.groups[group].needs
        key = (needs.label_choices, needs.tolerations)
        if key not in self._accepting:
            self._accepting[key] = self._usable & self.table.accepting(needs)
        return self._accepting[key]

    def with_room_for(self, group: int) -> Mask:
        return self.accepting(group) & (how_many_fit(self._room, self.problem.requests[group]) > 0)

    def room_for(self, group: int, host: Host, wanted: int) -> int:
        """How many of `wanted` pods the node has room for."""
        room, request = self._room[self._position[host]], self.problem.requests[group]
        pairs = zip(room.tolist(), request.tolist(), strict=True)
        pods: int = max(0, min(wanted, *(free // asked for free, asked in pairs if asked)))
        if isinstance(host, NewHost) and self.problem.offerings.has_min_values:
            load = self.loads.get(host, Counter())
            while pods and not self.problem.holding(load + Counter({group: pods}))[host.row]:
                pods -= 1
        return pods

    def seat(self, group: int, host: Host, pods: int = 1) -> None:
        """`host` may also be one that stands in for a node yet to be chosen."""
        self.waiting[group] -= pods
        self.seats.append(Seat(group, host, pods))
        self.problem.census.count(self.problem.groups[group].marks, host, pods)
        if (position := self._position.get(host)) is not None:
            self._room[position] -= self.problem.requests[group] * pods
            self.loads.setdefault(host, Counter())[group] += pods

    def replay(self, seats: Iterable[Seat]) -> None:
        """Seats the pods that the scheduler would, with all the nodes there, and with retries."""
        refused, before = list(seats), -1
        while refused and len(self.seats) > before:
            before = len(self.seats)
            refused = [left for seat in refused if (left := self._try(seat)).pods]

    def score(self) -> tuple[int, ...]:
        """Higher is better: pods that are left out count by their priority first."""
        left_out: Counter[int] = Counter()
        for group, pods in zip(self.problem.groups, self.waiting, strict=True):
            left_out[group.needs.priority] += pods
        return tuple(-left_out[priority] for priority in sorted(left_out, reverse=True))

    def cost(self) -> float:
        return float(sum(self.problem.offerings.price[host.row] for host in self.new_hosts))

    def _try(self, seat: Seat) -> Seat:
        """What is left of the seat."""
        group, host, wanted = seat
        checks = self.problem.groups[group].hard
        accepted = self.accepting(group)[self._position[host]]
        room = self.room_for(group, host, min(wanted, self.waiting[group])) if accepted else 0
        seated = 0
        while seated < room and all(check.allows(host, {}) for check in checks):
            step = 1 if checks else room
            self.seat(group, host, step)
            seated += step
        return Seat(group, host, room - seated)
