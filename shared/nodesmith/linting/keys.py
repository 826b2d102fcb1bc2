"""Label keys and values that a NodePool may not have, or that mean something else."""

from collections.abc import Iterator

from nodesmith.manifests.fields import closest
from nodesmith.manifests.nodepool_forms import CLAIM
from nodesmith.model import labels
from nodesmith.model.catalog import never_offered
from nodesmith.model.finding import Finding, Path
from nodesmith.model.nodepools import NodePool
from nodesmith.model.requirements import Requirement, equal_to

SIZE_KEYS = (labels.SKU + "name", labels.INSTANCE_TYPE, "beta.kubernetes.io/instance-type")

_SKU = """name family series version cpu memory networking-accelerated storage-premium-capable
storage-ultra-ssd storage-ephemeralos-maxsize gpu-name gpu-manufacturer gpu-count"""
_AKS = """mode scalesetpriority priority fips_enabled os-sku cluster sku-cpu sku-memory
ebpf-dataplane ebpf-host-routing network-policy hostedvm"""
_ALLOWED = (
    labels.CAPACITY_TYPE,
    labels.PLACEMENT_SCOPE,
    *(labels.SKU + name for name in _SKU.split()),
    *(labels.AKS + name for name in _AKS.split()),
)
_RESERVED_DOMAINS = ("karpenter.sh", "karpenter.azure.com", "kubernetes.azure.com")
_RESERVED_KEYS = ("agentpool", "storageprofile", "storagetier", "accelerator", labels.HOSTNAME)


def located_requirements(pool: NodePool) -> list[tuple[Requirement, Path]]:
    written = [(r, (*CLAIM, "requirements", i)) for i, r in enumerate(pool.requirements)]
    place = ("spec", "template", "metadata", "labels")
    return [*written, *((r, (*place, r.key)) for r in equal_to(pool.labels))]


def key_findings(pool: NodePool) -> Iterator[Finding]:
    for requirement, path in located_requirements(pool):
        key, named = requirement.key, requirement.values if requirement.operator == "In" else ()
        reserved = key.partition("/")[0].endswith(_RESERVED_DOMAINS) and key not in _ALLOWED
        if reserved or key in _RESERVED_KEYS:
            meant = closest(key, _ALLOWED)
            hint = f" (did you mean {meant}?)" if meant else ""
            yield Finding("error", "reserved-key", f"a NodePool may not set {key}{hint}", path)
        elif key == labels.AKS + "cluster":
            message = f"{key} is the node resource group's name, and not the cluster's"
            yield Finding("warning", "cluster-label", message, path)
        elif key in SIZE_KEYS and (refused := [name for name in named if not is_offered(name)]):
            message = f"AKS never offers {', '.join(refused)}"
            yield Finding("warning", "never-offered", message, path)
        elif wrong := [value for value in named if value not in labels.CLOSED_SETS.get(key, named)]:
            message = (
                f"{key} is never {', '.join(wrong)}; it is {', '.join(labels.CLOSED_SETS[key])}"
            )
            yield Finding("warning", "unknown-value", message, path)


def is_offered(size: str) -> bool:
    try:
        return not never_offered(size)
    except ValueError:
        return False
