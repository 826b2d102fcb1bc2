"""Controllers, and the pods that they would create."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice
from typing import Annotated

from msgspec import Meta, structs

from nodesmith.manifests.admission import Admission
from nodesmith.manifests.containers import most
from nodesmith.manifests.jobs import PodFailurePolicy
from nodesmith.manifests.limits import MAX_PODS, check_replicas
from nodesmith.manifests.pods import PodObject, PodSpec
from nodesmith.manifests.schema import Condition, Metadata, Schema
from nodesmith.manifests.storage import Claim
from nodesmith.model.digest import digest
from nodesmith.model.finding import Subject
from nodesmith.model.labels import SAFE_TO_EVICT
from nodesmith.model.pods import POD_NAME, Pod
from nodesmith.model.taints import Toleration

Count = Annotated[int, Meta(ge=0, le=MAX_PODS)]

_REVISION_LABELS = {"Deployment": "pod-template-hash", "StatefulSet": "controller-revision-hash"}
_DAEMON_TOLERATIONS = (
    *(
        Toleration(f"node.kubernetes.io/{name}", "Exists", effect="NoExecute")
        for name in ("not-ready", "unreachable")
    ),
    *(
        Toleration(f"node.kubernetes.io/{name}", "Exists", effect="NoSchedule")
        for name in ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
    ),
)


class TemplateMetadata(Schema, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class PodTemplate(Schema, frozen=True):
    spec: PodSpec
    metadata: TemplateMetadata = TemplateMetadata()


class Ordinals(Schema, frozen=True):
    start: Annotated[int, Meta(ge=0, lt=2**31)] = 0


class RollingUpdate(Schema, frozen=True):
    max_surge: int | str = "25%"
    max_unavailable: int | str = "25%"


class Strategy(Schema, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = RollingUpdate()

    def surge_bar(self) -> str:
        if self.type == "Recreate":
            return "its Deployment has the Recreate strategy"
        barred = self.rolling_update.max_surge in (0, "0", "0%")
        return "its Deployment has maxSurge: 0" if barred else ""


class WorkloadSpec(Schema, frozen=True):
    template: PodTemplate
    replicas: Count = 1
    ordinals: Ordinals = Ordinals()
    volume_claim_templates: tuple[Claim, ...] = ()
    parallelism: Count = 1
    completions: Annotated[int, Meta(ge=0)] | None = None
    suspend: bool = False
    paused: bool = False
    strategy: Strategy = Strategy()
    pod_failure_policy: PodFailurePolicy = PodFailurePolicy()


class WorkloadStatus(Schema, frozen=True):
    succeeded: int = 0
    conditions: tuple[Condition, ...] = ()


class Workload(Schema, frozen=True):
    """A Deployment, ReplicaSet, ReplicationController, StatefulSet, Job or DaemonSet."""

    metadata: Metadata
    spec: WorkloadSpec
    # The API server leaves it out of the items of a list.
    kind: str = "DaemonSet"
    status: WorkloadStatus = WorkloadStatus()

    @property
    def identity(self) -> Subject:
        return Subject(self.kind, self.metadata.required_name(), self.metadata.namespace)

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

    def pod_object(self, sibling: Pod | None = None) -> PodObject:
        """With the labels that the controller adds. A `sibling` tells the present revision."""
        kind, name, namespace = self.identity
        template = self.spec.template
        added = {"job-name": name, "batch.kubernetes.io/job-name": name} if kind == "Job" else {}
        if key := _REVISION_LABELS.get(kind):
            added[key] = (sibling and sibling.labels.get(key)) or digest(self.identity, 10)
        metadata = Metadata(
            name=name,
            namespace=namespace,
            labels=added | template.metadata.labels,
            annotations=template.metadata.annotations,
        )
        return PodObject(metadata=metadata, spec=template.spec)

    def replica(self, admission: Admission, sibling: Pod | None = None) -> Pod:
        pod = admission.admit(self.pod_object(sibling)).model()
        needs = pod.needs
        if self.kind == "DaemonSet":
            needs = structs.replace(needs, tolerations=needs.tolerations + _DAEMON_TOLERATIONS)
        volumes = pod.volumes + tuple(
            claim.for_each_pod(f"{claim.metadata.name}-{POD_NAME}")
            for claim in self.spec.volume_claim_templates
        )
        return structs.replace(
            pod,
            needs=needs,
            volumes=volumes,
            owner_kind=self.kind,
            owner_name=pod.name,
            runs_job=self.kind == "Job"
            and self.spec.template.metadata.annotations.get(SAFE_TO_EVICT) != "true",
        )


def controller_of(pod: Pod) -> Subject:
    """A Deployment's pods belong to a ReplicaSet that is named after it and the template hash."""
    suffix = f"-{pod.labels.get('pod-template-hash', '')}"
    if pod.owner_kind == "ReplicaSet" and pod.owner_name.endswith(suffix):
        return Subject("Deployment", pod.owner_name.removesuffix(suffix), pod.namespace)
    return Subject(pod.owner_kind, pod.owner_name, pod.namespace)


def controllers_to_ask(pods: Iterable[Pod]) -> set[Subject]:
    """Return the controllers that `with_waivers` needs for these pods."""
    at_risk = (pod for pod in pods if not pod.finished and _may_be_waived(pod))
    kinds = ("Job", "Deployment", "StatefulSet")
    return {controller for controller in map(controller_of, at_risk) if controller.kind in kinds}


def with_waivers(pods: Iterable[Pod], workloads: Iterable[Workload]) -> Iterator[Pod]:
    """Yield the pods, less the work and data that their controllers show to be expendable."""
    controllers = {workload.identity: workload.spec for workload in workloads}
    for pod in pods:
        if _may_be_waived(pod) and (spec := controllers.get(controller_of(pod))):
            written = spec.template.spec
            own = {each.name for each in (*written.init_containers, *written.containers)}
            # A container that the template lacks was injected, unless it is of another revision.
            injected = set(pod.containers) - own if own <= set(pod.containers) else set()
            pod = structs.replace(
                pod,
                runs_job=pod.runs_job and not spec.pod_failure_policy.ignores_disruption,
                empty_dirs=tuple(
                    e for e in pod.empty_dirs if not injected.issuperset(e.containers)
                ),
            )
        yield pod


def _may_be_waived(pod: Pod) -> bool:
    return pod.runs_job or len(pod.containers) > 1


def with_replicas(
    pods: Sequence[Pod], workloads: Sequence[Workload], admission: Admission
) -> Iterator[Pod]:
    """`pods`, and the replicas that each workload still lacks, so that a dump counts once."""
    identities = {workload.identity for workload in workloads}
    owners = {
        w.identity: Subject(w.metadata.owner.kind, w.metadata.owner.name, w.metadata.namespace)
        for w in workloads
    }
    top_level = [workload for workload in workloads if owners[workload.identity] not in identities]
    check_replicas((w.replica(admission), w.wanted) for w in top_level if w.wanted)

    def top_owner(pod: Pod) -> Subject:
        direct = Subject(pod.owner_kind, pod.owner_name, pod.namespace)
        if direct not in identities:
            # Without the hash among its labels, only its ReplicaSet's name tells.
            names = (direct.name, direct.name.rpartition("-")[0]) * (direct.kind == "ReplicaSet")
            likely = (Subject("Deployment", name, pod.namespace) for name in names)
            return next((s for s in (controller_of(pod), *likely) if s in identities), direct)
        return owners[direct] if owners[direct] in identities else direct

    alive: dict[Subject, list[Pod]] = {}
    for pod in pods if workloads else ():
        if not (pod.finished or pod.terminating):
            alive.setdefault(top_owner(pod), []).append(pod)
    yield from pods
    taken = {pod.key for pod in pods}
    for workload in top_level:
        siblings = alive.get(workload.identity, [])
        if (lacking := workload.wanted - len(siblings)) <= 0:
            continue
        # In a rollout, the pods that have no node yet are of the new revision.
        newest = min(siblings, key=lambda pod: (bool(pod.node), pod.name), default=None)
        replica = workload.replica(admission, newest)
        names = (f"{replica.name}-{i}" for i in count(workload.spec.ordinals.start))
        unused = (name for name in names if f"{replica.namespace}/{name}" not in taken)
        for name in islice(unused, lacking):
            taken.add(f"{replica.namespace}/{name}")
            yield _named(replica, name)


def _named(replica: Pod, name: str) -> Pod:
    if replica.owner_kind != "StatefulSet":
        return structs.replace(replica, name=name)
    own = {
        "statefulset.kubernetes.io/pod-name": name,
        "apps.kubernetes.io/pod-index": name.rpartition("-")[2],
    }
    return structs.replace(replica, name=name, labels={**replica.labels, **own})


def as_they_run(daemons: Iterable[Pod], pods: Iterable[Pod]) -> Iterator[Pod]:
    """A webhook or an autoscaler may have given a DaemonSet's pods more than its template asks."""
    own = (pod for pod in pods if pod.owner_kind == "DaemonSet" and pod.started_at)
    newest = {controller_of(p): p for p in sorted(own, key=lambda p: (p.started_at, p.name))}
    for daemon in daemons:
        running = newest.get(controller_of(daemon), daemon)
        amounts = tuple(sorted(most([daemon.needs.requests, running.needs.requests]).items()))
        yield structs.replace(daemon, needs=structs.replace(daemon.needs, amounts=amounts))


def surviving(
    pods: Iterable[Pod], applied: Sequence[Workload], admission: Admission
) -> Iterator[Pod]:
    """The live pods that would remain once `applied` has been rolled out."""
    workloads = {workload.identity: workload for workload in applied}
    kept: Counter[Subject] = Counter()
    # Controllers scale down by deleting pods that have no node first.
    for pod in sorted(pods, key=lambda pod: not pod.node) if applied else pods:
        workload = workloads.get(controller_of(pod)) if applied else None
        if workload and not (pod.finished or pod.terminating):
            new, old = workload.replica(admission, pod).needs, pod.needs
            # The API server adds tolerations of its own.
            same = structs.replace(new, tolerations=old.tolerations) == old
            same &= set(new.tolerations) <= set(old.tolerations)
            if not same or kept[workload.identity] == workload.wanted:
                continue
            kept[workload.identity] += 1
        yield pod
