"""Turns a rehousing of many nodes into steps of one node, each of which the scheduler takes."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from msgspec import structs

from nodesmith.disruption.layout import Layout, Rehousing
from nodesmith.disruption.replicas import movers
from nodesmith.model.labels import ZONE
from nodesmith.model.pods import Pod
from nodesmith.provisioning.plan import NewNode
from nodesmith.provisioning.problem import Problem
from nodesmith.scheduling.topology_spread import Balance


@dataclass(frozen=True)
class Steps:
    # In order: each node that goes, with the places of its pods.
    placements: dict[str, dict[str, str]]
    launch: Mapping[str, NewNode]

    def first(self, count: int) -> "Steps":
        placements = dict(islice(self.placements.items(), count))
        seats = {seat for placement in placements.values() for seat in placement.values()}
        return Steps(placements, {name: new for name, new in self.launch.items() if name in seats})


def one_by_one(layout: Layout, rehousing: Rehousing) -> Steps:
    """A node whose pods would be refused, or whose launches a limit would, waits or is left out."""
    placements = {}
    seats, rehearsal = _Seats(layout, rehousing), _Rehearsal(layout, rehousing)
    waiting, before, caps = (
        sorted(rehousing.removed, key=lambda name: name not in layout.planned),
        -1,
        layout.caps.fork(),
    )
    while waiting and len(waiting) != before:
        before = len(waiting)
        for name in list(waiting):
            placement = seats.choose(name)
            launch = [rehousing.launch[n].node for n in sorted(seats.unopened(placement))]
            within = name in layout.planned or not caps.passed([layout.nodes[name]], launch)
            if within and rehearsal.empties(name, placement):
                caps.count(launch)
                caps.count([layout.nodes[name]], -1)
                seats.take(name, placement)
                waiting.remove(name)
                placements[name] = placement
    return Steps(placements, rehousing.launch)


def within_limits(layout: Layout, rehousing: Rehousing, closed: Collection[str]) -> Steps:
    """For a NodePool at its limit, whose new nodes cannot be launched before its old ones go.

    The rehousing only says which pods are worth a place in it. They are planned again, in as
    few batches as have an order.
    """
    pools, trial = layout.situation.snapshot.objects.node_pools, layout.fork()
    nodes = {**layout.nodes, **{name: new.node for name, new in rehousing.launch.items()}}
    limited = tuple(pool.name for pool in pools if pool.limits)
    outside = (k for k, seat in rehousing.placement.items() if nodes[seat].node_pool not in limited)
    barred, closed = dict.fromkeys(outside, limited), {*closed, *rehousing.removed}
    placements: dict[str, dict[str, str]] = {}
    inside = [name for name in rehousing.removed if nodes[name].node_pool in limited]
    batches = [[name for name in rehousing.removed if name not in inside], inside]
    while batches:
        if not (batch := batches.pop()):
            continue
        part = trial.rehouse(batch, closed, pools, barred=barred)
        steps = Steps({}, {}) if part.homeless else one_by_one(trial, part)
        if len(steps.placements) == len(batch):
            trial.take(steps.placements, steps.launch.values())
            placements |= steps.placements
        elif half := len(batch) // 2:
            batches += [batch[half:], batch[:half]]
    return Steps(placements, {n: new for n, new in trial.planned.items() if n not in layout.nodes})


class _Seats:
    """Pods that are alike swap their seats, so that a node's pods need few new nodes at once."""

    def __init__(self, layout: Layout, rehousing: Rehousing) -> None:
        self._layout, self._open = layout, set(layout.nodes)
        nodes = {**layout.nodes, **{name: new.node for name, new in rehousing.launch.items()}}
        self._zone = {name: node.labels.get(ZONE) for name, node in nodes.items()}
        pending = (pod for pod in rehousing.snapshot.objects.pods if not pod.node)
        self._kind = {p.key: (p.needs, layout.neighbours.selecting(p)) for p in pending}
        self._free: dict[Hashable, Counter[str]] = {}
        # By kind and zone: the seats there, less the pods that are there now.
        self._spare: Counter[Hashable] = Counter()
        for name in rehousing.removed:
            for pod in movers(layout.pods[name]):
                kind, seat = self._kind[pod.key], rehousing.placement[pod.key]
                self._free.setdefault(kind, Counter())[seat] += 1
                self._spare[kind, self._zone[seat]] += 1
                self._spare[kind, self._zone[name]] -= 1

    def choose(self, name: str) -> dict[str, str]:
        pods = movers(self._layout.pods[name])
        wanted = Counter(self._kind[pod.key] for pod in pods)
        free = {kind: self._free[kind].copy() for kind in wanted}
        takes: Counter[str] = Counter()
        for kind, count in wanted.items():
            takes.update({seat: min(count, seats) for seat, seats in free[kind].items()})
        placement, opened = {}, set[str]()
        for pod in pods:
            kind = self._kind[pod.key]
            # A pod that a rule counts stays in its zone if it can, which leaves the counts alone.
            ruled = bool(kind[1] or pod.needs.topology_keys)
            ranks = (
                (
                    ruled and self._zone[seat] != self._zone[name],
                    ruled and self._spare[kind, self._zone[seat]] <= 0,
                    seat not in self._open and seat not in opened,
                    -takes[seat],
                    seat,
                )
                for seat, seats in free[kind].items()
                if seats
            )
            placement[pod.key] = seat = min(ranks)[-1]
            free[kind][seat] -= 1
            opened.add(seat)
        return placement

    def unopened(self, placement: Mapping[str, str]) -> set[str]:
        return set(placement.values()) - self._open

    def take(self, name: str, placement: Mapping[str, str]) -> None:
        for key, seat in placement.items():
            kind = self._kind[key]
            self._free[kind][seat] -= 1
            self._spare[kind, self._zone[seat]] -= 1
            self._spare[kind, self._zone[name]] += 1
            self._open.add(seat)


class _Rehearsal:
    """Room, ports and labels hold at every step if they do at the end. Counts of pods need not."""

    def __init__(self, layout: Layout, rehousing: Rehousing) -> None:
        self._layout, snapshot = layout, rehousing.snapshot
        pending = [pod for pod in snapshot.objects.pods if not pod.node]
        neighbours = layout.neighbours
        self._needed = any(p.needs.topology_keys or neighbours.selecting(p) for p in pending)
        if not self._needed:
            return
        nodes = (*snapshot.objects.nodes, *(new.node for new in rehousing.launch.values()))
        own = [pod for name in rehousing.removed for pod in movers(layout.pods[name])]
        keys = {pod.key for pod in own}
        pods = (*own, *(pod for pod in snapshot.objects.pods if pod.key not in keys))
        objects = structs.replace(snapshot.objects, nodes=nodes, pods=pods, node_pools=())
        catalog = structs.replace(snapshot.catalog, sizes=snapshot.catalog.sizes[:1])
        problem = Problem(structs.replace(snapshot, objects=objects, catalog=catalog), pending)
        self._census = problem.census
        self._hosts = {host.node.name: host for host in problem.existing.hosts}
        self._group = {pod.key: group for group in problem.groups for pod in group.pods}
        self._present = self._hosts.keys() - rehousing.launch.keys()
        self._nodes_in = {view: Counter[Hashable]() for view in self._census.views}
        for view in self._nodes_in:
            view.domains = set()
        self._count_nodes(self._present, 1)

    def empties(self, name: str, placement: Mapping[str, str]) -> bool:
        """If so, that has been done."""
        if not self._needed:
            return True
        arriving = set(placement.values()) - self._present
        self._count_nodes(arriving, 1)
        pods = movers(self._layout.pods[name])
        staying = [pod for pod in pods if self._layout.situation.replicas.surges(pod)]
        self._count(pods, name, -1)
        self._count(staying, name, 1)
        waiting, before = pods, -1
        while waiting and len(waiting) != before:
            before = len(waiting)
            waiting = [pod for pod in waiting if not self._seat(pod, placement[pod.key])]
        self._count(staying, name, -1)
        # The old pods may have hidden a gap in a spread.
        done = not waiting and all(self._stands(pod, placement[pod.key]) for pod in staying)
        if done:
            self._present = (self._present | arriving) - {name}
            self._count_nodes([name], -1)
        else:
            self._count_nodes(arriving, -1)
            for pod in (pod for pod in pods if pod not in waiting):
                self._count([pod], placement[pod.key], -1)
            self._count(pods, name, 1)
        return done

    def _stands(self, pod: Pod, name: str) -> bool:
        self._count([pod], name, -1)
        spreads = (check for check in self._group[pod.key].hard if isinstance(check, Balance))
        allowed = all(check.allows(self._hosts[name], {}) for check in spreads)
        self._count([pod], name, 1)
        return allowed

    def _seat(self, pod: Pod, name: str) -> bool:
        allowed = all(check.allows(self._hosts[name], {}) for check in self._group[pod.key].hard)
        self._count([pod] * allowed, name, 1)
        return allowed

    def _count_nodes(self, names: Collection[str], change: int) -> None:
        for view, nodes in self._nodes_in.items():
            for name in names:
                if (domain := view.domain(self._hosts[name])) is not None:
                    nodes[domain] += change
                    (view.domains.add if nodes[domain] else view.domains.discard)(domain)

    def _count(self, pods: Sequence[Pod], name: str, change: int) -> None:
        for pod in pods:
            self._census.count(self._group[pod.key].marks, self._hosts[name], change)
