"""A cluster administrator's view of either world's Kubernetes."""

from collections.abc import Iterable
from typing import Any

import msgspec
import yaml

from nodesmith.adapters.kube_rest import Rest, Transport

Object = dict[str, Any]

# For each kind: its API, its plural, and whether it lives in a namespace.
KINDS = {
    "Pod": ("api/v1", "pods", True),
    "Node": ("api/v1", "nodes", False),
    "Event": ("api/v1", "events", True),
    "Namespace": ("api/v1", "namespaces", False),
    "ConfigMap": ("api/v1", "configmaps", True),
    "LimitRange": ("api/v1", "limitranges", True),
    "PersistentVolume": ("api/v1", "persistentvolumes", False),
    "PersistentVolumeClaim": ("api/v1", "persistentvolumeclaims", True),
    "StorageClass": ("apis/storage.k8s.io/v1", "storageclasses", False),
    "CSINode": ("apis/storage.k8s.io/v1", "csinodes", False),
    "RuntimeClass": ("apis/node.k8s.io/v1", "runtimeclasses", False),
    "PriorityClass": ("apis/scheduling.k8s.io/v1", "priorityclasses", False),
    "Service": ("api/v1", "services", True),
    "PodTemplate": ("api/v1", "podtemplates", True),
    "EndpointSlice": ("apis/discovery.k8s.io/v1", "endpointslices", True),
    "VolumeAttachment": ("apis/storage.k8s.io/v1", "volumeattachments", False),
    "PodDisruptionBudget": ("apis/policy/v1", "poddisruptionbudgets", True),
    "CapacityBuffer": ("apis/autoscaling.x-k8s.io/v1beta1", "capacitybuffers", True),
    "ReplicaSet": ("apis/apps/v1", "replicasets", True),
    "Deployment": ("apis/apps/v1", "deployments", True),
    "StatefulSet": ("apis/apps/v1", "statefulsets", True),
    "DaemonSet": ("apis/apps/v1", "daemonsets", True),
    "Job": ("apis/batch/v1", "jobs", True),
    "Lease": ("apis/coordination.k8s.io/v1", "leases", True),
    "NodePool": ("apis/karpenter.sh/v1", "nodepools", False),
    "NodeClaim": ("apis/karpenter.sh/v1", "nodeclaims", False),
    "NodeOverlay": ("apis/karpenter.sh/v1alpha1", "nodeoverlays", False),
    "AKSNodeClass": ("apis/karpenter.azure.com/v1beta1", "aksnodeclasses", False),
    "PodMetrics": ("apis/metrics.k8s.io/v1beta1", "pods", True),
    "HorizontalPodAutoscaler": ("apis/autoscaling/v2", "horizontalpodautoscalers", True),
    "VerticalPodAutoscaler": ("apis/autoscaling.k8s.io/v1", "verticalpodautoscalers", True),
    "SubjectAccessReview": ("apis/authorization.k8s.io/v1", "subjectaccessreviews", False),
    "ClusterRole": ("apis/rbac.authorization.k8s.io/v1", "clusterroles", False),
    "ClusterRoleBinding": ("apis/rbac.authorization.k8s.io/v1", "clusterrolebindings", False),
    "Role": ("apis/rbac.authorization.k8s.io/v1", "roles", True),
    "RoleBinding": ("apis/rbac.authorization.k8s.io/v1", "rolebindings", True),
    "CustomResourceDefinition": (
        "apis/apiextensions.k8s.io/v1",
        "customresourcedefinitions",
        False,
    ),
}


def path_of(kind: str, name: str = "", namespace: str = "") -> str:
    api, plural, namespaced = KINDS[kind]
    scope = f"/namespaces/{namespace}" if namespaced and namespace else ""
    return f"/{api}{scope}/{plural}/{name}".rstrip("/")


def is_daemon(pod: Object) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", ()))


def is_finished(pod: Object) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


class Kubectl:
    def __init__(self, transport: Transport) -> None:
        self.rest = Rest(transport)

    def apply(self, *manifests: str | Object) -> None:
        """Each is an object, or YAML text with any number of them."""
        for manifest in manifests:
            bodies: Iterable[Object] = (
                yaml.safe_load_all(manifest) if isinstance(manifest, str) else [manifest]
            )
            for body in filter(None, bodies):
                kind, metadata = body["kind"], body["metadata"]
                namespace = metadata.get("namespace", "default")
                if not self.rest.send("POST", path_of(kind, "", namespace), body, tolerate=(409,)):
                    self.patch(kind, metadata["name"], body, namespace)

    def all(self, kind: str, fields: str = "") -> list[Object]:
        return self.rest.dicts(path_of(kind), fields)

    def serves(self, definitions: Iterable[Object]) -> bool:
        """A CRD that has just been installed takes a moment to be served."""
        paths = (path_of(each["spec"]["names"]["kind"]) for each in definitions)
        return all(self.rest.send("GET", path, tolerate=(404, 429)) for path in paths)

    def get(self, kind: str, name: str, namespace: str = "default") -> Object:
        body: Object = msgspec.json.decode(
            self.rest.send("GET", path_of(kind, name, namespace)) or b""
        )
        return body

    def patch(self, kind: str, name: str, patch: Object, namespace: str = "default") -> None:
        self.rest.send("PATCH", path_of(kind, name, namespace), patch, tolerate=(404,))

    def set_status(self, kind: str, name: str, status: Object, namespace: str = "default") -> None:
        self.patch(kind, f"{name}/status", {"status": status}, namespace)

    def delete(self, kind: str, name: str, namespace: str = "default", now: bool = False) -> None:
        path = path_of(kind, name, namespace) + ("?gracePeriodSeconds=0" if now else "")
        self.rest.send("DELETE", path, tolerate=(404,))

    def evict(self, pod: Object) -> None:
        """Unless a budget forbids it."""
        named = {key: pod["metadata"][key] for key in ("name", "namespace")}
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": named}
        self.rest.send("POST", f"{path_of('Pod', **named)}/eviction", body, (404, 409, 429))

    def scale(self, deployment: str, replicas: int, namespace: str = "default") -> None:
        self.patch("Deployment", deployment, {"spec": {"replicas": replicas}}, namespace)
