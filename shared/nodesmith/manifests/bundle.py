"""A set of objects, from files or from a cluster, and the cluster that they describe."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec
from msgspec import structs

from nodesmith.manifests.admission import Admission, LimitRange, PriorityClass, RuntimeClass
from nodesmith.manifests.availability import Pdb, ServiceObject
from nodesmith.manifests.binding import Storage
from nodesmith.manifests.buffers import CapacityBuffer, TemplateObject, headroom
from nodesmith.manifests.documents import Document, Source, read_documents
from nodesmith.manifests.kinds import GROUPS, misspelling
from nodesmith.manifests.limits import check_counts
from nodesmith.manifests.local_data import with_local_volumes
from nodesmith.manifests.nodeclasses import read_node_class
from nodesmith.manifests.nodepools import read_node_pool
from nodesmith.manifests.nodes import CsiNode, NodeObject, unregistered_claims
from nodesmith.manifests.overlays import read_overlay
from nodesmith.manifests.pod_fields import misspelt_fields
from nodesmith.manifests.pods import PodObject
from nodesmith.manifests.saved import SNAPSHOT, Saved, read_saved
from nodesmith.manifests.schema import Named
from nodesmith.manifests.storage import Claim, PersistentVolume, StorageClass
from nodesmith.manifests.unreadable import warnings_about
from nodesmith.manifests.usage import Hpa, PodMetrics, Vpa
from nodesmith.manifests.workloads import (
    Workload,
    as_they_run,
    surviving,
    with_replicas,
    with_waivers,
)
from nodesmith.model.finding import Finding, Subject
from nodesmith.model.merging import value_at
from nodesmith.model.nodepools import NodeClass, NodePool
from nodesmith.model.overlays import NodeOverlay
from nodesmith.model.policy import ClusterPolicy
from nodesmith.model.snapshot import Objects

T = TypeVar("T")

WORKLOADS = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Job")
SCHEMAS: dict[str, type[Any]] = {
    **dict.fromkeys((*WORKLOADS, "DaemonSet"), Workload),
    "Pod": PodObject,
    "Node": NodeObject,
    "NodeClaim": NodeObject,
    "CSINode": CsiNode,
    "Namespace": Named,
    "LimitRange": LimitRange,
    "RuntimeClass": RuntimeClass,
    "PriorityClass": PriorityClass,
    "PersistentVolumeClaim": Claim,
    "PersistentVolume": PersistentVolume,
    "StorageClass": StorageClass,
    "ClusterPolicy": ClusterPolicy,
    "PodDisruptionBudget": Pdb,
    "Service": ServiceObject,
    "CapacityBuffer": CapacityBuffer,
    "PodTemplate": TemplateObject,
    "PodMetrics": PodMetrics,
    "HorizontalPodAutoscaler": Hpa,
    "VerticalPodAutoscaler": Vpa,
}
CUSTOM: dict[str, Callable[[dict[str, Any]], tuple[Any, list[Finding]]]] = {
    "NodePool": read_node_pool,
    "AKSNodeClass": read_node_class,
    "NodeOverlay": read_overlay,
}
_NAMESPACED = (
    *(*WORKLOADS, "DaemonSet", "Pod", "LimitRange", "PersistentVolumeClaim"),
    *("PodDisruptionBudget", "Service", "CapacityBuffer", "PodTemplate"),
    *("PodMetrics", "HorizontalPodAutoscaler", "VerticalPodAutoscaler"),
)
# Their stand-ins keep nodes. Any other object that cannot be read is left out.
_STOOD_IN_FOR = (
    *("Pod", "Node", "NodeClaim", "Namespace", "PodDisruptionBudget", "Service"),
    *("PersistentVolume", "PersistentVolumeClaim"),
)

_NOT_APPLIED = {
    "CronJob": "its pods are not planned; add a Job to plan one run",
    "HorizontalPodAutoscaler": "the plan uses the workload's own replica count",
    "Rollout": "its pods are not planned; add a Deployment with the same template",
    "Kustomization": "it is not applied; give the output of `kubectl kustomize`",
}
_REPLACED = {
    "Provisioner": "Karpenter no longer has this kind; it is now a NodePool",
    "AWSNodeTemplate": "Karpenter no longer has this kind; use a NodePool and an AKSNodeClass",
    "EC2NodeClass": "this kind is for AWS; on AKS a NodePool refers to an AKSNodeClass",
}
KNOWN_KINDS = (*SCHEMAS, *CUSTOM, *_NOT_APPLIED, *_REPLACED, SNAPSHOT)


@dataclass
class Bundle:
    # By kind, and then by namespace and name: as in a cluster, a later object replaces an earlier.
    kinds: dict[str, dict[tuple[str, str], Any]] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # Read from a cluster, whose workloads have made their pods themselves.
    live: bool = False
    # A saved snapshot among the files, and the cluster in it, to which the others are applied.
    saved: "tuple[Saved, Bundle] | None" = None
    # The objects that are set aside, each with its fault.
    unreadable: dict[Subject, str] = field(default_factory=dict)

    def of(self, kind: str, schema: type[T]) -> list[T]:
        return list(self.kinds.get(kind, {}).values())

    def put(self, kind: str, item: Any) -> None:
        """`item` is of the kind's schema."""
        metadata = item.metadata
        if kind == "ClusterPolicy":
            key = (item.cluster.key, metadata.name)
        else:
            key = (metadata.namespace if kind in _NAMESPACED else "", metadata.required_name())
            if metadata.unreadable:
                self.unreadable[Subject(kind, key[1], key[0])] = metadata.unreadable
                if kind not in _STOOD_IN_FOR:
                    return
        self.kinds.setdefault(kind, {})[key] = item

    def add(self, document: Document) -> None:
        """Raises ValueError for a faulty object."""
        kind = document.kind
        if kind in _NOT_APPLIED:
            self._note(document, [Finding("info", "not-applied", _NOT_APPLIED[kind])])
        if fault := misspelling(document, KNOWN_KINDS):
            message = f"nodesmith knows {fault}, so it is skipped"
            self._note(document, [Finding("warning", "unknown-kind", message)])
        if document.group not in GROUPS:
            return
        if kind == SNAPSHOT:
            self._add_snapshot(read_saved(document.body))
        elif kind in _REPLACED:
            raise ValueError(f"{_REPLACED[kind]}. `nodesmith convert` rewrites it")
        elif kind in CUSTOM:
            self.add_custom(document.body)
            check_counts(kind, self.kinds[kind])
        elif kind in SCHEMAS:
            self.put(kind, msgspec.convert(document.body, SCHEMAS[kind]))
            self._note(document, misspelt_fields(kind, document.body))

    def _add_snapshot(self, saved: Saved) -> None:
        if self.saved:
            raise ValueError("a plan is for one cluster, and this is a second Snapshot")
        cluster = Bundle(live=True)
        for index, body in enumerate(saved.objects):
            try:
                cluster.add_as_served(str(body.get("kind")), body)
            except ValueError as error:
                raise ValueError(f"objects[{index}]: {error}") from None
        for kind, objects in cluster.kinds.items():
            check_counts(kind, objects)
        self.saved = (saved, cluster)

    def add_as_served(self, kind: str, body: dict[str, Any]) -> None:
        if kind in CUSTOM:
            try:
                self.add_custom(body)
            except ValueError as error:
                self.set_aside(kind, str(value_at(body, "metadata", "name")), error)
        elif kind in SCHEMAS:
            self.put(kind, msgspec.convert(body, SCHEMAS[kind]))
        else:
            raise ValueError(f"nodesmith knows no kind {kind}")

    def set_aside(self, kind: str, name: str, error: ValueError) -> None:
        """One faulty NodePool must not stop the others. Its nodes are kept, as if it were gone."""
        message = f"it is not used: {error}"
        self.findings.append(Finding("error", "invalid", message, (), Subject(kind, name)))

    def add_custom(self, body: dict[str, Any]) -> None:
        self.put_custom(body["kind"], *CUSTOM[body["kind"]](body))

    def put_custom(self, kind: str, model: Any, findings: Iterable[Finding]) -> None:
        self.kinds.setdefault(kind, {})["", model.name] = model
        self.findings += (structs.replace(f, subject=Subject(kind, model.name)) for f in findings)

    def admission(self) -> Admission:
        return Admission(
            self.of("LimitRange", LimitRange),
            self.of("RuntimeClass", RuntimeClass),
            self.of("PriorityClass", PriorityClass),
        )

    def workloads(self) -> list[Workload]:
        return [workload for kind in WORKLOADS for workload in self.of(kind, Workload)]

    def objects(self) -> Objects:
        return Bundle().after_applying(self)

    def joined(self, files: "Bundle") -> "Bundle":
        kinds = {
            k: self.kinds.get(k, {}) | files.kinds.get(k, {}) for k in {*self.kinds, *files.kinds}
        }
        unreadable = {
            each: fault
            for each, fault in self.unreadable.items()
            if (each.namespace, each.name) not in files.kinds.get(each.kind, ())
        }
        findings = self.findings + files.findings
        return Bundle(kinds, findings, unreadable=unreadable | files.unreadable)

    def after_applying(self, files: "Bundle") -> Objects:
        """This cluster, once the files' workloads have been rolled out in it."""
        both = self.joined(files)
        admission, workloads = both.admission(), [] if files.live else files.workloads()
        live = surviving((pod.model() for pod in self.of("Pod", PodObject)), workloads, admission)
        written = (admission.admit(pod).model() for pod in files.of("Pod", PodObject))
        pods = list({pod.key: pod for pod in (*live, *written)}.values())
        claims = both.of("PersistentVolumeClaim", Claim)
        volumes = both.of("PersistentVolume", PersistentVolume)
        storage = Storage(claims, volumes, both.of("StorageClass", StorageClass))
        limits = {each.metadata.name: each.limits() for each in both.of("CSINode", CsiNode)}
        nodes = tuple(n.model(limits.get(n.metadata.name)) for n in both.of("Node", NodeObject))
        nodes = with_local_volumes(nodes, volumes, claims) if volumes else nodes
        replicas = with_waivers(with_replicas(pods, workloads, admission), both.workloads())
        daemons = (each.replica(admission) for each in both.of("DaemonSet", Workload))
        spare, unused = headroom(
            both.of("CapacityBuffer", CapacityBuffer), both._templates(), admission
        )
        faults = {each: f"it is not used: {fault}" for each, fault in unused.items()} | {
            each: f"it cannot be read, and is set aside: {fault}"
            for each, fault in both.unreadable.items()
        }
        return Objects(
            pods=storage.bind(list(replicas)),
            nodes=nodes + unregistered_claims(both.of("NodeClaim", NodeObject), nodes),
            daemon_sets=tuple(as_they_run(daemons, pods)),
            node_pools=tuple(both.of("NodePool", NodePool)),
            node_classes=tuple(both.of("AKSNodeClass", NodeClass)),
            overlays=tuple(both.of("NodeOverlay", NodeOverlay)),
            namespaces={n.metadata.name: n.metadata.labels for n in both.of("Namespace", Named)},
            warnings=tuple(
                dict.fromkeys((*map(str, both.findings), *warnings_about(faults.items())))
            ),
            headroom=tuple(spare),
            pod_budgets=tuple(each.model() for each in both.of("PodDisruptionBudget", Pdb)),
            services=tuple(each.model() for each in both.of("Service", ServiceObject)),
            surge_bars={
                f"{each.metadata.namespace}/{each.metadata.name}": each.spec.strategy.surge_bar()
                for each in both.of("Deployment", Workload)
            }
            | {
                f"{each.namespace}/{each.name}": "its Deployment cannot be read"
                for each in both.unreadable
                if each.kind == "Deployment"
            },
            is_whole=self.live or files.live,
            invalid_node_pools=tuple(
                each.subject.name
                for each in both.findings
                if each.code == "invalid" and each.subject and each.subject.kind == "NodePool"
            ),
        )

    def _templates(self) -> dict[Subject, Workload]:
        templates = (each.workload() for each in self.of("PodTemplate", TemplateObject))
        return {each.identity: each for each in (*self.workloads(), *templates)}

    def _note(self, document: Document, findings: Iterable[Finding]) -> None:
        self.findings += (structs.replace(f, subject=document.subject) for f in findings)


def emptiness_of(source: Source) -> Finding:
    """A failed export or render leaves such a file."""
    return Finding("warning", "empty-input", "it has no objects", (), Subject("Input", source.name))


def read_bundle(sources: Iterable[Source]) -> Bundle:
    bundle = Bundle()
    for source in sources:
        document = None
        for document in read_documents(source):
            with document.blamed():
                bundle.add(document)
        if document is None:
            bundle.findings.append(emptiness_of(source))
    return bundle
