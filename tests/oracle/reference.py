"""What a NodePool's nodes are like, worked out with none of nodesmith's code."""

import math
from itertools import product
from typing import NamedTuple

from tests.support.objects import CAPACITY, SKU, ZONE, node

DISK = "disk.csi.azure.com"
DISK_ZONE = "topology.disk.csi.azure.com/zone"
RACK = "example.com/rack"
SPOT_TAINT = {
    "key": "kubernetes.azure.com/scalesetpriority",
    "value": "spot",
    "effect": "NoSchedule",
}
GIB, MIB = 2**30, 2**20


class Size(NamedTuple):
    vcpus: int
    gib: int
    arch: str
    gpus: int
    zones: str
    price: float
    disks: int


# Made-up prices, zones and disk counts.
SIZES = {
    "Standard_D2s_v5": Size(2, 8, "amd64", 0, "123", 0.1, 2),
    "Standard_D4s_v5": Size(4, 16, "amd64", 0, "123", 0.2, 3),
    "Standard_D8s_v5": Size(8, 32, "amd64", 0, "12", 0.4, 6),
    "Standard_E4s_v4": Size(4, 32, "amd64", 0, "", 0.19, 3),
    "Standard_D4ps_v5": Size(4, 16, "arm64", 0, "23", 0.16, 3),
    "Standard_NC4as_T4_v3": Size(4, 28, "amd64", 1, "13", 0.53, 2),
}
CATALOG = "name,vcpus,memory_gib,arch,gpus,zones,usd_per_hour,max_data_disks,spot_usd_per_hour"
for name, size in SIZES.items():
    cells = (name, *size._replace(zones=" ".join(size.zones)), size.price / 4)
    CATALOG += "\n" + ",".join(map(str, cells))
MILLI_CPU = {2: 1900, 4: 3860, 8: 7820}
NAP_RESERVED_MIB = {8: 1843, 16: 2662, 28: 3399, 32: 3645}


def labels_of(size_name, zone, capacity_type):
    size = SIZES[size_name]
    return {
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": size.arch,
        "beta.kubernetes.io/arch": size.arch,
        "node.kubernetes.io/instance-type": size_name,
        SKU + "name": size_name,
        SKU + "family": size_name[9],
        SKU + "cpu": str(size.vcpus),
        SKU + "memory": str(size.gib * 1024),
        SKU + "gpu-count": str(size.gpus),
        **({SKU + "gpu-manufacturer": "nvidia"} if size.gpus else {}),
        ZONE: zone,
        DISK_ZONE: "" if zone == "0" else zone,
        CAPACITY: capacity_type,
    }


def meets(requirement, labels):
    value, values = labels.get(requirement["key"]), requirement.get("values", [])
    match requirement["operator"]:
        case "In" | "NotIn" as operator:
            return (value in values) == (operator == "In")
        case "Exists" | "DoesNotExist" as operator:
            return (value is not None) == (operator == "Exists")
    difference = int(value) - int(values[0])
    signs = {"Gt": [1], "Gte": [0, 1], "Lt": [-1], "Lte": [-1, 0]}[requirement["operator"]]
    return (difference > 0) - (difference < 0) in signs


def kinds_of_node(pool):
    """The labels of each kind of node that the NodePool allows."""
    template = pool["spec"]["template"]
    requirements = template["spec"]["requirements"]
    racks = [{RACK: v} for r in requirements if r["key"] == RACK for v in r["values"]] or [{}]
    own = template["metadata"]["labels"] | {"karpenter.sh/nodepool": pool["metadata"]["name"]}
    for (name, size), capacity_type, rack in product(SIZES.items(), ("on-demand", "spot"), racks):
        for zone in (*(f"eastus-{number}" for number in size.zones), "0"):
            labels = labels_of(name, zone, capacity_type) | rack | own
            if all(meets(requirement, labels) for requirement in requirements):
                yield labels


def launched(name, labels, pool, node_class, model):
    """The Node and the CSINode of a new VM."""
    size, settings = SIZES[labels[SKU + "name"]], node_class["spec"]
    taints, max_pods = list(pool["spec"]["template"]["spec"]["taints"]), settings["maxPods"]
    memory = size.gib * GIB - math.ceil(size.gib * GIB * 0.075)
    if model == "nap":
        memory -= (NAP_RESERVED_MIB[size.gib] + 750) * MIB
        disk = settings["osDiskSizeGB"] * 10**9
    else:
        max_pods = max(max_pods, 30)
        memory -= min((20 * max_pods + 50) * MIB, size.gib * GIB // 4) + 100 * MIB
        disk = int(settings["osDiskSizeGB"] * GIB * 0.85)
        taints += [SPOT_TAINT] * (labels[CAPACITY] == "spot")
    body = node(
        name, f"{MILLI_CPU[size.vcpus]}m", str(memory), labels, pods=max_pods, taints=taints
    )
    body["status"]["allocatable"] |= {"ephemeral-storage": str(disk), "nvidia.com/gpu": size.gpus}
    return body, csi_node(name, size.disks)


def csi_node(name, disks):
    driver = {"name": DISK, "nodeID": name, "allocatable": {"count": disks}}
    return {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "CSINode",
        "metadata": {"name": name},
        "spec": {"drivers": [driver]},
    }


def within_limits(pool, present, new_labels):
    """`present` are Nodes of any pool, and `new_labels` those of this pool's new nodes."""
    name = pool["metadata"]["name"]
    own = [n for n in present if n["metadata"]["labels"].get("karpenter.sh/nodepool") == name]
    used = {
        "nodes": len(own) + len(new_labels),
        "cpu": sum(int(n["status"]["capacity"]["cpu"]) for n in own)
        + sum(int(labels[SKU + "cpu"]) for labels in new_labels),
    }
    return all(used[resource] <= limit for resource, limit in pool["spec"]["limits"].items())
