"""Nodes, and Karpenter's NodeClaims that have no node yet."""

from collections.abc import Iterable, Sequence

from msgspec import field, structs

from nodesmith.manifests.schema import Condition, Metadata, Quantities, Schema, check_quantities
from nodesmith.model import labels
from nodesmith.model.nodes import Node
from nodesmith.model.quantity import Resources, attachments, parse_resources
from nodesmith.model.taints import Taint


class NodeSpec(Schema, frozen=True):
    provider_id: str = field(default="", name="providerID")
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Schema, frozen=True):
    capacity: Quantities = {}
    allocatable: Quantities = {}
    conditions: tuple[Condition, ...] = ()
    # These two are a NodeClaim's.
    node_name: str = ""
    provider_id: str = field(default="", name="providerID")

    def __post_init__(self) -> None:
        check_quantities(self.capacity, self.allocatable)


class NodeObject(Schema, frozen=True):
    metadata: Metadata
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    def model(self, volume_limits: Resources | None = None) -> Node:
        metadata, status = self.metadata, self.status
        ready = [c.status == "True" for c in status.conditions if c.type == "Ready"]
        allocatable = parse_resources(status.allocatable or status.capacity)
        return Node(
            name=metadata.required_name(),
            labels=metadata.labels,
            annotations=metadata.annotations,
            allocatable=allocatable | dict(volume_limits or {}),
            capacity=parse_resources(status.capacity or status.allocatable),
            taints=self.spec.taints,
            provider_id=self.spec.provider_id or status.provider_id,
            resource_version=metadata.resource_version,
            # A node written by hand has no conditions, and is meant to be usable.
            ready=all(ready),
            cordoned=self.spec.unschedulable,
            deleting=metadata.deletion_timestamp is not None,
            starting=self._awaited_by_karpenter(),
        )

    def _awaited_by_karpenter(self) -> bool:
        own = self.metadata.labels
        return labels.REGISTERED in own and labels.INITIALIZED not in own


class VolumeCount(Schema, frozen=True):
    count: int | None = None


class CsiDriver(Schema, frozen=True):
    name: str
    allocatable: VolumeCount = VolumeCount()


class CsiNodeSpec(Schema, frozen=True):
    drivers: tuple[CsiDriver, ...] | None = None


class CsiNode(Schema, frozen=True):
    metadata: Metadata
    spec: CsiNodeSpec = CsiNodeSpec()

    def limits(self) -> Resources:
        counts = ((driver.name, driver.allocatable.count) for driver in self.spec.drivers or ())
        return {attachments(name): count for name, count in counts if count is not None}


def unregistered_claims(claims: Iterable[NodeObject], nodes: Sequence[Node]) -> tuple[Node, ...]:
    """The capacity that Karpenter has in flight, as starting nodes."""
    present = {node.provider_id.lower() for node in nodes if node.provider_id}
    return tuple(
        structs.replace(claim.model(), ready=False, starting=True)
        for claim in claims
        if not claim.status.node_name and claim.status.provider_id.lower() not in present
    )
