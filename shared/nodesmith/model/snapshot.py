"""Everything that a planner is given."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from nodesmith.model.availability import PodBudget, Service
from nodesmith.model.catalog import Catalog, Shortage
from nodesmith.model.nodepools import NodeClass, NodePool
from nodesmith.model.nodes import Node
from nodesmith.model.overlays import NodeOverlay
from nodesmith.model.pods import Pod
from nodesmith.model.policy import Prices
from nodesmith.model.quantity import Resources

MAX_NODES = 5000
MAX_AGENT_POOLS = 100
MAX_NODES_PER_POOL = 1000


class NodeModel(StrEnum):
    """Who launches the nodes, which decides their allocatable, taints and limits."""

    NAP = "nap"
    AGENT_POOL = "agent-pool"


class Objects(Struct, frozen=True):
    """The Kubernetes objects of a cluster, or of a set of manifests."""

    pods: tuple[Pod, ...] = ()
    nodes: tuple[Node, ...] = ()
    # For each, the pod that it puts on a node.
    daemon_sets: tuple[Pod, ...] = ()
    node_pools: tuple[NodePool, ...] = ()
    node_classes: tuple[NodeClass, ...] = ()
    overlays: tuple[NodeOverlay, ...] = ()
    # Their labels, by name.
    namespaces: Mapping[str, Mapping[str, str]] = {}
    warnings: tuple[str, ...] = ()
    # The imaginary pods of CapacityBuffers.
    headroom: tuple[Pod, ...] = ()
    pod_budgets: tuple[PodBudget, ...] = ()
    services: tuple[Service, ...] = ()
    # By Deployment: why it may not run a pod too many, or nothing if it may.
    surge_bars: Mapping[str, str] = {}
    # Whether a Deployment that is not listed there does not exist.
    is_whole: bool = False
    # They exist, and are set aside for a fault.
    invalid_node_pools: tuple[str, ...] = ()


class Shape(Struct, frozen=True, rename="camel"):
    """Nodes of one shape are interchangeable, and share an agent pool."""

    # The digest of what the NodePool and its AKSNodeClass put on the node.
    template: str
    vm_size: str
    zone: str
    capacity_type: str


class OpenPool(Struct, frozen=True):
    """An agent pool of ours that could be grown."""

    shape: Shape
    nodes: int
    # Why it cannot be grown just now, if it cannot.
    busy: str = ""


class Snapshot(Struct, frozen=True):
    objects: Objects
    catalog: Catalog
    node_model: NodeModel = NodeModel.NAP
    default_max_pods: int = 250
    prices: Prices = Prices()
    shortages: tuple[Shortage, ...] = ()
    # Allocatable as real nodes reported it, by `allocatable_key`.
    learnt: Mapping[str, Resources] = {}
    # None where only the nodes can tell, as in files.
    open_pools: tuple[OpenPool, ...] | None = None
    # One of the hundred is always the system pool.
    free_pool_slots: int = MAX_AGENT_POOLS - 1
    launches_left: int | None = None
    usd_per_hour_left: float | None = None
    # NodePools and pods that get no new node for now, each with the reason.
    held_node_pools: Mapping[str, str] = {}
    held_pods: Mapping[str, str] = {}
    # The share of its usual work that the optimiser may do.
    effort: float = 1


def allocatable_key(vm_size: str, max_pods: int) -> str:
    """AKS's memory reservation depends on both."""
    return f"{vm_size.lower()}/{max_pods}"
