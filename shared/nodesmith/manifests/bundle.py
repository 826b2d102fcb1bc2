"""A set of manifests, sorted by kind, and the cluster that they describe."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from nodesmith.manifests.documents import Document, Source, read_documents
from nodesmith.manifests.nodeclasses import read_node_class
from nodesmith.manifests.nodepools import read_node_pool
from nodesmith.manifests.nodes import NodeObject, unregistered_claims
from nodesmith.manifests.pod_fields import misspelt_pod_fields
from nodesmith.manifests.pods import PodObject
from nodesmith.manifests.workloads import DaemonSetObject, Workload, surviving, with_replicas
from nodesmith.model.nodepools import NodeClass, NodePool
from nodesmith.model.nodes import Node
from nodesmith.model.pods import DaemonSet, Pod
from nodesmith.model.policy import ClusterPolicy
from nodesmith.model.snapshot import Objects

_Named = TypeVar("_Named", bound=Pod | Node | DaemonSet | NodePool | NodeClass)

# Other projects reuse these kinds' names, under groups of their own.
_GROUPS = ("", "apps", "batch", "karpenter.sh", "karpenter.azure.com", "nodesmith.io")
_WORKLOADS = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Job")
_NOT_APPLIED = {
    "LimitRange": "its default requests are not applied to pod templates",
    "CronJob": "its pods are not planned; add a Job to plan one run",
    "HorizontalPodAutoscaler": "the plan uses the workload's own replica count",
    "NodeOverlay": "its prices and capacity are not applied",
    "CapacityBuffer": "no headroom is planned",
}


@dataclass
class Bundle:
    pods: list[Pod] = field(default_factory=list)
    workloads: dict[tuple[str, str, str], Workload] = field(default_factory=dict)
    daemon_sets: list[DaemonSet] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    node_claims: list[NodeObject] = field(default_factory=list)
    node_pools: list[NodePool] = field(default_factory=list)
    node_classes: list[NodeClass] = field(default_factory=list)
    policies: list[ClusterPolicy] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def applied_to(self, live: Objects) -> Objects:
        """The cluster after `kubectl apply`: an object replaces an earlier one of its name."""
        workloads = list(self.workloads.values())
        pods = _latest(list(surviving(live.pods, workloads)), self.pods)
        nodes = _latest(live.nodes, self.nodes)
        return Objects(
            pods=tuple(with_replicas(pods, workloads)),
            nodes=nodes + unregistered_claims(self.node_claims, nodes),
            daemon_sets=_latest(live.daemon_sets, self.daemon_sets),
            node_pools=_latest(live.node_pools, self.node_pools),
            node_classes=_latest(live.node_classes, self.node_classes),
            warnings=live.warnings + tuple(self.warnings),
        )

    def add(self, document: Document) -> None:
        kind, body = document.kind, document.body
        if kind in _NOT_APPLIED:
            self.warnings.append(f"{document.title}: {_NOT_APPLIED[kind]}")
        elif document.group not in _GROUPS:
            return
        elif kind == "Pod":
            self.pods.append(msgspec.convert(body, PodObject).model())
            self._check_pod_fields(document, body["spec"], "spec")
        elif kind in _WORKLOADS:
            workload = msgspec.convert(body, Workload)
            self.workloads[workload.identity] = workload
            self._check_pod_fields(document, body["spec"]["template"]["spec"], "spec.template.spec")
        elif kind == "DaemonSet":
            self.daemon_sets.append(msgspec.convert(body, DaemonSetObject).model())
            self._check_pod_fields(document, body["spec"]["template"]["spec"], "spec.template.spec")
        elif kind == "Node":
            self.nodes.append(msgspec.convert(body, NodeObject).model())
        elif kind == "NodeClaim":
            self.node_claims.append(msgspec.convert(body, NodeObject))
        elif kind == "NodePool":
            pool, warnings = read_node_pool(body)
            self.node_pools.append(pool)
            self.warnings += warnings
        elif kind == "AKSNodeClass":
            node_class, warnings = read_node_class(body)
            self.node_classes.append(node_class)
            self.warnings += warnings
        elif kind == "ClusterPolicy":
            self.policies.append(msgspec.convert(body, ClusterPolicy))
        elif kind == "Provisioner":
            raise ValueError("Karpenter no longer has this kind; write it as a NodePool")

    def _check_pod_fields(self, document: Document, spec: dict[str, Any], path: str) -> None:
        self.warnings += [f"{document.title}: {text}" for text in misspelt_pod_fields(spec, path)]


def read_bundle(sources: Iterable[Source]) -> Bundle:
    bundle = Bundle()
    for source in sources:
        for document in read_documents(source):
            with document.blamed():
                bundle.add(document)
    return bundle


def _latest(old: Sequence[_Named], new: Sequence[_Named]) -> tuple[_Named, ...]:
    by_name = {(getattr(item, "namespace", ""), item.name): item for item in (*old, *new)}
    return tuple(by_name.values())
