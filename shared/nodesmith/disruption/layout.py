"""The cluster as the moves so far leave it, and the question: where else could these pods go?"""

import copy
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from msgspec import structs

from nodesmith.disruption.bill import Bill
from nodesmith.disruption.caps import SPEND, Caps
from nodesmith.disruption.neighbours import Neighbours, kept_out_of
from nodesmith.disruption.replicas import movers
from nodesmith.disruption.situation import Situation
from nodesmith.disruption.surge_spread import staying_in_their_domains
from nodesmith.model.digest import digest
from nodesmith.model.labels import HOSTNAME
from nodesmith.model.nodepools import NodePool
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Needs, Pod
from nodesmith.model.quantity import CPU, MEMORY, total
from nodesmith.model.snapshot import OpenPool, Snapshot
from nodesmith.model.taints import Toleration
from nodesmith.provisioning.allowance import pool_usage
from nodesmith.provisioning.daemon_sets import arriving, in_order
from nodesmith.provisioning.plan import NewNode
from nodesmith.provisioning.planner import make_plan
from nodesmith.scheduling.allocatable import observed_allocatable
from nodesmith.scheduling.refusal import Refusal
from nodesmith.scheduling.taints import untolerated

# Many small plans are made, and what one leaves rough a later one takes up.
_EFFORT = 0.2
_MOST_DESTINATIONS = 128


@dataclass(frozen=True)
class Rehousing:
    removed: tuple[str, ...]
    launch: Mapping[str, NewNode]
    # By pod: the node that it goes to.
    placement: Mapping[str, str]
    homeless: Sequence[tuple[Pod, Refusal]]
    # What the plan was made from, with the pods that move as pending ones.
    snapshot: Snapshot


class Layout:
    def __init__(self, situation: Situation) -> None:
        self.situation, snapshot = situation, situation.snapshot
        self.bill = Bill(snapshot)
        self.caps = Caps(snapshot, self.bill)
        self.nodes = dict(situation.nodes)
        self.pods = {
            name: [p for p in situation.pods[name] if not p.finished] for name in self.nodes
        }
        self.planned: dict[str, NewNode] = {}
        # By pod: the node that it has been given instead of its own.
        self.home: dict[str, str] = {}
        self.neighbours = Neighbours(snapshot.objects)
        self._numbers = count(1)
        self._learnt = {**snapshot.learnt, **observed_allocatable(snapshot.objects.nodes)}
        self._weights: dict[str, tuple[list[Pod], Pod, tuple[int, int]]] = {}
        self._likenesses: dict[str, object] = {}
        self._everywhere = [
            daemon
            for daemon in in_order(snapshot.objects.daemon_sets)
            if daemon.needs.node_terms == ((),)
            and Toleration(operator="Exists") in daemon.needs.tolerations
        ]

    def rehouse(
        self,
        names: Sequence[str],
        closed: Container[str],
        pools: Sequence[NodePool] = (),
        extra: Iterable[Pod] = (),
        earlier: Mapping[str, str] | None = None,
        barred: Mapping[str, tuple[str, ...]] | None = None,
    ) -> Rehousing:
        """Onto nodes that are not `closed`, and new ones of `pools`.

        By pod, `earlier` has a node to try first and `barred` NodePools to keep out of.
        """
        own = [pod for name in names for pod in movers(self.pods[name]) if pod.node]
        surging = [pod for pod in own if self.situation.replicas.surges(pod)]
        pinned = staying_in_their_domains(
            (pod for pod in surging if pod.key not in self.home),
            self.nodes,
            self.pods,
            self.neighbours,
        )
        pinned.update(pod.key for pod in own if pod.key in self.home)
        waiting = [self.neighbours.pending(p, self.nodes[p.node], p.key in pinned) for p in own]
        if barred:
            waiting = [kept_out_of(pod, barred.get(pod.key, ())) for pod in waiting]
        seats: dict[str, Counter[str]] = {}
        for pod in (pod for pod in waiting if earlier and pod.key in earlier):
            seats.setdefault((earlier or {})[pod.key], Counter())[digest(pod.needs)] += 1
        taking = self._destinations(
            waiting, {*names, *(n for n in self.nodes if n in closed)}, seats
        )
        nodes, bystanders = self._surroundings(
            own, names, taking, {pod.key for pod in surging} - pinned
        )
        nodes = [
            structs.replace(n, bought_for=seats[n.name]) if n.name in seats else n for n in nodes
        ]
        snapshot = self._snapshot(tuple(nodes), (*waiting, *extra, *bystanders), pools)
        plan = make_plan(snapshot, with_bound=False)
        launch = {(new := self._named(node)).name: new for node in plan.nodes}
        seated = (*plan.existing, *((name, node.pods) for name, node in launch.items()))
        placement = {pod.key: name for name, some in seated for pod in some}
        return Rehousing(tuple(names), launch, placement, plan.unschedulable, snapshot)

    def fork(self) -> "Layout":
        other = copy.copy(self)
        other.nodes, other.pods, other.caps = dict(self.nodes), dict(self.pods), self.caps.fork()
        other.planned, other.home = dict(self.planned), dict(self.home)
        return other

    def seat(self, pods: Iterable[Pod], name: str) -> None:
        self.pods[name] = [*self.pods[name], *(structs.replace(pod, node=name) for pod in pods)]

    def take(
        self, placements: Mapping[str, Mapping[str, str]], launch: Iterable[NewNode] = ()
    ) -> None:
        """`placements` has the nodes that go, each with the places of its pods."""
        for new in launch:
            self.planned[new.name], self.nodes[new.name], self.pods[new.name] = new, new.node, []
            self.caps.count([new.node])
        for name, placement in placements.items():
            for pod in (pod for pod in movers(self.pods.pop(name)) if pod.key in placement):
                self.home[pod.key] = placement[pod.key]
                self.seat([pod], placement[pod.key])
            self.caps.count([self.nodes.pop(name)], -1)
            self.planned.pop(name, None)

    def _named(self, node: NewNode) -> NewNode:
        names = (f"{node.offering.template.pool.name}-new-{number}" for number in self._numbers)
        return replace(node, name=next(name for name in names if name not in self.situation.nodes))

    def free(self, name: str) -> tuple[int, int]:
        """Its spare CPU and memory, or a little more."""
        node, used = self.nodes[name], self._weighed(name)[1]
        return node.allocatable.get(CPU, 0) - used[0], node.allocatable.get(MEMORY, 0) - used[1]

    def _weighed(self, name: str) -> tuple[Pod, tuple[int, int]]:
        """One pod that stands for all but the node's agents, and what is used with those."""
        pods = self.pods[name]
        if name not in self._weights or self._weights[name][0] is not pods:
            amounts = total(pod.needs.requests for pod in pods if not pod.is_node_agent)
            agents = [pod for pod in pods if pod.is_node_agent]
            agents = agents or arriving(self._everywhere, self.nodes[name].allocatable, pods)
            used = total([amounts, *(pod.needs.requests for pod in agents)])
            lump = Pod("", name, Needs(tuple(amounts.items())), node=name)
            self._weights[name] = pods, lump, (used.get(CPU, 0), used.get(MEMORY, 0))
        return self._weights[name][1:]

    def _destinations(
        self, pods: Sequence[Pod], closed: Container[str], wanted: Collection[str]
    ) -> set[str]:
        """The roomiest nodes that might take one of the pods."""
        kinds = {pod.needs for pod in pods}
        cpu, memory = (min((k.requests.get(r, 0) for k in kinds), default=0) for r in (CPU, MEMORY))
        tolerations = {kind.tolerations for kind in kinds}
        tolerated = {
            taints: any(untolerated(taints, each) is None for each in tolerations)
            for taints in {node.taints for node in self.nodes.values()}
        }
        rooms = {
            name: room
            for name, node in self.nodes.items()
            if name not in closed and (tolerated[node.taints] or node.starting)
            if (room := self.free(name))[0] >= cpu and room[1] >= memory
        }
        roomiest = sorted(rooms, key=rooms.__getitem__, reverse=True)[:_MOST_DESTINATIONS]
        return {*roomiest, *(name for name in wanted if name in rooms)}

    def _surroundings(
        self,
        moving: Sequence[Pod],
        leaving: Collection[str],
        taking: Container[str],
        lingering: Container[str],
    ) -> tuple[list[Node], list[Pod]]:
        """As little of the cluster as decides where `moving` can go, which saves most of the time.

        Nodes that take no pod matter only as domains, so one stands for all that are alike.
        """
        concerned = self.neighbours.concerned_by(moving)
        nodes, pods, witnesses = list[Node](), list[Pod](), dict[object, str]()
        for name, node in self.nodes.items():
            own = self.pods[name]
            if name in leaving:
                # It is still a domain, and a pod that waits for its successor is still on it.
                nodes.append(structs.replace(node, deleting=True))
                pods += (
                    p
                    for p in own
                    if p.is_node_agent
                    or ((p.namespace, p.name) in concerned and p.key in lingering)
                )
                continue
            host = name
            if name in taking:
                nodes.append(node)
                pods += (self._weighed(name)[0], *(pod for pod in own if pod.is_node_agent))
                own = [pod for pod in own if not pod.is_node_agent]
            elif (host := witnesses.setdefault(self._likeness(node), name)) == name:
                nodes.append(structs.replace(node, ready=True, starting=False, allocatable={}))
            for pod in (pod for pod in own if (pod.namespace, pod.name) in concerned):
                pods.append(
                    structs.replace(pod, node=host, needs=self.neighbours.weightless(pod.needs))
                )
        return nodes, pods

    def _likeness(self, node: Node) -> object:
        if self.bill.has_commitments:
            return node.name  # Each draws on them.
        if node.name not in self._likenesses:
            shared = frozenset(pair for pair in node.labels.items() if pair[0] != HOSTNAME)
            self._likenesses[node.name] = (shared, node.taints, node.cordoned, node.ready)
        return self._likenesses[node.name]

    def _snapshot(
        self, nodes: tuple[Node, ...], pods: tuple[Pod, ...], pools: Sequence[NodePool]
    ) -> Snapshot:
        snapshot, left = self.situation.snapshot, self.caps.left
        shapes = Counter(node.offering.shape for node in self.planned.values())
        present = {pool.shape: pool.nodes for pool in snapshot.open_pools or ()}
        open_pools = (OpenPool(s, present.get(s, 0) + shapes[s]) for s in {**present, **shapes})
        quota = {name: int(left["quota", name]) for name in snapshot.catalog.quota}
        limited = []
        for pool in pools:
            # The nodes that are not shown count all the same.
            shown = pool_usage(nodes, pool.name) if pool.limits else {}
            whole = pool_usage(tuple(self.nodes.values()), pool.name) if pool.limits else {}
            going = [n for n in nodes if n.deleting and not self.nodes[n.name].deleting]
            freed = pool_usage(tuple(self.nodes[node.name] for node in going), pool.name)
            limits = {
                name: limit - whole.get(name, 0) + freed.get(name, 0) + shown.get(name, 0)
                for name, limit in pool.limits.items()
            }
            limited.append(structs.replace(pool, limits={k: max(n, 0) for k, n in limits.items()}))
        return structs.replace(
            snapshot,
            objects=structs.replace(
                snapshot.objects, nodes=nodes, pods=pods, node_pools=tuple(limited)
            ),
            catalog=structs.replace(snapshot.catalog, quota=quota),
            open_pools=None if snapshot.open_pools is None else tuple(open_pools),
            free_pool_slots=snapshot.free_pool_slots - len(shapes.keys() - present.keys()),
            usd_per_hour_left=left.get(SPEND),
            launches_left=None,
            held_pods={},
            learnt=self._learnt,
            effort=_EFFORT,
        )
