"""A plan for an empty cluster, as a dump of the cluster that it leads to."""

import copy
from collections import Counter

from nodesmith.manifests.catalog_csv import read_catalog
from nodesmith.manifests.documents import Source
from nodesmith.model.quantity import DISKS, exact_quantity
from nodesmith.model.snapshot import NodeModel
from nodesmith.scheduling.allocatable import allocatable, capacity
from nodesmith.scheduling.node_labels import placement_labels, size_labels

_HASH = "5d4f8c7b9"


def running_cluster(objects, nodes, catalog_text):
    """`nodes` are as a plan lists them. The workloads stay in, as they would in a real dump."""
    sizes = {size.name: size for size in read_catalog(Source("catalogue", catalog_text)).sizes}
    pools = {o["metadata"]["name"]: o["spec"] for o in objects if o["kind"] == "NodePool"}
    workloads = {
        f"{o['metadata'].get('namespace', 'default')}/{o['metadata']['name']}": o
        for o in objects
        if o["kind"] in ("Deployment", "StatefulSet")
    }
    dump = list(objects)
    for node in nodes:
        dump.append(_node(node, sizes[node["vmSize"]], pools[node["nodePool"]]["template"]))
        dump += (_pod(key, workloads[key.rpartition("-")[0]], node["name"]) for key in node["pods"])
    return {"apiVersion": "v1", "kind": "List", "items": dump}


def states(before, answer):
    """The cluster after each move, as a plan would list it."""
    final = {node["name"]: node for node in answer["nodes"]}
    nodes = {node["name"]: copy.deepcopy(node) for node in before}
    for move in answer["moves"]:
        nodes |= {name: final[name] | {"pods": []} for name in move["launch"]}
        leaving = Counter(pod for name in move["remove"] for pod in nodes.pop(name)["pods"])
        assert leaving == Counter(list(move["pods"])), "a move must place exactly its nodes' pods"
        for pod, name in move["pods"].items():
            nodes[name]["pods"].append(pod)
        yield list(nodes.values())


def _node(node, size, template):
    region, _, zone = node["zone"].rpartition("-")
    labels = size_labels(size) | template.get("metadata", {}).get("labels", {})
    labels |= placement_labels(region or "eastus", zone, node["capacityType"], NodeModel.NAP)
    labels |= {"karpenter.sh/nodepool": node["nodePool"], "kubernetes.io/hostname": node["name"]}
    amounts = {
        "capacity": capacity(size, 250, 128),
        "allocatable": allocatable(size, NodeModel.NAP, 250, 128, {}),
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": node["name"], "labels": labels},
        "spec": {"taints": template["spec"].get("taints", [])},
        "status": {
            field: {name: exact_quantity(name, n) for name, n in own.items() if name != DISKS}
            for field, own in amounts.items()
        },
    }


def _pod(key, workload, node):
    namespace, name = key.split("/")
    template, kind, owner = (
        workload["spec"]["template"],
        workload["kind"],
        workload["metadata"]["name"],
    )
    labels = dict(template["metadata"]["labels"])
    if kind == "Deployment":
        kind, owner, labels["pod-template-hash"] = "ReplicaSet", f"{owner}-{_HASH}", _HASH
    owners = [{"kind": kind, "name": owner, "controller": True}]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": namespace,
            "labels": labels,
            "ownerReferences": owners,
        },
        "spec": template["spec"] | {"nodeName": node},
        "status": {"phase": "Running"},
    }
