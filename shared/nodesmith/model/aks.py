"""An AKS cluster and its agent pools, as ARM describes them."""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

# This tag, and nothing else, makes a pool ours.
OWNER_TAG = "nodesmith-owner"
TEMPLATE_TAG = "nodesmith-template"
SETTLED = ("Succeeded", "Failed", "Canceled")


def default_max_pods(plugin: str, is_overlay: bool, has_pod_subnet: bool) -> int:
    """How many pods a node takes on that network, unless its AKSNodeClass says otherwise."""
    if is_overlay or plugin == "none":
        return 250
    return 30 if plugin == "azure" and not has_pod_subnet else 110


class ManagedCluster(Struct, frozen=True, rename="camel"):
    region: str
    node_resource_group: str
    version: str
    provisioning_state: str
    running: bool
    nap: bool
    default_max_pods: int
    max_agent_pools: int
    uses_entra: bool
    upgrade_channel: str = "none"
    os_upgrade_channel: str = "None"

    @property
    def busy(self) -> bool:
        return self.provisioning_state not in SETTLED


class AgentPool(Struct, frozen=True):
    name: str
    # Whole, because the only safe way to change a pool is to send back all that was read.
    properties: Mapping[str, Any]

    @property
    def etag(self) -> str | None:
        return self.properties.get("eTag")

    @property
    def count(self) -> int:
        return int(self.properties["count"])

    @property
    def state(self) -> str:
        return str(self.properties.get("provisioningState", ""))

    @property
    def busy(self) -> bool:
        return self.state not in SETTLED

    @property
    def tags(self) -> Mapping[str, str]:
        return self.properties.get("tags") or {}

    @property
    def image(self) -> str:
        return str(self.properties.get("nodeImageVersion", ""))

    @property
    def version(self) -> str:
        return str(self.properties.get("currentOrchestratorVersion", ""))


class Machine(Struct, frozen=True):
    name: str
    resource_id: str

    def is_behind(self, provider_id: str) -> bool:
        return provider_id.lower() == f"azure://{self.resource_id}".lower()


def is_older(version: str, than: str) -> bool:
    """For Kubernetes versions, and for the dates that end node images' names."""
    own, other = ([int(n) for n in re.findall(r"\d{1,12}", each)] for each in (version, than))
    shared = min(len(own), len(other))
    return own[:shared] < other[:shared]
