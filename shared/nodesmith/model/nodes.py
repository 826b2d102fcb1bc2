"""Nodes: present ones, and ones that have been bought and are on their way."""

from collections.abc import Mapping

from msgspec import Struct

from nodesmith.model import labels as keys
from nodesmith.model.quantity import Resources
from nodesmith.model.taints import Taint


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

    @property
    def node_pool(self) -> str:
        return self.labels.get(keys.NODE_POOL, "")

    @property
    def agent_pool(self) -> str:
        return self.labels.get(keys.AGENT_POOL, "")

    @property
    def vm_size(self) -> str:
        return self.labels.get(keys.INSTANCE_TYPE, "")
