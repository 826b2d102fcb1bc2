"""Pods and pod templates."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta

from nodesmith.manifests.schema import (
    Condition,
    Expression,
    Metadata,
    Quantities,
    Schema,
    check_quantities,
)
from nodesmith.model import labels
from nodesmith.model.pods import Needs, Pod
from nodesmith.model.quantity import PODS, parse_resources, total
from nodesmith.model.requirements import Requirement, Term
from nodesmith.model.taints import Toleration


class ResourceRequirements(Schema, frozen=True):
    requests: Quantities = {}
    limits: Quantities = {}

    def __post_init__(self) -> None:
        check_quantities(self.requests, self.limits)

    def effective(self) -> dict[str, int]:
        """The API server turns a limit without a request into the request."""
        return parse_resources(self.limits | self.requests)


class Port(Schema, frozen=True):
    host_port: int = 0


class Container(Schema, frozen=True):
    resources: ResourceRequirements = ResourceRequirements()
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()


class NodeSelectorTerm(Schema, frozen=True):
    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()

    def term(self) -> Term:
        return tuple(e.requirement() for e in self.match_expressions + self.match_fields)


class NodeSelector(Schema, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...]


class PreferredTerm(Schema, frozen=True):
    weight: int
    preference: NodeSelectorTerm


class NodeAffinity(Schema, frozen=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: tuple[PreferredTerm, ...] = ()


class Affinity(Schema, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: dict[str, Any] = {}
    pod_anti_affinity: dict[str, Any] = {}


class Present(Schema, frozen=True):
    """An object whose contents do not matter."""


class Volume(Schema, frozen=True):
    persistent_volume_claim: Present | None = None
    ephemeral: Present | None = None
    azure_disk: Present | None = None


class PodSpec(Schema, frozen=True):
    containers: Annotated[tuple[Container, ...], Meta(min_length=1)]
    init_containers: tuple[Container, ...] = ()
    resources: ResourceRequirements = ResourceRequirements()
    overhead: Quantities = {}
    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    priority: int | None = None
    host_network: bool = False
    scheduler_name: str = "default-scheduler"
    runtime_class_name: str = ""
    scheduling_gates: tuple[Present, ...] = ()
    topology_spread_constraints: tuple[Present, ...] = ()
    resource_claims: tuple[Present, ...] = ()
    volumes: tuple[Volume, ...] = ()

    def needs(self) -> Needs:
        affinity = self.affinity.node_affinity
        selector = tuple(Requirement(k, "In", (v,)) for k, v in sorted(self.node_selector.items()))
        required = affinity.required_during_scheduling_ignored_during_execution
        # A term with no expressions matches no node.
        terms = [t for r in required.node_selector_terms if (t := r.term())] if required else [()]
        preferred = sorted(
            affinity.preferred_during_scheduling_ignored_during_execution, key=lambda p: -p.weight
        )
        return Needs(
            amounts=tuple(sorted((name, n) for name, n in self._requests().items() if n)),
            node_terms=tuple(selector + term for term in terms),
            preferred_terms=tuple(term for p in preferred if (term := p.preference.term())),
            tolerations=self.tolerations,
            priority=self.priority or 0,
            unchecked=tuple(self._unchecked()),
        )

    def _requests(self) -> dict[str, int]:
        """The most that the pod holds at once: while it starts, or once it runs."""
        sidecars: dict[str, int] = {}
        moments = []
        for container in self.init_containers:
            moment = total([sidecars, container.resources.effective()])
            moments.append(moment)
            if container.restart_policy == "Always":
                sidecars = moment
        moments.append(total([sidecars, *(c.resources.effective() for c in self.containers)]))
        peak = {name: max(m.get(name, 0) for m in moments) for name in total(moments)}
        # A pod-level limit stands in for the request only where no container asks for any.
        pod_level = parse_resources(self.resources.limits) | peak
        pod_level |= parse_resources(self.resources.requests)
        return total([pod_level, parse_resources(self.overhead), {PODS: 1}])

    def _unchecked(self) -> Iterator[str]:
        ports = [port for c in self.containers + self.init_containers for port in c.ports]
        if any(self.affinity.pod_affinity.values()):
            yield "pod affinity"
        if any(self.affinity.pod_anti_affinity.values()):
            yield "pod anti-affinity"
        if self.topology_spread_constraints:
            yield "topology spread"
        if any(port.host_port or self.host_network for port in ports):
            yield "host ports"
        if any(volume != Volume() for volume in self.volumes):
            yield "persistent volumes"
        if self.resource_claims:
            yield "resource claims"
        if self.scheduler_name not in ("", "default-scheduler"):
            yield f"scheduler {self.scheduler_name}"
        # Admission sets the priority, and has by then copied the RuntimeClass into the pod.
        if self.runtime_class_name and self.priority is None:
            yield f"RuntimeClass {self.runtime_class_name}"


class PodStatus(Schema, frozen=True):
    phase: str = "Pending"
    nominated_node_name: str = ""
    start_time: Annotated[datetime, Meta(tz=True)] | None = None
    conditions: tuple[Condition, ...] = ()


class PodObject(Schema, frozen=True):
    metadata: Metadata
    spec: PodSpec
    status: PodStatus = PodStatus()

    def model(self) -> Pod:
        metadata, status = self.metadata, self.status
        return Pod(
            namespace=metadata.namespace,
            name=metadata.required_name(),
            needs=self.spec.needs(),
            uid=metadata.uid,
            labels=metadata.labels,
            owner_kind=metadata.owner.kind,
            owner_name=metadata.owner.name,
            node=self.spec.node_name,
            nominated_node=status.nominated_node_name,
            unschedulable=any(
                c.type == "PodScheduled" and c.reason == "Unschedulable" for c in status.conditions
            ),
            gated=bool(self.spec.scheduling_gates),
            terminating=metadata.deletion_timestamp is not None,
            finished=status.phase in ("Succeeded", "Failed"),
            started_at=status.start_time,
            do_not_disrupt=metadata.annotations.get(labels.DO_NOT_DISRUPT, ""),
            safe_to_evict=metadata.annotations.get(labels.SAFE_TO_EVICT) != "false",
        )
