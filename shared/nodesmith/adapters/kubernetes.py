"""The Kubernetes port, for a real API server and for the simulated one alike."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from nodesmith.adapters import kube_rest
from nodesmith.adapters.kube_rest import Rest, Transport
from nodesmith.control.ports import KubernetesError
from nodesmith.manifests.nodeclasses import read_node_class
from nodesmith.manifests.nodepools import read_node_pool
from nodesmith.manifests.nodes import NodeObject, unregistered_claims
from nodesmith.manifests.pods import PodObject
from nodesmith.manifests.workloads import DaemonSetObject
from nodesmith.model.digest import digest
from nodesmith.model.nodepools import NODES, NodePool
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.model.quantity import Resources, exact_quantity
from nodesmith.model.snapshot import Objects
from nodesmith.model.taints import Taint

T = TypeVar("T")

_PATCH_TRIES = 5
_LONGEST_EVENT = 1024


class KubernetesCluster:
    def __init__(self, transport: Transport) -> None:
        self._rest = Rest(transport)

    def objects(self) -> Objects:
        warnings: list[str] = []
        # Pods before nodes: a pod that is seen bound then never lacks its node.
        pods = self._pods()
        nodes = tuple(node.model() for node in self._list(kube_rest.NODES, NodeObject))
        return Objects(
            pods=tuple(pods),
            nodes=nodes,
            daemon_sets=tuple(
                d.model() for d in self._list(kube_rest.DAEMON_SETS, DaemonSetObject)
            ),
            node_pools=self._custom(kube_rest.NODE_POOLS, read_node_pool, warnings),
            node_classes=self._custom(kube_rest.NODE_CLASSES, read_node_class, warnings),
            warnings=tuple(warnings),
        )

    def karpenter_claims(self, nodes: Iterable[Node]) -> tuple[Node, ...]:
        claims = self._list(kube_rest.NODE_CLAIMS, NodeObject, optional=True)
        return unregistered_claims(claims, list(nodes))

    def count_unschedulable(self) -> int:
        return sum(pod.unschedulable and pod.wants_node for pod in self._pods("spec.nodeName="))

    def pods_on(self, node: str) -> list[Pod]:
        nominated = (pod for pod in self._pods("spec.nodeName=") if pod.nominated_node == node)
        return [*nominated, *self._pods(f"spec.nodeName={node}")]

    def node(self, name: str) -> Node | None:
        data = self._rest.send("GET", _node_path(name), tolerate=(404,))
        return None if data is None else _decode(data, NodeObject).model()

    def lease_renewed(self, name: str) -> datetime | None:
        specs = (
            x.get("spec", {}) for x in self._rest.dicts(kube_rest.LEASES, f"metadata.name={name}")
        )
        times = (spec["renewTime"] for spec in specs if spec.get("renewTime"))
        return max(map(datetime.fromisoformat, times), default=None)

    def set_taint(self, node: str, key: str, taint: Taint | None) -> None:
        """The list is replaced whole, so the write is conditional on the version that was read."""
        for _ in range(_PATCH_TRIES):
            if (data := self._rest.send("GET", _node_path(node), tolerate=(404,))) is None:
                return
            current = msgspec.json.decode(data)
            before = current.get("spec", {}).get("taints") or []
            after = [t for t in before if t["key"] != key] + (
                [msgspec.to_builtins(taint)] if taint else []
            )
            version = {"resourceVersion": current["metadata"]["resourceVersion"]}
            patch = {"metadata": version, "spec": {"taints": after}}
            if after == before or self._rest.send("PATCH", _node_path(node), patch, (404, 409)):
                return
        raise KubernetesError(f"Kubernetes: node {node} keeps changing, so its taints were not set")

    def add_metadata(
        self, node: str, labels: Mapping[str, str], annotations: Mapping[str, str]
    ) -> None:
        patch = {"metadata": {"labels": dict(labels), "annotations": dict(annotations)}}
        self._rest.send("PATCH", _node_path(node), patch, tolerate=(404,))

    def delete_node(self, name: str) -> None:
        self._rest.send("DELETE", _node_path(name), tolerate=(404,))

    def tell(self, pod: Pod, reason: str, message: str, warning: bool, now: datetime) -> None:
        time = now.strftime("%Y-%m-%dT%H:%M:%SZ")
        subject = {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
        event = {
            "metadata": {
                "name": f"{pod.name[:200].rstrip('.-')}.{digest([pod.uid, message, time])}"
            },
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", **subject},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:_LONGEST_EVENT],
            "source": {"component": "nodesmith"},
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        }
        path = f"/api/v1/namespaces/{quote(pod.namespace, safe='')}/events"
        self._rest.send("POST", path, event, tolerate=(404, 409))

    def report_usage(self, pool: NodePool, usage: Resources) -> None:
        resources = dict.fromkeys(pool.reported_resources) | {
            name: exact_quantity(name, amount) for name, amount in usage.items()
        }
        patch = {"status": {"resources": resources, "nodes": usage[NODES]}}
        path = f"{kube_rest.NODE_POOLS}/{quote(pool.name, safe='')}/status"
        self._rest.send("PATCH", path, patch, tolerate=(404,))

    def _pods(self, fields: str = "") -> list[Pod]:
        return [
            _decode(item, PodObject).model() for item in self._rest.items(kube_rest.PODS, fields)
        ]

    def _list(self, path: str, schema: type[T], optional: bool = False) -> list[T]:
        return [_decode(item, schema) for item in self._rest.items(path, optional=optional)]

    def _custom(
        self, path: str, read: Callable[[dict[str, Any]], tuple[T, list[str]]], warnings: list[str]
    ) -> tuple[T, ...]:
        """One faulty NodePool must not stop the others. Its nodes are kept, as if it were gone."""
        found = []
        for body in self._rest.dicts(path, optional=True):
            try:
                model, own = read(body)
            except ValueError as error:
                warnings.append(f"{body['kind']} {body['metadata']['name']} is not used: {error}")
            else:
                found.append(model)
                warnings += own
        return tuple(found)


def _node_path(name: str) -> str:
    if not name:
        raise ValueError("a node's name cannot be empty: the path would stand for every node")
    return f"{kube_rest.NODES}/{quote(name, safe='')}"


def _decode(data: bytes | msgspec.Raw, schema: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=schema)
    except msgspec.DecodeError as error:
        kind = schema.__name__.removesuffix("Object")
        raise KubernetesError(f"Kubernetes: a {kind} could not be read: {error}") from None
