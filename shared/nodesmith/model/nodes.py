"""Nodes: present ones, and ones that have been bought and are on their way."""

from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from nodesmith.model import labels as keys
from nodesmith.model.quantity import Resources
from nodesmith.model.taints import Taint


class Notice(Struct, frozen=True):
    """Azure's word that it will stop a VM."""

    # Preempt, Terminate, Redeploy or Reboot.
    kind: str
    at: datetime | None

    @property
    def is_final(self) -> bool:
        return self.kind in ("Preempt", "Terminate")


class Node(Struct, frozen=True):
    name: str
    labels: Mapping[str, str]
    allocatable: Resources
    capacity: Resources
    taints: tuple[Taint, ...] = ()
    annotations: Mapping[str, str] = {}
    provider_id: str = ""
    resource_version: str = ""
    ready: bool = True
    cordoned: bool = False
    deleting: bool = False
    # Not usable yet but expected to be, so it counts as capacity.
    starting: bool = False
    # The pods that a starting node was bought for: the digest of their needs, and how many.
    bought_for: Mapping[str, int] = {}
    created_at: datetime | None = None
    # The kubelet's.
    version: str = ""
    unready_since: datetime | None = None
    # AKS's own verdict, which needs no waiting.
    condemned: bool = False
    notice: Notice | None = None
    # For a node of an agent pool that was handed over: the NodePool whose settings apply.
    handed_to: str = ""
    # The PersistentVolumeClaims whose data is on its own disks.
    local_volumes: tuple[str, ...] = ()
    # Why some of it could not be read.
    unreadable: str = ""

    @property
    def governor(self) -> str:
        """The NodePool whose disruption settings and budgets apply."""
        return self.handed_to or self.node_pool

    @property
    def capacity_type(self) -> str:
        marks = (keys.CAPACITY_TYPE, keys.SCALE_SET_PRIORITY, keys.PRIORITY)
        return keys.SPOT if keys.SPOT in map(self.labels.get, marks) else keys.ON_DEMAND

    @property
    def node_pool(self) -> str:
        return self.labels.get(keys.NODE_POOL, "")

    @property
    def agent_pool(self) -> str:
        return self.labels.get(keys.AGENT_POOL, "")

    @property
    def vm_size(self) -> str:
        return self.labels.get(keys.INSTANCE_TYPE, "")
