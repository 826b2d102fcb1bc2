"""How much of a VM is left for pods. docs/planning.md gives the formulas and their sources."""

import math
from collections.abc import Iterable, Mapping

from nodesmith.model import labels
from nodesmith.model.catalog import Catalog, VmSize
from nodesmith.model.nodes import Node
from nodesmith.model.quantity import CPU, DISKS, GIB, MEMORY, MIB, PODS, STORAGE, Resources
from nodesmith.model.snapshot import NodeModel, allocatable_key

# The kernel sees less memory than the size names. Erring high never buys a useless node.
_MEMORY_OVERHEAD = 0.075

# Each bracket is its upper bound and the share of it that is reserved.
_CPU_BRACKETS = ((1, 0.06), (2, 0.04), (4, 0.02), (math.inf, 0.01))
_NAP_MEMORY_BRACKETS = ((4, 0.25), (8, 0.20), (16, 0.10), (128, 0.06), (math.inf, 0.02))

# The kubelet evicts at 10% free, and the file system takes some of the disk.
USABLE_DISK = 0.85


def capacity(size: VmSize, max_pods: int, os_disk_gb: int) -> dict[str, int]:
    """What a node counts for against its NodePool's limits."""
    gpus = {f"{size.gpu_maker}.com/gpu": size.gpus} if size.gpus else {}
    return {
        CPU: size.vcpus * 1000,
        MEMORY: int(size.memory_gib * GIB),
        PODS: max_pods,
        STORAGE: os_disk_gb * 10**9,
        **gpus,
    }


def allocatable(
    size: VmSize, model: NodeModel, max_pods: int, os_disk_gb: int, learnt: Mapping[str, Resources]
) -> dict[str, int]:
    result = capacity(size, max_pods, os_disk_gb)
    result[DISKS] = size.data_disks
    result[CPU] -= round(_bracketed(size.vcpus, _CPU_BRACKETS) * 1000)
    if model is NodeModel.NAP:
        nominal = int(size.memory_gib) * GIB
        reserved = int(_bracketed(size.memory_gib, _NAP_MEMORY_BRACKETS) * 1024) * MIB + 750 * MIB
    else:
        nominal = result[MEMORY]
        reserved = min((20 * max_pods + 50) * MIB, nominal // 4) + 100 * MIB
        result[STORAGE] = int(os_disk_gb * GIB * USABLE_DISK)
    result[MEMORY] = nominal - math.ceil(nominal * _MEMORY_OVERHEAD) - reserved
    return {**result, **learnt.get(allocatable_key(size.name, max_pods), {})}


def observed_allocatable(nodes: Iterable[Node]) -> dict[str, dict[str, int]]:
    """The least CPU and memory that agent pool nodes of each size have really offered."""
    seen: dict[str, dict[str, int]] = {}
    for node in nodes:
        reported = all(node.allocatable.get(name) for name in (CPU, MEMORY, PODS))
        comparable = node.labels.get(labels.OS) == "linux" and labels.NODE_CLASS not in node.labels
        if node.agent_pool and reported and comparable:
            least = seen.setdefault(allocatable_key(node.vm_size, node.allocatable[PODS]), {})
            for name in (CPU, MEMORY):
                least[name] = min(node.allocatable[name], least.get(name, node.allocatable[name]))
    return seen


def carried_over(learnt: Mapping[str, Resources], catalog: Catalog) -> dict[str, Resources]:
    """A shortfall of memory is assumed of every untried size with as much, lest each be bought."""
    assumed: dict[str, int] = {}
    for key, resources in learnt.items():
        name, _, max_pods = key.rpartition("/")
        if (tried := catalog.size(name)) is None:
            continue
        forecast = allocatable(tried, NodeModel.AGENT_POOL, int(max_pods), 0, {})
        if (memory := resources[MEMORY]) < forecast[MEMORY]:
            for size in (size for size in catalog.sizes if size.memory_gib == tried.memory_gib):
                sibling = allocatable_key(size.name, int(max_pods))
                assumed[sibling] = min(memory, assumed.get(sibling, memory))
    return {key: {MEMORY: memory} for key, memory in assumed.items()} | dict(learnt)


def _bracketed(amount: float, brackets: Iterable[tuple[float, float]]) -> float:
    reserved = lower = 0.0
    for upper, share in brackets:
        reserved += max(0, min(amount, upper) - lower) * share
        lower = upper
    return reserved
