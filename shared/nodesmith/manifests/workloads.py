"""Controllers, and the pods that they would create."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Annotated

from msgspec import Meta, structs

from nodesmith.errors import InputError
from nodesmith.manifests.pods import PodObject, PodSpec, Present
from nodesmith.manifests.schema import Condition, Metadata, Schema
from nodesmith.model.pods import DaemonSet, Pod

MAX_PODS = 1_000_000

Count = Annotated[int, Meta(ge=0, le=MAX_PODS)]


class PodTemplate(Schema, frozen=True):
    spec: PodSpec
    metadata: Metadata = Metadata()


class WorkloadSpec(Schema, frozen=True):
    template: PodTemplate
    replicas: Count = 1
    volume_claim_templates: tuple[Present, ...] = ()
    parallelism: Count = 1
    completions: Annotated[int, Meta(ge=0)] | None = None
    suspend: bool = False


class WorkloadStatus(Schema, frozen=True):
    succeeded: int = 0
    conditions: tuple[Condition, ...] = ()


class DaemonSetObject(Schema, frozen=True):
    metadata: Metadata
    spec: WorkloadSpec

    def model(self) -> DaemonSet:
        needs = self.spec.template.spec.needs()
        return DaemonSet(self.metadata.namespace, self.metadata.required_name(), needs)


class Workload(Schema, frozen=True):
    """A Deployment, ReplicaSet, ReplicationController, StatefulSet or Job."""

    kind: str
    metadata: Metadata
    spec: WorkloadSpec
    status: WorkloadStatus = WorkloadStatus()

    def __post_init__(self) -> None:
        self.metadata.required_name()

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.metadata.namespace, self.kind, self.metadata.required_name()

    @property
    def wanted(self) -> int:
        spec, status = self.spec, self.status
        if self.kind != "Job":
            return spec.replicas
        ended = any(
            c.type in ("Complete", "Failed") and c.status == "True" for c in status.conditions
        )
        if ended or spec.suspend:
            return 0
        if spec.completions is None:
            return 0 if status.succeeded else spec.parallelism
        return max(0, min(spec.parallelism, spec.completions - status.succeeded))

    def replica(self) -> Pod:
        namespace, kind, name = self.identity
        template = self.spec.template
        metadata = structs.replace(template.metadata, name=name, namespace=namespace)
        pod = PodObject(metadata=metadata, spec=template.spec).model()
        needs = pod.needs
        if self.spec.volume_claim_templates and "persistent volumes" not in needs.unchecked:
            needs = structs.replace(needs, unchecked=(*needs.unchecked, "persistent volumes"))
        return structs.replace(pod, needs=needs, owner_kind=kind, owner_name=name)


def controller_of(pod: Pod) -> tuple[str, str, str]:
    """A Deployment's pods belong to a ReplicaSet that is named after it and the template hash."""
    suffix = f"-{pod.labels.get('pod-template-hash', '')}"
    if pod.owner_kind == "ReplicaSet" and pod.owner_name.endswith(suffix):
        return pod.namespace, "Deployment", pod.owner_name.removesuffix(suffix)
    return pod.namespace, pod.owner_kind, pod.owner_name


def with_replicas(pods: Sequence[Pod], workloads: Sequence[Workload]) -> Iterator[Pod]:
    """`pods`, and the replicas that each workload still lacks, so that a dump counts once."""
    identities = {workload.identity for workload in workloads}
    managed = {
        w.identity: owner
        for w in workloads
        if (owner := (w.metadata.namespace, w.metadata.owner.kind, w.metadata.owner.name))
        in identities
    }
    top_level = [workload for workload in workloads if workload.identity not in managed]
    if (wanted := sum(workload.wanted for workload in top_level)) > MAX_PODS:
        raise InputError(f"the workloads ask for {wanted:,} pods; the limit is {MAX_PODS:,}")

    def top_owner(pod: Pod) -> tuple[str, str, str]:
        direct = (pod.namespace, pod.owner_kind, pod.owner_name)
        return managed.get(direct, direct) if direct in identities else controller_of(pod)

    alive = Counter(top_owner(pod) for pod in pods if not (pod.finished or pod.terminating))
    yield from pods
    taken = {pod.key for pod in pods}
    for workload in top_level:
        replica = workload.replica()
        names = (f"{replica.name}-{i}" for i in count())
        unused = (name for name in names if f"{replica.namespace}/{name}" not in taken)
        for name in islice(unused, max(0, workload.wanted - alive[workload.identity])):
            taken.add(f"{replica.namespace}/{name}")
            yield structs.replace(replica, name=name)


def surviving(pods: Iterable[Pod], applied: Sequence[Workload]) -> Iterator[Pod]:
    """The live pods that would remain once `applied` has been rolled out."""
    replicas = {workload.identity: workload.replica().needs for workload in applied}
    places = {workload.identity: workload.wanted for workload in applied}
    # Controllers scale down by deleting pods that have no node first.
    for pod in sorted(pods, key=lambda pod: not pod.node):
        owner = controller_of(pod)
        if owner in replicas and not (pod.finished or pod.terminating):
            new, old = replicas[owner], pod.needs
            same = (new.amounts, new.node_terms) == (old.amounts, old.node_terms)
            if not (same and set(new.tolerations) <= set(old.tolerations) and places[owner]):
                continue
            places[owner] -= 1
        yield pod
