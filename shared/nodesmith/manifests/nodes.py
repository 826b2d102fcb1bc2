"""Nodes, and Karpenter's NodeClaims that have no node yet."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated

from msgspec import Meta, field, structs

from nodesmith.manifests.schema import (
    Condition,
    Metadata,
    Moment,
    Quantities,
    Schema,
    check_quantities,
    within_calendar,
)
from nodesmith.model import labels
from nodesmith.model.nodes import Node, Notice
from nodesmith.model.quantity import Resources, attachments, parse_resources
from nodesmith.model.taints import Taint

# The least notice that Azure documents for each event. A freeze lasts seconds, and is let pass.
_NOTICE_SECONDS = {"Preempt": 30, "Terminate": 300, "Redeploy": 600, "Reboot": 900}


class NodeCondition(Condition, frozen=True):
    message: str = ""
    last_transition_time: Moment = None

    def notice(self) -> Notice | None:
        """The node problem detector writes `Preempt Scheduled: Mon, 02 Mar 2026 19:01:45 GMT`."""
        if self.status != "True" or "Advisory" in self.message:
            return None
        said = f"{self.type} {self.reason} {self.message}"
        kind = next((kind for kind in _NOTICE_SECONDS if kind in said), "")
        if not (kind and self.type.endswith("Scheduled")):
            return None
        if written := re.search(r"\d\d? \w{3} \d{4} \d\d:\d\d:\d\d", self.message):
            with suppress(ValueError):
                due = datetime.strptime(f"{written[0]} Z", "%d %b %Y %H:%M:%S %z")
                return Notice(kind, within_calendar(due))
        since = within_calendar(self.last_transition_time)
        return Notice(kind, since and since + timedelta(seconds=_NOTICE_SECONDS[kind]))


class NodeInfo(Schema, frozen=True):
    kubelet_version: str = ""


class NodeSpec(Schema, frozen=True):
    provider_id: str = field(default="", name="providerID")
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeStatus(Schema, frozen=True):
    capacity: Quantities = {}
    allocatable: Quantities = {}
    conditions: tuple[NodeCondition, ...] = ()
    node_info: NodeInfo = NodeInfo()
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
        unready = [c for c in status.conditions if c.type == "Ready" and c.status != "True"]
        notices = filter(None, (condition.notice() for condition in status.conditions))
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
            ready=not unready,
            cordoned=self.spec.unschedulable,
            deleting=metadata.deletion_timestamp is not None,
            starting=self._awaited_by_karpenter(),
            created_at=within_calendar(metadata.creation_timestamp),
            version=status.node_info.kubelet_version.removeprefix("v"),
            unready_since=within_calendar(unready[0].last_transition_time) if unready else None,
            condemned=any(
                (c.type, c.status) == (labels.AKS + "NodeHealthy", "False")
                for c in status.conditions
            ),
            notice=max(notices, key=lambda notice: notice.is_final, default=None),
            unreadable=metadata.unreadable,
        )

    def _awaited_by_karpenter(self) -> bool:
        own = self.metadata.labels
        return labels.REGISTERED in own and labels.INITIALIZED not in own


class VolumeCount(Schema, frozen=True):
    count: Annotated[int, Meta(ge=0, lt=2**31)] | None = None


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
