"""The Kubernetes port, for a real API server and for the simulated one alike."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import structs

from nodesmith.adapters.kube_json import dumped, read_body, read_object
from nodesmith.adapters.kube_rest import LISTS, Rest, Transport, api_version, in_namespace
from nodesmith.control.ports import Eviction, KubernetesError
from nodesmith.disruption.protection import occupant
from nodesmith.manifests.availability import EndpointSlice, ServiceObject, VolumeAttachment
from nodesmith.manifests.buffers import CapacityBuffer
from nodesmith.manifests.bundle import CUSTOM, SCHEMAS, WORKLOADS, Bundle
from nodesmith.manifests.local_data import with_local_volumes
from nodesmith.manifests.nodes import NodeObject
from nodesmith.manifests.pods import PodObject
from nodesmith.manifests.rights import ClusterRole, ClusterRoleBinding, may_change_nodes
from nodesmith.manifests.schema import Moment, Named
from nodesmith.manifests.storage import Claim, PersistentVolume
from nodesmith.manifests.workloads import Workload, controllers_to_ask, with_waivers
from nodesmith.model.availability import Service
from nodesmith.model.digest import digest
from nodesmith.model.finding import Finding, Subject
from nodesmith.model.labels import IN_SERVICE, MANAGED, TEMPLATE_HASH
from nodesmith.model.merging import value_at
from nodesmith.model.nodepools import NODES, NodePool
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.model.quantity import Resources, exact_quantity
from nodesmith.model.snapshot import Objects
from nodesmith.model.taints import Taint

# Pods come before nodes, so that a pod which is seen bound never lacks its node.
_STANDING = ("Pod", "Node", "DaemonSet")
_FOR_PLANNING = (
    *("Namespace", "LimitRange", "RuntimeClass"),
    *("PersistentVolumeClaim", "PersistentVolume", "StorageClass", "CSINode"),
)

_FOR_MOVES = ("PodDisruptionBudget", "Deployment", "Service")
_FOR_SIZING = ("StatefulSet", "HorizontalPodAutoscaler", "VerticalPodAutoscaler")
_OPTIONAL = ("NodeClaim", "CapacityBuffer", "VerticalPodAutoscaler")
_BUFFER_SOURCES = ("PodTemplate", "Deployment", "StatefulSet", "ReplicaSet")
# More pods than most nodes have DaemonSets.
_GLANCE = 16
# It is gone, or another of its name is there.
_NOT_THAT_POD = (404, 409, 422)
_PATCH_TRIES = 5
_LONGEST_EVENT = 1024


class KubernetesCluster:
    def __init__(self, transport: Transport) -> None:
        self._rest = Rest(transport)

    def objects(self, with_pods: bool = True, for_moves: bool = False) -> Objects:
        kinds = _STANDING if with_pods else _STANDING[1:]
        if for_moves:
            return self._bundle((*kinds, *_FOR_PLANNING, *_FOR_MOVES), ()).objects()
        return self._bundle(kinds, _FOR_PLANNING).objects()

    def for_what_if(self, for_moves: bool = False) -> Bundle:
        kinds = (*_STANDING, *_FOR_PLANNING, "PriorityClass", "NodeClaim", *_FOR_MOVES * for_moves)
        return self._bundle(kinds, ())

    def inventory(self) -> Bundle:
        bundle = self._bundle((*_STANDING, *_FOR_PLANNING, *_FOR_MOVES, *_FOR_SIZING), ())
        try:
            self._read(bundle, ["PodMetrics"])
        except KubernetesError as error:  # An add-on serves it, and is often down.
            bundle.kinds.pop("PodMetrics", None)
            subject = Subject("Input", "metrics API")
            bundle.findings.append(Finding("warning", "no-metrics", str(error), (), subject))
        return bundle

    def dump(self) -> list[dict[str, Any]]:
        found: dict[str, list[dict[str, Any]]] = {}
        kinds = (*_STANDING, *_FOR_PLANNING, *_FOR_MOVES, *_FOR_SIZING, *CUSTOM)
        others = ("Job", "PriorityClass", "NodeClaim", "CapacityBuffer", *_BUFFER_SOURCES)
        for kind in (*kinds, *others):
            if kind in found or (
                kind not in kinds and kind in _BUFFER_SOURCES and not found["CapacityBuffer"]
            ):
                continue
            is_optional = kind in (*_OPTIONAL, *CUSTOM)
            items = self._rest.items(LISTS[kind], is_optional, forbidden_is_none=kind == "Job")
            schema = SCHEMAS.get(kind, Named)
            found[kind] = [dumped(kind, api_version(kind), item, schema) for item in items]
        return [body for own in found.values() for body in own]

    def _bundle(self, kinds: Sequence[str], if_pending: Iterable[str]) -> Bundle:
        bundle = Bundle(live=True)
        self._read(bundle, (*kinds, "CapacityBuffer"))
        if buffers := bundle.of("CapacityBuffer", CapacityBuffer):
            references = (b.spec.pod_template_ref or b.spec.scalable_ref for b in buffers)
            sources = {each.kind for each in references if each} & {*_BUFFER_SOURCES}
            self._read(bundle, sorted(sources - {*kinds}))
        if buffers or not all(pod.spec.node_name for pod in bundle.of("Pod", PodObject)):
            self._read(bundle, if_pending)
        if "PodDisruptionBudget" in kinds:
            self._read_controllers(bundle, kinds)
        for kind in CUSTOM:
            for item in map(bytes, self._rest.items(LISTS[kind], optional=True)):
                try:
                    bundle.put_custom(kind, *_custom(kind, item))
                except ValueError as error:
                    bundle.set_aside(kind, read_body(item)["metadata"]["name"], error)
        bundle.findings = [each for each in bundle.findings if each.code != "not-applied"]
        return bundle

    def _read_controllers(self, bundle: Bundle, known: Sequence[str]) -> None:
        """Add the Jobs and StatefulSets that may waive what keeps a pod on its node."""
        owners = {pod.metadata.owner.kind for pod in bundle.of("Pod", PodObject)}
        for kind in sorted(owners & {"Job", "StatefulSet"} - {*known}):
            for workload in self._workloads(kind):
                bundle.put(kind, workload)

    def _workloads(self, kind: str, namespace: str = "") -> list[Workload]:
        items = self._rest.items(in_namespace(kind, namespace), forbidden_is_none=kind == "Job")
        return [structs.replace(read_object(item, Workload), kind=kind) for item in items]

    def unbound_pods(self) -> list[Pod]:
        return _pods(self._rest.cached(LISTS["Pod"], fieldSelector="spec.nodeName="))

    def glance_at(self, node: str) -> list[Pod]:
        fields = f"spec.nodeName={node}"
        items, whole = self._rest.first_cached(LISTS["Pod"], _GLANCE, fieldSelector=fields)
        for pod in (read_object(item, PodObject).model() for item in items):
            if occupant([pod]):
                return [pod]
        return _pods(items if whole else self._rest.cached(LISTS["Pod"], fieldSelector=fields))

    def new_nodes(self) -> list[Node]:
        items = self._rest.cached(LISTS["Node"], labelSelector=f"{MANAGED},!{IN_SERVICE}")
        return [read_object(item, NodeObject).model() for item in items]

    def pods_labelled(self, key: str, values: Sequence[str] = ()) -> list[Pod]:
        selector = f"{key} in ({','.join(values)})" if values else key
        return _pods(self._rest.cached(LISTS["Pod"], labelSelector=selector))

    def pods_on(self, node: str) -> list[Pod]:
        unbound, bound = (
            _pods(self._rest.items(LISTS["Pod"], fieldSelector=f"spec.nodeName={name}"))
            for name in ("", node)
        )
        places = sorted({(each.kind, each.namespace) for each in controllers_to_ask(bound)})
        controllers = [each for place in places for each in self._workloads(*place)]
        controllers = [each for each in controllers if not each.metadata.unreadable]
        nominated = (pod for pod in unbound if pod.nominated_node == node)
        return [*nominated, *with_waivers(bound, controllers)]

    def with_local_volumes(self, nodes: Sequence[Node]) -> Sequence[Node]:
        items = self._rest.items(LISTS["PersistentVolume"])
        volumes = [read_object(item, PersistentVolume) for item in items]
        if not any(node.local_volumes for node in with_local_volumes(nodes, volumes, ())):
            return nodes
        claims = self._rest.items(LISTS["PersistentVolumeClaim"])
        return with_local_volumes(nodes, volumes, (read_object(item, Claim) for item in claims))

    def node(self, name: str) -> Node | None:
        data = self._rest.send("GET", _node_path(name), tolerate=(404,))
        return None if data is None else read_object(data, NodeObject).model()

    def lease_renewals(self, name: str) -> dict[str, datetime]:
        renewals: dict[str, datetime] = {}
        for body in self._rest.dicts(LISTS["Lease"], f"metadata.name={name}"):
            with suppress(ValueError):
                renewed = msgspec.convert(value_at(body, "spec", "renewTime"), Moment)
                renewals |= {body["metadata"]["namespace"]: renewed} if renewed else {}
        return renewals

    def may_change_nodes(self, namespaces: Collection[str]) -> set[str]:
        roles, bindings = (
            self._rest.cached(LISTS[kind]) for kind in ("ClusterRole", "ClusterRoleBinding")
        )
        return may_change_nodes(
            namespaces,
            (read_object(item, ClusterRole) for item in roles),
            (read_object(item, ClusterRoleBinding) for item in bindings),
        )

    def set_taint(self, node: str, key: str, taint: Taint | None) -> None:
        added = [msgspec.to_builtins(taint)] if taint else []
        self._edit_taints(node, lambda each: each["key"] == key, added)

    def lift_taint(self, node: str, taint: Taint) -> bool:
        own = (taint.key, taint.value)
        return self._edit_taints(node, lambda each: (each["key"], each.get("value", "")) == own, [])

    def _edit_taints(self, node: str, goes: Callable[[Any], bool], added: list[Any]) -> bool:
        """The list is replaced whole, so the write is conditional on the version that was read."""
        for _ in range(_PATCH_TRIES):
            if (data := self._rest.send("GET", _node_path(node), tolerate=(404,))) is None:
                return False
            current = msgspec.json.decode(data)
            before = current.get("spec", {}).get("taints") or []
            after = [each for each in before if not goes(each)] + added
            version = {"resourceVersion": current["metadata"]["resourceVersion"]}
            patch = {"metadata": version, "spec": {"taints": after}}
            if after == before or self._rest.send("PATCH", _node_path(node), patch, (404, 409)):
                return after != before
        raise KubernetesError(f"Kubernetes: node {node} keeps changing, so its taints were not set")

    def add_taint(self, node: str, taint: Taint) -> None:
        patch = [{"op": "add", "path": "/spec/taints/-", "value": msgspec.to_builtins(taint)}]
        if self._rest.send("PATCH", _node_path(node), patch, tolerate=(404, 409, 422)):
            return
        # The server refuses a second taint of one key, and an addition to no list at all.
        if (found := self.node(node)) and not any(t.key == taint.key for t in found.taints):
            self.set_taint(node, taint.key, taint)

    def add_metadata(
        self, node: str, labels: Mapping[str, str | None], annotations: Mapping[str, str]
    ) -> None:
        patch = {"metadata": {"labels": dict(labels), "annotations": dict(annotations)}}
        self._rest.send("PATCH", _node_path(node), patch, tolerate=(404,))

    def tolerate(self, pod: Pod, taint: Taint) -> None:
        toleration = {"operator": "Equal", **msgspec.to_builtins(taint)}
        path, value = ("/-", toleration) if pod.needs.tolerations else ("", [toleration])
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": pod.uid},
            {"op": "add", "path": f"/spec/tolerations{path}", "value": value},
        ]
        self._rest.send("PATCH", _pod_path(pod), patch, tolerate=_NOT_THAT_POD)

    def nominate(self, pod: Pod, node: str) -> None:
        patch = {"metadata": {"uid": pod.uid}, "status": {"nominatedNodeName": node or None}}
        self._rest.send("PATCH", f"{_pod_path(pod)}/status", patch, tolerate=_NOT_THAT_POD)

    def pods_in(self, namespace: str) -> list[Pod]:
        return _pods(self._rest.items(in_namespace("Pod", namespace)))

    def services(self, namespace: str = "") -> list[Service]:
        items = self._rest.items(in_namespace("Service", namespace))
        return [read_object(item, ServiceObject).model() for item in items]

    def ready_endpoints(self, namespace: str) -> dict[str, set[str]]:
        ready: dict[str, set[str]] = {}
        for item in self._rest.items(in_namespace("EndpointSlice", namespace)):
            each = read_object(item, EndpointSlice)
            ready.setdefault(each.service, set()).update(each.ready_pods())
        return ready

    def volumes_attached(self, node: str) -> list[str]:
        items = (
            read_object(item, VolumeAttachment)
            for item in self._rest.items(LISTS["VolumeAttachment"])
        )
        return [each.volume for each in items if each.spec.node_name in (node, "")]

    def has_replica_set(self, namespace: str, template_hash: str) -> bool:
        selector = f"{TEMPLATE_HASH} in ({template_hash})"
        return bool(self._rest.items(in_namespace("ReplicaSet", namespace), labelSelector=selector))

    def label_pod(self, pod: Pod, labels: Mapping[str, str | None]) -> None:
        patch = {"metadata": {"uid": pod.uid, "labels": dict(labels)}}
        self._rest.send("PATCH", _pod_path(pod), patch, tolerate=_NOT_THAT_POD)

    def evict(self, pod: Pod) -> Eviction:
        body = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name, "namespace": pod.namespace},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        }
        status, message = self._rest.ask(
            "POST", f"{_pod_path(pod)}/eviction", body, (403, 404, 409, 429, 500)
        )
        # The namespace is being deleted, and takes its pods with it.
        if status == 403 and "being terminated" in message:
            return Eviction.REFUSED
        if status == 500 and "more than one" in message:
            return Eviction.AMBIGUOUS
        if status in (403, 500):
            raise KubernetesError(f"Kubernetes: evicting {pod.key}: {message}")
        # A conflict is either another pod of that name, or contention for the budget.
        return (
            Eviction.REFUSED
            if status == 429 or (status == 409 and "UID" not in message)
            else Eviction.DONE
        )

    def delete_pod(self, pod: Pod, grace_seconds: int) -> None:
        options = {"gracePeriodSeconds": grace_seconds, "preconditions": {"uid": pod.uid}}
        self._rest.send("DELETE", _pod_path(pod), options, tolerate=_NOT_THAT_POD)

    def read(self, kind: str, name: str, namespace: str = "") -> dict[str, Any] | None:
        data = self._rest.send("GET", _named(kind, name, namespace), tolerate=(404,))
        return None if data is None else read_body(data)

    def read_all(self, kind: str) -> list[dict[str, Any]]:
        return self._rest.dicts(LISTS[kind], optional=True)

    def create(self, body: Mapping[str, Any]) -> None:
        path = in_namespace(body["kind"], body["metadata"].get("namespace", ""))
        self._rest.send("POST", path, body, tolerate=(409,))

    def patch(self, kind: str, name: str, patch: Mapping[str, Any], namespace: str = "") -> bool:
        return bool(self._rest.send("PATCH", _named(kind, name, namespace), patch, (404, 409)))

    def set_fields(
        self, namespace: str, deployment: str, version: str, fields: Mapping[str, Any]
    ) -> bool:
        # The server takes a version that is written as a precondition.
        own = {"/metadata/resourceVersion": version, **fields}
        patch = [{"op": "add", "path": path, "value": value} for path, value in own.items()]
        path = _named("Deployment", deployment, namespace)
        return bool(self._rest.send("PATCH", path, patch, (404, 409)))

    def allows(self, user: str, access: Mapping[str, str]) -> bool:
        kind = "SubjectAccessReview"
        spec = {"user": user, "groups": ["system:authenticated"], "resourceAttributes": access}
        body = {"apiVersion": api_version(kind), "kind": kind, "spec": spec}
        return bool(
            msgspec.json.decode(self._rest.send("POST", LISTS[kind], body) or b"")["status"][
                "allowed"
            ]
        )

    def delete(self, kind: str, name: str, namespace: str = "") -> None:
        self._rest.send("DELETE", _named(kind, name, namespace), tolerate=(404,))

    def scale(self, namespace: str, deployment: str, replicas: int) -> None:
        path = f"{_named('Deployment', deployment, namespace)}/scale"
        self._rest.send("PATCH", path, {"spec": {"replicas": replicas}}, tolerate=(404,))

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
        path = f"{_named('NodePool', pool.name)}/status"
        self._rest.send("PATCH", path, patch, tolerate=(404,))

    def _read(self, bundle: Bundle, kinds: Iterable[str]) -> None:
        for kind in kinds:
            for item in self._rest.items(LISTS[kind], optional=kind in _OPTIONAL):
                read = read_object(item, SCHEMAS[kind])
                # The API server leaves the kind out of the items of a list.
                bundle.put(kind, structs.replace(read, kind=kind) if kind in WORKLOADS else read)


@lru_cache(maxsize=1024)
def _custom(kind: str, item: bytes) -> tuple[Any, tuple[Finding, ...]]:
    """These seldom change, and checking one takes longer than all else in an idle run."""
    model, findings = CUSTOM[kind](read_body(item))
    return model, tuple(findings)


def _pods(items: Iterable[msgspec.Raw]) -> list[Pod]:
    return [read_object(item, PodObject).model() for item in items]


def _pod_path(pod: Pod) -> str:
    return _named("Pod", pod.name, pod.namespace)


def _node_path(name: str) -> str:
    return _named("Node", name)


def _named(kind: str, name: str, namespace: str = "") -> str:
    if not name:
        raise ValueError(f"a {kind}'s name cannot be empty: the path would stand for every one")
    return f"{in_namespace(kind, namespace)}/{quote(name, safe='')}"
