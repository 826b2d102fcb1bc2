"""Plans in rounds: sketch, buy, and keep what the scheduler would accept.

One round is the rule. More are needed when a limit cuts a sketch short, since the pods that are
left out may be the ones that others' places depended on.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from nodesmith.provisioning.fleet import Fleet, NewHost, Seat
from nodesmith.provisioning.lots import Lot, Parcel
from nodesmith.provisioning.packing.demand import demand_of
from nodesmith.provisioning.packing.packer import pack
from nodesmith.provisioning.problem import Problem
from nodesmith.provisioning.sketch import Sketch, Stance
from nodesmith.scheduling.census import Host

_MOST_ROUNDS = 100
_STANCES = (Stance.LAUNCHABLE, Stance.PRESENT, Stance.ONE_NODE, Stance.WITHOUT_LAUNCHING)


def arrange(problem: Problem, wishful: bool, start: Fleet | None = None) -> Fleet:
    """With `start`, for the pods that it leaves waiting."""
    begun = (start.new_hosts, start.seats) if start else ([], list(_reserved_seats(problem)))
    fleet = settled(problem, *begun)
    if fleet.hosts and any(v.per_node for g in problem.groups if g.needs.spreads for v in g.views):
        # Until a new node is there, the scheduler doubles up on the present ones.
        Sketch(fleet, Stance.LAUNCHABLE_WITHOUT_LAUNCHING, wishful).draw()
        if not any(fleet.waiting):
            return fleet
        fleet = settled(problem, *begun)

    stances = _STANCES if problem.census.views else _STANCES[:1]
    level, rounds = 0, 0
    tried: set[tuple[int, int]] = set()
    while any(fleet.waiting) and level < len(stances) and rounds < _MOST_ROUNDS:
        hosts, seats, score = fleet.new_hosts, list(fleet.seats), fleet.score()
        sketch = Sketch(fleet, stances[level], wishful, tried)
        sketch.draw()
        if len(fleet.seats) == len(seats) and not sketch.loose:
            level += 1
            continue
        rounds += 1
        fleet = _right_sized(problem, *_bought(fleet, sketch, wishful))
        if fleet.score() > score:
            level, tried = 0, set()
            continue
        fleet = settled(problem, hosts, seats)
        if stances[level] is Stance.ONE_NODE and sketch.first_launch:
            tried.add(sketch.first_launch)
        else:
            level += 1
    return fleet


def settled(problem: Problem, hosts: Sequence[NewHost], seats: Sequence[Seat]) -> Fleet:
    """Without the nodes that end up empty, whose going changes the domains again."""
    while True:
        fleet = Fleet(problem, hosts)
        fleet.replay(seats)
        if not (empty := {host for host in hosts if host not in fleet.loads}):
            return fleet
        hosts = [host for host in hosts if host not in empty]
        seats = [seat for seat in seats if seat.host not in empty]


def _reserved_seats(problem: Problem) -> Iterator[Seat]:
    """First-fit would not rebuild a tight packing, and the pods left over would be bought twice."""
    starting = [host for host in problem.existing.hosts if host.node.bought_for]
    alike: dict[str, list[int]] = {}
    for index, group in enumerate(problem.groups if starting else ()):
        alike.setdefault(group.digest, []).append(index)
    unseated = [len(group.pods) for group in problem.groups]
    for host in starting:
        for digest, wanted in host.node.bought_for.items():
            for index in alike.get(digest, ()):
                if pods := min(wanted, unseated[index]):
                    yield Seat(index, host, pods)
                    unseated[index] -= pods
                    wanted -= pods


def _bought(fleet: Fleet, sketch: Sketch, wishful: bool) -> tuple[list[NewHost], list[Seat]]:
    """The fleet's nodes and seats, with real nodes in the place of the sketch's parcels."""
    problem = fleet.problem
    parcels: dict[Lot, list[Parcel]] = {}
    for parcel in sketch.parcels:
        assert parcel.lot
        parcels.setdefault(parcel.lot, []).append(parcel)
    lots = [*parcels, *sketch.loose]
    waiting = np.array([*map(len, parcels.values()), *sketch.loose.values()], dtype=np.int64)
    queues = {lot: iter(own) for lot, own in parcels.items()}

    hosts, loose_seats = list(fleet.new_hosts), []
    real: dict[Host, Host] = {host: host for host in fleet.hosts}
    demand = demand_of(problem, lots, wishful)
    for purchase in pack(problem.offerings, demand, waiting, fleet.allowance) if lots else ():
        hosts.append(host := NewHost(problem.offerings.site(purchase.row), purchase.row))
        for position, copies in purchase.load.items():
            if (lot := lots[position]) in queues:
                real |= dict.fromkeys(islice(queues[lot], copies), host)
            else:
                loose_seats += [Seat(group, host, copies) for group in lot.load]
    seats = [seat._replace(host=real[seat.host]) for seat in fleet.seats if seat.host in real]
    return hosts, seats + loose_seats


def _right_sized(problem: Problem, hosts: Sequence[NewHost], seats: Sequence[Seat]) -> Fleet:
    """A node that the scheduler leaves part empty gives way to a cheaper one of the same cell."""
    fleet, offerings = settled(problem, hosts, seats), problem.offerings
    planned: Counter[Host] = Counter()
    for seat in seats:
        planned[seat.host] += seat.pods
    smaller: dict[Host, NewHost] = {}
    for host in (h for h in fleet.new_hosts if fleet.loads[h].total() < planned[h]):
        cells = problem.cells(list(problem.census.views), range(len(problem.daemons)))
        fleet.allowance.buy(host.row, -1)
        rows = problem.holding(fleet.loads[host]) & fleet.allowance.affordable()
        rows &= (cells == cells[host.row]) & (offerings.price < offerings.price[host.row])
        rows &= offerings.template_of == offerings.template_of[host.row]
        row = int(np.where(rows, offerings.price, np.inf).argmin()) if rows.any() else host.row
        fleet.allowance.buy(row)
        smaller[host] = NewHost(offerings.site(row), row)
    if not smaller:
        return fleet
    moved = [seat._replace(host=smaller.get(seat.host, seat.host)) for seat in fleet.seats]
    return settled(problem, [smaller.get(host, host) for host in fleet.new_hosts], moved)
