"""Pods and pod templates."""

import re
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, structs

from nodesmith.manifests.affinity import Affinity, SpreadConstraint
from nodesmith.manifests.containers import (
    Container,
    ContainerStatus,
    ResourceRequirements,
    peak_requests,
)
from nodesmith.manifests.local_data import pod_data
from nodesmith.manifests.schema import (
    Condition,
    Metadata,
    Moment,
    Present,
    Quantities,
    Schema,
    check_quantities,
    within_calendar,
)
from nodesmith.manifests.storage import PodVolume
from nodesmith.model import labels
from nodesmith.model.pods import Needs, Pod
from nodesmith.model.quantity import LARGEST, PODS, parse_resources, total
from nodesmith.model.requirements import equal_to
from nodesmith.model.taints import Toleration

# Planning takes time with the square of a pod's rules.
MOST_RULES = 200
# As many as AKS allows on a node.
_ALL_POD_SLOTS = 250


class PodOs(Schema, frozen=True):
    name: str = "linux"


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
    priority_class_name: str = ""
    os: PodOs = PodOs()
    host_network: bool = False
    scheduler_name: str = "default-scheduler"
    runtime_class_name: str = ""
    service_account_name: str = ""
    scheduling_gates: tuple[Present, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    resource_claims: tuple[Present, ...] = ()
    volumes: tuple[PodVolume, ...] = ()
    termination_grace_period_seconds: int = 30

    def __post_init__(self) -> None:
        check_quantities(self.overhead)


class PodStatus(Schema, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    nominated_node_name: str = ""
    start_time: Moment = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()

    def says(self, kind: str, reason: str) -> bool:
        return any((c.type, c.reason) == (kind, reason) for c in self.conditions)


class PodObject(Schema, frozen=True):
    metadata: Metadata
    spec: PodSpec
    status: PodStatus = PodStatus()

    def model(self) -> Pod:
        metadata, status = self.metadata, self.status
        cost = metadata.annotations.get(labels.DELETION_COST, "0")
        containers = (*self.spec.init_containers, *self.spec.containers)
        host_paths, empty_dirs = pod_data(self.spec.volumes, containers, metadata.annotations)
        safe_to_evict = metadata.annotations.get(labels.SAFE_TO_EVICT)
        pod = Pod(
            namespace=metadata.namespace,
            name=metadata.required_name(),
            needs=self._within_limit(self._needs()),
            uid=metadata.uid,
            labels=metadata.labels,
            volumes=tuple(volume for each in self.spec.volumes if (volume := each.model())),
            owner_kind=metadata.owner.kind,
            owner_name=metadata.owner.name,
            node=self.spec.node_name,
            nominated_node=status.nominated_node_name,
            unschedulable=status.says("PodScheduled", "Unschedulable"),
            gated=bool(self.spec.scheduling_gates),
            terminating=metadata.deletion_timestamp is not None,
            finished=status.phase in ("Succeeded", "Failed"),
            started_at=within_calendar(status.start_time),
            do_not_disrupt=metadata.annotations.get(labels.DO_NOT_DISRUPT, ""),
            safe_to_evict=safe_to_evict != "false",
            ready=self._is_ready(),
            grace_seconds=min(max(self.spec.termination_grace_period_seconds, 0), 10**8),
            deletion_cost=int(cost) if re.fullmatch("-?[0-9]{1,10}", cost) else 0,
            running=status.phase == "Running",
            runs_job=metadata.owner.kind == "Job" and safe_to_evict != "true",
            host_paths=host_paths,
            empty_dirs=empty_dirs,
            containers=tuple(each.name for each in containers) if empty_dirs else (),
            service_account=self.spec.service_account_name,
        )
        # A DaemonSet's pod is never moved, and would otherwise keep every node.
        if metadata.unreadable and not pod.is_node_agent:
            return _unreadable(pod, metadata.unreadable)
        return pod

    def _is_ready(self) -> bool:
        for condition in self.status.conditions:
            if condition.type == "Ready":
                return condition.status == "True"
        # A pod written by hand has no conditions, and is meant to be working.
        by_hand = bool(self.spec.node_name) and not self.metadata.uid
        return by_hand or self.status.phase == "Running"

    def _within_limit(self, needs: Needs) -> Needs:
        """Kubernetes admits such a pod, so it must not stop the others from being planned."""
        between_pods = len(needs.affinity) + len(needs.anti_affinity) + len(needs.spreads)
        if (rules := between_pods + len(needs.preferred_terms)) <= MOST_RULES:
            return needs
        return structs.replace(
            needs,
            affinity=(),
            spreads=(),
            preferred_terms=(),
            # On its node, it still keeps other pods away.
            anti_affinity=needs.anti_affinity if self.spec.node_name else (),
            blocked=f"The pod has {rules:,} affinity and spread rules; the limit is {MOST_RULES}.",
        )

    def _needs(self) -> Needs:
        spec, affinity = self.spec, self.spec.affinity
        own = (self.metadata.namespace, self.metadata.labels)
        # The scheduler ignores `os`, but a kubelet of another system refuses the pod.
        system = {} if spec.os.name == "linux" else {labels.OS: spec.os.name}
        selector, required = equal_to(system | spec.node_selector), affinity.node_affinity.required
        lasting = (*spec.containers, *(c for c in spec.init_containers if c.is_sidecar))
        return Needs(
            amounts=tuple(sorted((k, min(n, LARGEST)) for k, n in self._requests().items() if n)),
            node_terms=tuple(selector + term for term in (required.terms() if required else [()])),
            preferred_terms=affinity.node_affinity.preferred_terms(),
            tolerations=spec.tolerations,
            priority=spec.priority or 0,
            affinity=affinity.pod_affinity.terms(*own),
            anti_affinity=affinity.pod_anti_affinity.terms(*own),
            spreads=tuple(each.model(*own) for each in spec.topology_spread_constraints),
            ports=tuple(sorted({p for c in lasting for p in c.host_ports(spec.host_network)})),
            unchecked=tuple(self._unchecked()),
        )

    def _requests(self) -> dict[str, int]:
        spec, status = self.spec, self.status
        held = {
            c.name: c.held() for c in status.container_statuses + status.init_container_statuses
        }
        refused = status.says("PodResizePending", "Infeasible")
        peak = peak_requests(spec.init_containers, spec.containers, held, refused)
        # A pod-level limit stands in for the request only where no container asks for any.
        pod_level = parse_resources(spec.resources.limits) | peak
        pod_level |= parse_resources(spec.resources.requests)
        return total([pod_level, parse_resources(spec.overhead), {PODS: 1}])

    def _unchecked(self) -> Iterator[str]:
        spec = self.spec
        if spec.resource_claims:
            yield "resource claims"
        if spec.scheduler_name not in ("", "default-scheduler"):
            yield f"scheduler {spec.scheduler_name}"
        if spec.runtime_class_name and not self.metadata.uid:
            yield f"RuntimeClass {spec.runtime_class_name}, which is not in the input"


def _unreadable(pod: Pod, fault: str) -> Pod:
    """Have the pod fill its node, since nobody knows how much it takes or whom it keeps away."""
    amounts = tuple(sorted((pod.needs.requests | {PODS: _ALL_POD_SLOTS}).items()))
    needs = structs.replace(pod.needs, amounts=amounts, blocked=f"The pod cannot be read: {fault}.")
    return structs.replace(pod, needs=needs, unreadable=f"it cannot be read: {fault}")
