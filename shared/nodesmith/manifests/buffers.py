"""CapacityBuffers, as the imaginary pods that they keep room for."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated

from msgspec import Meta, structs

from nodesmith.manifests.admission import Admission
from nodesmith.manifests.schema import Metadata, Quantities, Schema, check_quantities
from nodesmith.manifests.workloads import PodTemplate, Workload, WorkloadSpec
from nodesmith.model.finding import Subject
from nodesmith.model.pods import BUFFER, Pod
from nodesmith.model.quantity import count_out_of, parse_resources

MOST_PODS = 16_384
MOST_PODS_OF_ALL = 100_000
_STRATEGY = "buffer.x-k8s.io/active-capacity"
# Below any that a pod can have, so that real pods are planned first.
_PRIORITY = -(2**31) - 1


class Reference(Schema, frozen=True):
    name: str
    kind: str = "PodTemplate"


class BufferSpec(Schema, frozen=True):
    pod_template_ref: Reference | None = None
    scalable_ref: Reference | None = None
    replicas: Annotated[int, Meta(ge=0)] | None = None
    percentage: Annotated[int, Meta(ge=0, le=10**6)] | None = None
    limits: Quantities = {}
    provisioning_strategy: str = _STRATEGY

    def __post_init__(self) -> None:
        check_quantities(self.limits)


class TemplateObject(Schema, frozen=True):
    """A PodTemplate."""

    metadata: Metadata
    template: PodTemplate

    def workload(self) -> Workload:
        return Workload(self.metadata, WorkloadSpec(self.template, replicas=0), "PodTemplate")


class CapacityBuffer(Schema, frozen=True):
    metadata: Metadata
    spec: BufferSpec

    def wanted(self, sources: Mapping[Subject, Workload], admission: Admission) -> tuple[Pod, int]:
        """Return its pod, and how many. Raises ValueError if it cannot be followed."""
        spec, name = self.spec, self.metadata.name
        if spec.provisioning_strategy != _STRATEGY:
            raise ValueError(f"the only provisioningStrategy is {_STRATEGY}")
        reference = spec.pod_template_ref or spec.scalable_ref
        if reference is None or (spec.pod_template_ref and spec.scalable_ref):
            raise ValueError("it needs one of podTemplateRef and scalableRef")
        source = sources.get(Subject(reference.kind, reference.name, self.metadata.namespace))
        if source is None:
            raise ValueError(f"{reference.kind} {reference.name} was not found")
        pod = source.replica(admission)
        needs = structs.replace(pod.needs, priority=_PRIORITY)
        pod = structs.replace(
            pod, needs=needs, volumes=(), owner_kind=BUFFER, owner_name=name, do_not_disrupt=""
        )
        return structs.replace(pod, safe_to_evict=True), self._count(source, pod)

    def _count(self, source: Workload, pod: Pod) -> int:
        spec, requests = self.spec, pod.needs.requests
        share = spec.percentage and count_out_of(f"{spec.percentage}%", source.wanted)
        asked = [count for count in (spec.replicas, share) if count is not None]
        limits = parse_resources(spec.limits).items()
        caps = [limit // requests[resource] for resource, limit in limits if resource in requests]
        if not (asked or caps):
            raise ValueError("it needs replicas, a percentage, or a limit on what its pods request")
        if (count := min([max(asked), *caps] if asked else caps)) > MOST_PODS:
            raise ValueError(f"it asks for {count:,} pods, and the limit is {MOST_PODS:,}")
        return count


def headroom(
    buffers: Iterable[CapacityBuffer], sources: Mapping[Subject, Workload], admission: Admission
) -> tuple[list[Pod], dict[Subject, str]]:
    """Return the pods of all buffers, and why any buffer is not used."""
    wanted, faults, asked = {}, {}, Counter[str]()
    for buffer in buffers:
        subject = Subject("CapacityBuffer", buffer.metadata.name, buffer.metadata.namespace)
        try:
            wanted[subject] = buffer.wanted(sources, admission)
            asked[subject.namespace] += wanted[subject][1]
        except ValueError as error:
            faults[subject] = str(error)
    pods: list[Pod] = []
    # The namespace that asks for most is the one that meets the limit.
    for subject in sorted(wanted, key=lambda each: asked[each.namespace]):
        pod, count = wanted[subject]
        if len(pods) + count > MOST_PODS_OF_ALL:
            faults[subject] = f"with it, the buffers pass their limit of {MOST_PODS_OF_ALL:,} pods"
        else:
            pods += (structs.replace(pod, name=f"{subject.name}-buffer-{i}") for i in range(count))
    return pods, faults
