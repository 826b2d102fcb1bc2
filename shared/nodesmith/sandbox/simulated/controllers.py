"""Kubernetes' own controllers, as far as nodesmith meets them."""

import copy
from itertools import count
from typing import Any

import msgspec

from nodesmith.manifests.nodes import NodeObject
from nodesmith.manifests.pods import PodObject
from nodesmith.manifests.workloads import Workload
from nodesmith.model.digest import digest
from nodesmith.model.labels import TEMPLATE_HASH
from nodesmith.model.nodes import Node
from nodesmith.sandbox.kubectl import Object
from nodesmith.sandbox.simulated.api_server import ApiServer
from nodesmith.sandbox.simulated.availability import endpoint_slice, is_live, is_ready, pdb_status
from nodesmith.sandbox.simulated.jobs import JobController
from nodesmith.sandbox.simulated.scheduler import UNSCHEDULABLE, Scheduler, admits
from nodesmith.scheduling.taints import NOT_READY

_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "Job")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class Controllers:
    def __init__(self, api: ApiServer) -> None:
        self._api = api
        self._serial = count(1)
        self._settled_at = -1
        self._by_owner: dict[str, list[Object]] = {}
        self._models: dict[str, Any] = {}
        self._jobs = JobController(api, self._create_job_pod)

    def step(self) -> None:
        with self._api.lock:
            if self._api.version == self._settled_at:
                return
            self._settled_at = self._api.version
            nodes = [self._taint_if_not_ready(body) for body in self._all("Node")]
            self._collect_orphans({node.name for node in nodes})
            self._follow_labels()
            self._by_owner = {}
            for pod in filter(is_live, self._all("Pod")):
                self._by_owner.setdefault(_owner(pod), []).append(pod)
            for body in self._all("Deployment"):
                self._keep_replicas(body)
            for body in self._all("StatefulSet"):
                self._keep_ordinals(body)
            for body in self._all("DaemonSet"):
                self._cover_nodes(body, nodes)
            self._jobs.step()
            self._schedule(nodes)
            self._report_availability()

    def _all(self, kind: str) -> list[Object]:
        return list(self._api.objects[kind].values())

    def _model(self, body: Object, schema: type[NodeObject | PodObject | Workload]) -> Any:
        uid, version = body["metadata"]["uid"], body["metadata"]["resourceVersion"]
        if self._models.get(uid, ("",))[0] != version:
            read = _read(body, schema)
            read = read.pod_object() if isinstance(read, Workload) else read
            self._models[uid] = version, read.model()
        return self._models[uid][1]

    def _taint_if_not_ready(self, body: Object) -> Node:
        node: Node = self._model(body, NodeObject)
        if node.ready != (NOT_READY in node.taints):
            return node
        others = [taint for taint in node.taints if taint != NOT_READY]
        taints = others if node.ready else [*others, NOT_READY]
        body.setdefault("spec", {})["taints"] = msgspec.to_builtins(taints)
        self._api.changed(body)
        return self._taint_if_not_ready(body)

    def _collect_orphans(self, nodes: set[str]) -> None:
        owners = {"", *(b["metadata"]["uid"] for kind in _WORKLOADS for b in self._all(kind))}
        for pod in self._all("Pod"):
            if (node := pod["spec"].get("nodeName")) and node not in nodes:
                self._api.mark_disrupted(pod, "DeletionByPodGC")
                self._api.delete("Pod", pod, now=True)
            elif _owner(pod) not in owners and is_live(pod):
                self._api.delete("Pod", pod)
        for body in (body for body in self._all("ReplicaSet") if _owner(body) not in owners):
            self._api.delete("ReplicaSet", body)

    def _pods_of(self, owner: Object) -> list[Object]:
        return self._by_owner.get(owner["metadata"]["uid"], [])

    def _follow_labels(self) -> None:
        """A ReplicaSet lets go of a pod that loses its hash, and adopts one that has it."""
        sets = (body["metadata"] for body in self._all("ReplicaSet"))
        owners = {each["labels"][TEMPLATE_HASH]: each["ownerReferences"] for each in sets}
        uids = {"", *(references[0]["uid"] for references in owners.values())}
        for pod in (pod for pod in self._all("Pod") if _owner(pod) in uids):
            wanted = owners.get(pod["metadata"].get("labels", {}).get(TEMPLATE_HASH), [])
            if pod["metadata"].get("ownerReferences", []) != wanted:
                pod["metadata"]["ownerReferences"] = copy.deepcopy(wanted)
                self._api.changed(pod)

    def _keep_replicas(self, deployment: Object) -> None:
        metadata, own = deployment["metadata"], digest(deployment["metadata"]["uid"], 10)
        owners = _references(deployment, "ReplicaSet", f"{metadata['name']}-{own}")
        if (metadata["namespace"], owners[0]["name"]) not in self._api.objects["ReplicaSet"]:
            if deployment["spec"].get("paused"):
                return
            labels = {TEMPLATE_HASH: own}
            named = {"name": owners[0]["name"], "labels": labels, "ownerReferences": owners}
            self._api.create("ReplicaSet", metadata["namespace"], {"metadata": named})
        wanted, pods = deployment["spec"].get("replicas", 1), self._pods_of(deployment)
        pods.sort(key=lambda pod: (not pod["spec"].get("nodeName"), not is_ready(pod)))
        wanted = self._roll(deployment, pods, wanted)
        for pod in pods[wanted:]:
            self._api.delete("Pod", pod)
        for _ in range(wanted - len(pods)):
            self._create_pod(deployment, owners)["metadata"]["labels"][TEMPLATE_HASH] = own

    def _roll(self, deployment: Object, pods: list[Object], wanted: int) -> int:
        """How many pods there are to be. New resources are rolled out with one pod too many."""
        template = _resources(deployment["spec"]["template"])
        new = [pod for pod in pods if _resources(pod) == template]
        if len(new) == len(pods):
            return wanted
        old = [pod for pod in pods if _resources(pod) != template]
        working = list(filter(is_ready, old))[: max(wanted - sum(map(is_ready, new)), 0)]
        pods[:] = [*new, *working]
        for pod in (pod for pod in old if pod not in working):
            self._api.delete("Pod", pod)
        return wanted + bool(working)

    def _keep_ordinals(self, stateful_set: Object) -> None:
        metadata = stateful_set["metadata"]
        owners = _references(stateful_set, "StatefulSet", metadata["name"])
        for name in (f"{metadata['name']}-{n}" for n in range(stateful_set["spec"]["replicas"])):
            if (metadata["namespace"], name) not in self._api.objects["Pod"]:
                self._create_pod(stateful_set, owners, name)

    def _cover_nodes(self, daemon_set: Object, nodes: list[Node]) -> None:
        needs = self._model(daemon_set, Workload).needs
        covered = {_node_of_daemon(pod): pod for pod in self._pods_of(daemon_set)}
        for name in sorted(covered.keys() - {node.name for node in nodes}):
            self._api.delete("Pod", covered[name])
        owners = _references(daemon_set, "DaemonSet", daemon_set["metadata"]["name"])
        for node in nodes:
            if node.name not in covered and admits(node, needs):
                pod = self._create_pod(daemon_set, owners)
                pod["metadata"]["labels"]["pod-template-generation"] = "1"
                if all(n <= node.allocatable.get(r, 0) for r, n in needs.requests.items()):
                    pod["spec"]["nodeName"] = node.name
                else:
                    pod["spec"]["affinity"] = _affinity_for(node.name)
                    pod["status"]["conditions"] = copy.deepcopy(UNSCHEDULABLE)

    def _create_job_pod(self, job: Object) -> Object:
        name = job["metadata"]["name"]
        pod = self._create_pod(job, _references(job, "Job", name))
        pod["metadata"].setdefault("labels", {})["batch.kubernetes.io/job-name"] = name
        return pod

    def _create_pod(self, owner: Object, owners: list[Object], name: str = "") -> Object:
        metadata, pod = owner["metadata"], copy.deepcopy(owner["spec"]["template"])
        name = name or f"{metadata['name']}-{next(self._serial)}"
        pod["metadata"] |= {"name": name, "ownerReferences": copy.deepcopy(owners)}
        return self._api.create("Pod", metadata["namespace"], pod)

    def _schedule(self, nodes: list[Node]) -> None:
        if all(body["spec"].get("nodeName") for body in self._all("Pod")):
            return
        pods = [(body, self._model(body, PodObject)) for body in self._all("Pod")]
        scheduler = Scheduler(nodes, [pod for _, pod in pods])
        for body, pod in sorted(pods, key=lambda pair: -pair[1].needs.priority):
            if not pod.node and scheduler.try_pod(body, pod):
                self._api.changed(body)

    def _report_availability(self) -> None:
        pods, slices = self._all("Pod"), self._api.objects["EndpointSlice"]
        for pdb in self._all("PodDisruptionBudget"):
            if pdb["status"] != (status := pdb_status(pdb, pods)):
                pdb["status"] = status
                self._api.changed(pdb)
        for key, service in self._api.objects["Service"].items():
            wanted = endpoint_slice(service, pods)
            if slices.get(key, {}).get("endpoints") != wanted["endpoints"]:
                self._api.create("EndpointSlice", key[0], wanted)


def _read(body: Object, schema: type[NodeObject | PodObject | Workload]) -> Any:
    """Kubernetes takes values that nodesmith's schemas refuse, in fields that place no pod."""
    try:
        return msgspec.convert(body, schema)
    except msgspec.ValidationError:
        body = copy.deepcopy(body)
        pod = body["spec"].get("template", body)
        pod["metadata"].pop("creationTimestamp", None)
        for container in pod["spec"].get("containers", ()):
            container.get("resources", {}).pop("limits", None)
        return msgspec.convert(body, schema)


def _resources(pod: Object) -> list[Any]:
    return [container.get("resources") for container in pod["spec"]["containers"]]


def _affinity_for(node: str) -> Object:
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    return {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": [term]}}}


def _node_of_daemon(pod: Object) -> str:
    if name := pod["spec"].get("nodeName"):
        return str(name)
    (term,) = pod["spec"]["affinity"]["nodeAffinity"][_REQUIRED]["nodeSelectorTerms"]
    return str(term["matchFields"][0]["values"][0])


def _owner(body: Object) -> str:
    references = body["metadata"].get("ownerReferences")
    return str(references[0]["uid"]) if references else ""


def _references(owner: Object, kind: str, name: str) -> list[Object]:
    return [{"kind": kind, "name": name, "uid": owner["metadata"]["uid"], "controller": True}]
