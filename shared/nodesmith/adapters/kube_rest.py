"""Kubernetes' REST conventions, over anything that can carry a request."""

from collections.abc import Container
from contextlib import suppress
from functools import lru_cache
from typing import Any, Protocol
from urllib.parse import quote, urlencode

import msgspec

from nodesmith.adapters.kube_json import decode_json, read_body
from nodesmith.control.ports import Forbidden, KubernetesError

# Where each kind that nodesmith reads is listed.
LISTS = {
    "Pod": "/api/v1/pods",
    "Node": "/api/v1/nodes",
    "Namespace": "/api/v1/namespaces",
    "LimitRange": "/api/v1/limitranges",
    "PersistentVolume": "/api/v1/persistentvolumes",
    "PersistentVolumeClaim": "/api/v1/persistentvolumeclaims",
    "Service": "/api/v1/services",
    "ConfigMap": "/api/v1/configmaps",
    "CustomResourceDefinition": "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
    "PodTemplate": "/api/v1/podtemplates",
    "Deployment": "/apis/apps/v1/deployments",
    "StatefulSet": "/apis/apps/v1/statefulsets",
    "ReplicaSet": "/apis/apps/v1/replicasets",
    "Job": "/apis/batch/v1/jobs",
    "PodDisruptionBudget": "/apis/policy/v1/poddisruptionbudgets",
    "EndpointSlice": "/apis/discovery.k8s.io/v1/endpointslices",
    "VolumeAttachment": "/apis/storage.k8s.io/v1/volumeattachments",
    "CapacityBuffer": "/apis/autoscaling.x-k8s.io/v1beta1/capacitybuffers",
    "DaemonSet": "/apis/apps/v1/daemonsets",
    "PodMetrics": "/apis/metrics.k8s.io/v1beta1/pods",
    "HorizontalPodAutoscaler": "/apis/autoscaling/v2/horizontalpodautoscalers",
    "VerticalPodAutoscaler": "/apis/autoscaling.k8s.io/v1/verticalpodautoscalers",
    "ClusterRole": "/apis/rbac.authorization.k8s.io/v1/clusterroles",
    "ClusterRoleBinding": "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
    "Role": "/apis/rbac.authorization.k8s.io/v1/roles",
    "RoleBinding": "/apis/rbac.authorization.k8s.io/v1/rolebindings",
    "SubjectAccessReview": "/apis/authorization.k8s.io/v1/subjectaccessreviews",
    "Lease": "/apis/coordination.k8s.io/v1/leases",
    "RuntimeClass": "/apis/node.k8s.io/v1/runtimeclasses",
    "PriorityClass": "/apis/scheduling.k8s.io/v1/priorityclasses",
    "CSINode": "/apis/storage.k8s.io/v1/csinodes",
    "StorageClass": "/apis/storage.k8s.io/v1/storageclasses",
    "NodePool": "/apis/karpenter.sh/v1/nodepools",
    "NodeClaim": "/apis/karpenter.sh/v1/nodeclaims",
    "NodeOverlay": "/apis/karpenter.sh/v1alpha1/nodeoverlays",
    "AKSNodeClass": "/apis/karpenter.azure.com/v1beta1/aksnodeclasses",
}

_PAGE_SIZE = 2000


def api_version(kind: str) -> str:
    return LISTS[kind].split("/", 2)[2].rpartition("/")[0]


def in_namespace(kind: str, namespace: str) -> str:
    api, _, plural = LISTS[kind].rpartition("/")
    return f"{api}/namespaces/{quote(namespace, safe='')}/{plural}" if namespace else LISTS[kind]


class Transport(Protocol):
    def request(self, method: str, path: str, body: Any = None) -> tuple[int, bytes]:
        """The status and the body. A PATCH is a JSON patch if a list, and else a merge patch."""


class _ListMetadata(msgspec.Struct):
    next_page: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct):
    items: list[msgspec.Raw] | None
    metadata: _ListMetadata


class Rest:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def send(
        self, method: str, path: str, body: Any = None, tolerate: Container[int] = ()
    ) -> bytes | None:
        """None for a status that is tolerated."""
        status, data = self._transport.request(method, path, body)
        if status in tolerate:
            return None
        if not 200 <= status < 300:
            raise _failure(method, path, status, _message(status, data))
        return data

    def ask(self, method: str, path: str, body: Any, expected: Container[int]) -> tuple[int, str]:
        """For a request whose refusal is an answer: the status, and the server's message."""
        status, data = self._transport.request(method, path, body)
        message = _message(status, data)
        if not (200 <= status < 300 or status in expected):
            raise _failure(method, path, status, message)
        return status, message

    def items(
        self, path: str, optional: bool = False, forbidden_is_none: bool = False, **selectors: str
    ) -> list[msgspec.Raw]:
        """Every page, or an error. An `optional` kind may have no CRD in the cluster.

        `forbidden_is_none` is for a kind that is safe to do without, where a role lacks it.
        """
        items: list[msgspec.Raw] = []
        query = {"limit": str(_PAGE_SIZE), **selectors}
        while True:
            absent = (404,) * optional + (403,) * forbidden_is_none
            page = self._page(path, query, () if "continue" in query else absent)
            items += page.items or ()
            if not page.metadata.next_page:
                return items
            query["continue"] = page.metadata.next_page

    def cached(self, path: str, **selectors: str) -> list[msgspec.Raw]:
        """From the server's memory. A consistent read may have to search all of etcd."""
        page = self._page(path, {"resourceVersion": "0", **selectors})
        if page.metadata.next_page:
            return self.items(path, False, False, **selectors)
        return page.items or []

    def first_cached(
        self, path: str, most: int, **selectors: str
    ) -> tuple[list[msgspec.Raw], bool]:
        """Also whether those are all. At version 0 the server would ignore the limit."""
        any_version = {"resourceVersion": "1", "resourceVersionMatch": "NotOlderThan"}
        page = self._page(path, {**any_version, "limit": str(most), **selectors})
        return page.items or [], not page.metadata.next_page

    def dicts(self, path: str, fields: str = "", optional: bool = False) -> list[dict[str, Any]]:
        items = self.items(path, optional, False, **({"fieldSelector": fields} if fields else {}))
        return [read_body(item) for item in items]

    def _page(self, path: str, query: dict[str, str], absent: Container[int] = ()) -> _Page:
        if (
            data := self.send("GET", f"{path}?{_encoded(*query.items())}", tolerate=absent)
        ) is None:
            return _Page(None, _ListMetadata())
        try:
            return decode_json(data, _Page)
        except msgspec.DecodeError as error:
            raise KubernetesError(f"Kubernetes: GET {path}: not a whole list: {error}") from None


@lru_cache(maxsize=1024)
def _encoded(*query: tuple[str, str]) -> str:
    return urlencode(query)


def _message(status: int, data: bytes) -> str:
    with suppress(msgspec.DecodeError, LookupError, TypeError, RecursionError):
        return str(msgspec.json.decode(data)["message"])
    return f"HTTP {status}"


def _failure(method: str, path: str, status: int, message: str) -> KubernetesError:
    kind = Forbidden if status == 403 else KubernetesError
    return kind(f"Kubernetes: {method} {path.partition('?')[0]}: {message}")
