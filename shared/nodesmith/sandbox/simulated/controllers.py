"""Kubernetes' own controllers, and a scheduler that spreads pods and knows nothing of the plan."""

import copy
from itertools import count

import msgspec

from nodesmith.manifests.nodes import NodeObject
from nodesmith.manifests.pods import PodObject
from nodesmith.manifests.workloads import Workload
from nodesmith.model.labels import HELD
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Needs
from nodesmith.model.quantity import CPU, MEMORY, total
from nodesmith.model.requirements import term_matches
from nodesmith.model.taints import Taint
from nodesmith.sandbox.kubectl import Object
from nodesmith.sandbox.simulated.api_server import ApiServer
from nodesmith.scheduling.taints import NOT_READY, lasting_taints, untolerated

_UNSCHEDULABLE = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]


class Controllers:
    def __init__(self, api: ApiServer) -> None:
        self._api = api
        self._serial = count(1)
        self._settled_at = -1

    def step(self) -> None:
        with self._api.lock:
            if self._api.version == self._settled_at:
                return
            self._settled_at = self._api.version
            nodes = [self._taint_if_not_ready(body) for body in self._all("Node")]
            self._collect_orphans({node.name for node in nodes})
            for body in self._all("Deployment"):
                self._keep_replicas(body)
            for body in self._all("DaemonSet"):
                self._cover_nodes(body, nodes)
            self._schedule(nodes)

    def _all(self, kind: str) -> list[Object]:
        return list(self._api.objects[kind].values())

    def _taint_if_not_ready(self, body: Object) -> Node:
        node = msgspec.convert(body, NodeObject).model()
        if node.ready == (NOT_READY in node.taints):
            others = [taint for taint in node.taints if taint != NOT_READY]
            taints = others if node.ready else [*others, NOT_READY]
            body.setdefault("spec", {})["taints"] = msgspec.to_builtins(taints)
            self._api.changed(body)
        return msgspec.convert(body, NodeObject).model()

    def _collect_orphans(self, nodes: set[str]) -> None:
        owners = {
            b["metadata"]["uid"] for kind in ("Deployment", "DaemonSet") for b in self._all(kind)
        }
        for pod in self._all("Pod"):
            references = pod["metadata"].get("ownerReferences", ())
            if pod["spec"].get("nodeName", "") not in {"", *nodes}:
                self._api.delete("Pod", pod, now=True)
            elif any(r["uid"] not in owners for r in references) and _is_live(pod):
                self._api.delete("Pod", pod)

    def _pods_of(self, owner: Object) -> list[Object]:
        uid = owner["metadata"]["uid"]
        return [
            pod
            for pod in self._all("Pod")
            if _is_live(pod)
            and any(r["uid"] == uid for r in pod["metadata"].get("ownerReferences", ()))
        ]

    def _keep_replicas(self, deployment: Object) -> None:
        wanted = deployment["spec"].get("replicas", 1)
        pods = sorted(self._pods_of(deployment), key=lambda pod: not pod["spec"].get("nodeName"))
        for pod in pods[wanted:]:
            self._api.delete("Pod", pod)
        for _ in range(wanted - len(pods)):
            self._create_pod(deployment, "ReplicaSet")

    def _cover_nodes(self, daemon_set: Object, nodes: list[Node]) -> None:
        needs = msgspec.convert(daemon_set, Workload).pod_object().model().needs
        covered = {pod["spec"]["nodeName"] for pod in self._pods_of(daemon_set)}
        for node in nodes:
            if node.name not in covered and _admits(node, needs):
                self._create_pod(daemon_set, "DaemonSet")["spec"]["nodeName"] = node.name

    def _create_pod(self, owner: Object, kind: str) -> Object:
        metadata, pod = owner["metadata"], copy.deepcopy(owner["spec"]["template"])
        reference = {
            "kind": kind,
            "name": metadata["name"],
            "uid": metadata["uid"],
            "controller": True,
        }
        pod["metadata"] |= {
            "name": f"{metadata['name']}-{next(self._serial)}",
            "ownerReferences": [reference],
        }
        return self._api.create("Pod", metadata["namespace"], pod)

    def _schedule(self, nodes: list[Node]) -> None:
        pods = [(body, msgspec.convert(body, PodObject).model()) for body in self._all("Pod")]
        used = {
            node.name: total(
                pod.needs.requests for _, pod in pods if pod.holds_room_on == node.name
            )
            for node in nodes
        }

        by_name = {node.name: node for node in nodes}

        def load(node: Node, needs: Needs) -> dict[str, float]:
            after = total([used[node.name], needs.requests])
            return {
                name: after[name] / (node.allocatable.get(name) or 0.1) for name in needs.requests
            }

        for body, pod in sorted(pods, key=lambda pair: -pair[1].needs.priority):
            if not pod.node and pod.nominated_node in by_name and pod.unschedulable:
                # Its room has been kept, so it only waits for the node to admit it.
                node = by_name[pod.nominated_node]
                fits = all(
                    used[node.name][r] <= node.allocatable.get(r, 0) for r in pod.needs.requests
                )
                if fits and _admits(node, pod.needs):
                    body["spec"]["nodeName"] = body["status"].pop("nominatedNodeName")
                    body["status"]["conditions"] = []
                    self._api.changed(body)
            if not pod.wants_node:
                continue
            loads = {node.name: load(node, pod.needs) for node in nodes if _admits(node, pod.needs)}
            scores = {
                name: shares.get(CPU, 0) + shares.get(MEMORY, 0)
                for name, shares in loads.items()
                if max(shares.values()) <= 1
            }
            if scores:
                body["spec"]["nodeName"] = best = min(scores, key=scores.__getitem__)
                body["status"]["conditions"] = []
                used[best] = total([used[best], pod.needs.requests])
            elif pod.unschedulable:
                continue
            else:
                body["status"]["conditions"] = copy.deepcopy(_UNSCHEDULABLE)
            self._api.changed(body)


def _is_live(pod: Object) -> bool:
    return "deletionTimestamp" not in pod["metadata"]


def _taints(node: Node) -> tuple[Taint, ...]:
    """All that it has now, and not only those that the planner expects to last."""
    return (*lasting_taints(node, ()), *(t for t in node.taints if t.key == HELD))


def _admits(node: Node, needs: Needs) -> bool:
    matches = any(term_matches(term, node.labels) for term in needs.node_terms)
    return matches and untolerated(_taints(node), needs.tolerations) is None
