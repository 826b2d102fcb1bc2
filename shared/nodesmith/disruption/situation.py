"""All that the planner of moves is given."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from nodesmith.disruption.bill import Bill
from nodesmith.disruption.calendar import YEAR, Calendar
from nodesmith.disruption.emptiness import pods_by_node
from nodesmith.disruption.moves import Due
from nodesmith.disruption.pod_budgets import PodBudgets
from nodesmith.disruption.protection import Kept
from nodesmith.disruption.replicas import Replicas
from nodesmith.disruption.spans import Span
from nodesmith.model.maintenance import Disruption, Maintenance
from nodesmith.model.nodepools import NodePool
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Snapshot


@dataclass(frozen=True)
class Situation:
    snapshot: Snapshot
    now: datetime
    settings: Disruption = field(default_factory=Disruption)
    calendar: Calendar = field(default_factory=lambda: Calendar(Maintenance()))
    due: Mapping[str, Due] = field(default_factory=dict)
    # Whether to look for savings, beside replacing what is due.
    consolidating: bool = True

    # The rest is what only the loop knows.
    # Nodes that stay for a reason of its own.
    kept: Mapping[str, Kept] = field(default_factory=dict)
    # Nodes that moves under way will remove, and those that they will fill.
    leaving: Collection[str] = ()
    filling: Collection[str] = ()
    # By node: when a pod last came or went.
    last_change: Mapping[str, datetime] = field(default_factory=dict)
    # By workload: how often each of its pods has been moved in the last day, on average.
    moved: Mapping[str, float] = field(default_factory=dict)
    # Why nothing may start, whatever the calendar says.
    blocker: str = ""
    # Azure's own maintenance of the cluster.
    maintenance: Collection[Span] = ()
    # By NodePool: why its drifted nodes have to wait.
    drift_waits: Mapping[str, str] = field(default_factory=dict)
    # NodePools whose next drifted node is a canary.
    unproven: Collection[str] = ()
    # By workload: why its pods stay where they are, after a move that failed.
    held_workloads: Mapping[str, str] = field(default_factory=dict)
    # NodePools that have been gone for long enough to be sure of it.
    deleted_pools: Collection[str] = ()

    @cached_property
    def unfit(self) -> set[str]:
        """The nodes that Azure is about to take, or that are starting and may never come up."""
        return {name for name, node in self.nodes.items() if node.notice or node.starting}

    @cached_property
    def bill(self) -> Bill:
        return Bill(self.snapshot)

    @cached_property
    def earliest(self) -> datetime:
        """When a move could start, which is when nodes must be old and still enough."""
        closed = self.calendar.closed(self.now)
        ahead = self.calendar.openings(self.now, self.now + YEAR) if closed else []
        return ahead[0][0] if ahead else self.now

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return {n.name: n for n in sorted(self.snapshot.objects.nodes, key=lambda n: n.name)}

    @cached_property
    def pods(self) -> Mapping[str, list[Pod]]:
        return pods_by_node(self.snapshot.objects)

    @cached_property
    def changed_at(self) -> dict[str, datetime | None]:
        """By node: the last that is known of a pod coming or going."""
        result = {}
        for name, node in self.nodes.items():
            starts = (pod.started_at for pod in self.pods[name] if not pod.is_node_agent)
            times = (node.created_at, self.last_change.get(name), *starts)
            result[name] = max(filter(None, times), default=None)
        return result

    @cached_property
    def pools(self) -> dict[str, NodePool]:
        """The nodes of a retired or deleted NodePool go within the default budget."""
        gone = (*self.settings.retired_node_pools, *self.deleted_pools)
        present = {p.name: p for p in self.snapshot.objects.node_pools if not p.deleting}
        return {name: NodePool(name) for name in gone} | present

    @cached_property
    def members(self) -> dict[str, list[Node]]:
        members: dict[str, list[Node]] = {}
        for node in self.nodes.values():
            members.setdefault(node.governor, []).append(node)
        return members

    @cached_property
    def pod_budgets(self) -> PodBudgets:
        return PodBudgets(self.snapshot.objects.pod_budgets, self.snapshot.objects.pods)

    @cached_property
    def replicas(self) -> Replicas:
        return Replicas(self.snapshot.objects)
