"""The labels that a new node will carry."""

from collections.abc import Iterable

from nodesmith.model import labels
from nodesmith.model.catalog import VmSize, parse_size_name
from nodesmith.model.nodepools import NodeClass
from nodesmith.model.nodes import Node
from nodesmith.model.requirements import Requirement
from nodesmith.model.snapshot import NodeModel

# The value of a label that the node will have, but that nobody can know beforehand.
UNKNOWN = "(new node)"

# AKS gives these the same value on every node of a cluster, and its DaemonSets select on them.
_CLUSTER_WIDE = ("cluster", "ebpf-dataplane", "network-policy", "azure-cni-overlay", "role")


def is_set_by_offering(key: str) -> bool:
    return key.startswith((labels.SKU, labels.AKS + "sku-", *labels.ALIASES)) or key in (
        *labels.ALIASES.values(),
        labels.DISK_ZONE,
        labels.CAPACITY_TYPE,
        labels.PRIORITY,
        labels.SCALE_SET_PRIORITY,
        labels.PLACEMENT_SCOPE,
    )


def size_labels(size: VmSize) -> dict[str, str]:
    name = parse_size_name(size.name)
    memory_mib = int(size.memory_gib * 1024)
    # Where the catalogue is silent, the name tells: `s` is premium storage, and only the A series
    # and the first B series lack accelerated networking.
    premium = "s" in (name.subfamily + name.features).lower()
    accelerated = name.family != "A" and (name.family, name.version) != ("B", 1)
    sku = {
        "name": size.name,
        "family": name.family,
        "version": name.version,
        "series": name.series,
        "cpu": size.vcpus,
        "memory": memory_mib,
        "gpu-count": size.gpus,
        "gpu-name": size.gpu_name or (name.accelerator if size.gpus else ""),
        "gpu-manufacturer": size.gpu_maker,
        "storage-premium-capable": _flag(size.premium_io, premium),
        "networking-accelerated": _flag(size.accelerated_networking, accelerated),
        "storage-ephemeralos-maxsize": size.ephemeral_os_gb or "",
        "storage-ultra-ssd": "false",
    }
    return _with_aliases(
        {labels.SKU + key: str(value) for key, value in sku.items() if value != ""}
        | {labels.AKS + "sku-cpu": str(size.vcpus), labels.AKS + "sku-memory": str(memory_mib)}
        | {labels.ARCH: size.arch, labels.OS: "linux", labels.INSTANCE_TYPE: size.name}
    )


def placement_labels(
    region: str, zone: str, capacity_type: str, model: NodeModel
) -> dict[str, str]:
    zonal = zone != labels.NO_ZONE
    priority = labels.SPOT if capacity_type == labels.SPOT else "regular"
    result = {
        labels.REGION: region,
        labels.ZONE: labels.zone_label(region, zone),
        labels.DISK_ZONE: labels.zone_label(region, zone) if zonal else "",
        labels.PLACEMENT_SCOPE: "zonal" if zonal else "regional",
        labels.CAPACITY_TYPE: capacity_type,
        labels.PRIORITY: priority,
    }
    # An agent pool has this label only when it is spot.
    if model is NodeModel.NAP or capacity_type == labels.SPOT:
        result[labels.SCALE_SET_PRIORITY] = priority
    return _with_aliases(result)


def class_labels(node_class: NodeClass) -> dict[str, str]:
    os_sku = "AzureLinux" if node_class.image_family == "AzureLinux" else "Ubuntu"
    fips = {labels.AKS + "fips_enabled": "true"} if node_class.fips else {}
    return {labels.AKS + "os-sku": os_sku, **fips}


def cluster_labels(nodes: Iterable[Node], model: NodeModel) -> dict[str, str]:
    result = {labels.HOSTNAME: UNKNOWN, labels.NODE_NAME: UNKNOWN, labels.AKS + "cluster": UNKNOWN}
    if model is NodeModel.AGENT_POOL:
        result |= dict.fromkeys(labels.AGENT_POOL_KEYS, UNKNOWN)
    else:
        result |= {labels.REGISTERED: "true", labels.INITIALIZED: "true"}
    keys = [labels.AKS + name for name in _CLUSTER_WIDE]
    for node in nodes:
        result |= {key: node.labels[key] for key in keys if key in node.labels}
    return result


def lasting_labels(node: Node) -> dict[str, str]:
    """With those that the kubelet always sets, and that a starting node is about to get."""
    own = {labels.HOSTNAME: node.name, **node.labels, labels.NODE_NAME: node.name}
    if node.starting and (zone := own.get(labels.ZONE)):
        own.setdefault(labels.DISK_ZONE, "" if zone == labels.NO_ZONE else zone)
    return _with_aliases(own) | own if node.starting else own


def label_advice(requirement: Requirement) -> str:
    """For what pods are often made to ask for, and no NodePool can give."""
    if requirement.admits(None):
        return ""
    if requirement.key == "accelerator":
        return (
            "no NodePool may set the label accelerator, so request nvidia.com/gpu or select on "
            f"{labels.SKU}gpu-name"
        )
    key = labels.ALIASES.get(requirement.key, requirement.key)
    if key == labels.OS and not requirement.admits("linux"):
        return "NodePools launch only Linux nodes, so Windows pods need an agent pool of your own"
    return ""


def _with_aliases(own: dict[str, str]) -> dict[str, str]:
    return own | {alias: own[key] for alias, key in labels.ALIASES.items() if key in own}


def _flag(known: bool | None, guess: bool) -> str:
    return str(guess if known is None else known).lower()
