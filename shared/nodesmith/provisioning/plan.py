"""What the planner answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nodesmith.model.labels import HOSTNAME, zone_label
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.model.quantity import CPU, DISKS, MEMORY, PODS, Resources, is_extended
from nodesmith.model.snapshot import NodeModel
from nodesmith.provisioning.offerings import Offering
from nodesmith.scheduling.allocatable import capacity
from nodesmith.scheduling.census import Site
from nodesmith.scheduling.refusal import Refusal


@dataclass(frozen=True)
class NewNode:
    name: str
    offering: Offering
    pods: tuple[Pod, ...]
    allocatable: Resources
    # By the pods and the DaemonSets together.
    requested: Resources
    # The same pods, as `Node.bought_for` counts them.
    bought_for: Mapping[str, int]
    # Its labels and taints.
    site: Site
    # Of every resource, whether or not its pods ask for it.
    offers: Resources

    @property
    def awaited(self) -> list[str]:
        """What a device plugin must advertise before it is of use."""
        return [name for name, amount in self.requested.items() if amount and is_extended(name)]

    @cached_property
    def node(self) -> Node:
        """As it will be once it is Ready."""
        template = self.offering.template
        whole = capacity(self.offering.sku.size, template.max_pods, template.node_class.os_disk_gb)
        return Node(
            name=self.name,
            labels={**self.site.labels, HOSTNAME: self.name},
            allocatable={**self.offers, **self.allocatable},
            capacity={**self.offering.further_resources, **whole},
            taints=self.site.taints,
        )


@dataclass(frozen=True)
class Plan:
    region: str
    node_model: NodeModel
    nodes: tuple[NewNode, ...] = ()
    # Pending pods that fit on present or starting nodes, by node.
    existing: tuple[tuple[str, tuple[Pod, ...]], ...] = ()
    unschedulable: tuple[tuple[Pod, Refusal], ...] = ()
    warnings: tuple[str, ...] = ()
    # The pods that have a node, in an order in which the scheduler accepts each on its node.
    order: tuple[Pod, ...] = ()
    # No nodes that hold the pods of `nodes` cost less.
    lower_bound: float = 0

    @property
    def usd_per_hour(self) -> float:
        return round(sum((node.offering.price for node in self.nodes), 0.0), 6)

    @property
    def gap(self) -> float:
        """The share of the cost that a better plan could save at the very most."""
        return round(1 - self.lower_bound / self.usd_per_hour, 6) if self.usd_per_hour else 0.0

    def to_json(self) -> dict[str, Any]:
        """The output of `nodesmith plan -o json`. Keys may be added, and never removed."""
        return {
            "usdPerHour": self.usd_per_hour,
            "lowerBoundUsdPerHour": self.lower_bound,
            "gap": self.gap,
            "nodes": [self.node_json(node) for node in self.nodes],
            "existing": [
                {"name": name, "pods": [pod.key for pod in pods]} for name, pods in self.existing
            ],
            "unschedulable": [
                {"pod": pod.key, "code": refusal.rule.value, "reason": refusal.reason}
                for pod, refusal in self.unschedulable
            ],
            "warnings": list(self.warnings),
            "region": self.region,
            "nodeModel": self.node_model.value,
        }

    def node_json(self, node: NewNode) -> dict[str, Any]:
        sku = node.offering.sku
        return {
            "name": node.name,
            "nodePool": node.offering.template.pool.name,
            "vmSize": sku.size.name,
            "zone": zone_label(self.region, sku.zone),
            "capacityType": sku.capacity_type,
            "usdPerHour": node.offering.price,
            "listUsdPerHour": sku.price,
            "coveredBy": sku.covered_by or None,
            "pods": [pod.key for pod in node.pods],
            "labels": dict(sorted(node.offering.template.labels.items())),
            "allocatable": amounts_json(node.allocatable),
            "requested": amounts_json(node.requested),
        }


def launch_text(node: Mapping[str, Any]) -> str:
    return "a {vmSize} ({capacityType}, zone {zone}) from NodePool {nodePool}".format(**node)


def amounts_json(amounts: Resources) -> dict[str, int]:
    names = {CPU: "milliCpu", MEMORY: "memoryBytes", PODS: "pods", DISKS: "dataDisks"}
    return {names.get(name, name): amount for name, amount in amounts.items()}
