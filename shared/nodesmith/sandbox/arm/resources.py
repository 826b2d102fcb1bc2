"""The emulator's clusters, pools and VMs, and their JSON."""

import zlib
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

import numpy as np

from nodesmith.model.catalog import VmSize
from nodesmith.model.policy import ClusterId

_SETTLED = ("Succeeded", "Failed", "Canceled")
VERSION = "1.34.3"
IMAGE = "AKSUbuntu-2404gen2containerd-202512.06.0"
OVERLAY = {
    "networkPlugin": "azure",
    "networkPluginMode": "overlay",
    "networkPolicy": "none",
    "networkDataplane": "azure",
    "loadBalancerSku": "standard",
    "podCidr": "10.244.0.0/16",
    "serviceCidr": "10.0.0.0/16",
}


@dataclass(eq=False)
class Vm:
    instance: int
    name: str
    # None for a VM that never joins the cluster.
    joins_at: datetime | None
    registered_at: datetime | None = None
    # Its kubelet has stopped reporting.
    broken: bool = False
    zone: str = "0"


@dataclass(eq=False)
class Pool:
    cluster: "Cluster" = field(repr=False)
    name: str
    size: VmSize
    properties: dict[str, Any]
    state: str = "Succeeded"
    etag: str = ""
    error: dict[str, Any] | None = None
    vms: list[Vm] = field(default_factory=list)
    instances_made: int = 0

    @property
    def id(self) -> str:
        return f"{self.cluster.id}/agentPools/{self.name}"

    @property
    def busy(self) -> bool:
        return self.state not in _SETTLED

    @property
    def spot(self) -> bool:
        return self.properties.get("scaleSetPriority") == "Spot"

    @property
    def zone(self) -> str:
        return str((self.properties.get("availabilityZones") or ["0"])[0])

    @property
    def scale_set(self) -> str:
        return f"aks-{self.name}-{zlib.crc32(self.id.encode()) % 10**8:08d}-vmss"

    def add_vm(self, joins_at: datetime | None) -> Vm:
        instance, self.instances_made = self.instances_made, self.instances_made + 1
        name = self.scale_set + np.base_repr(instance, 36).lower().zfill(6)
        taken = [other.zone for other in self.vms]
        zones = self.properties.get("availabilityZones") or ["0"]
        vm = Vm(instance, name, joins_at, zone=min(zones, key=taken.count))
        self.vms.append(vm)
        return vm

    def vm_id(self, vm: Vm, lower_case_group: bool = False) -> str:
        group = self.cluster.node_resource_group
        return (
            f"/subscriptions/{self.cluster.id.subscription}"
            f"/resourceGroups/{group.lower() if lower_case_group else group}/providers"
            f"/Microsoft.Compute/virtualMachineScaleSets/{self.scale_set}/virtualMachines/{vm.instance}"
        )

    def body(self) -> dict[str, Any]:
        status = {"status": {"provisioningError": self.error}} if self.error else {}
        return {
            # ARM's ids vary in case.
            "id": self.id.replace("resourceGroups", "resourcegroups"),
            "name": self.name,
            "type": "Microsoft.ContainerService/managedClusters/agentPools",
            "properties": {
                **self.properties,
                "eTag": self.etag,
                "provisioningState": self.state,
                "powerState": {"code": "Running"},
                "currentOrchestratorVersion": self.properties["orchestratorVersion"],
                **status,
            },
        }

    def machine_body(self, vm: Vm) -> dict[str, Any]:
        return {
            "id": f"{self.id}/machines/{vm.name}",
            "name": vm.name,
            "type": "Microsoft.ContainerService/managedClusters/agentPools/machines",
            "zones": None if vm.zone == "0" else [vm.zone],
            "properties": {"resourceId": self.vm_id(vm)},
        }


class NapAddOn(Protocol):
    """What AKS does inside the cluster when NAP is switched. Each returns its objection."""

    def install(self, default_pools: bool) -> str: ...

    def objection_to_removal(self) -> str: ...

    def uninstall(self) -> None: ...


@dataclass(eq=False)
class Cluster:
    id: ClusterId
    region: str
    version: str = VERSION
    state: str = "Succeeded"
    etag: str = "0"
    error: dict[str, Any] | None = None
    nap: bool = False
    default_node_pools: str = "Auto"
    nap_add_on: NapAddOn | None = None
    network: dict[str, Any] = field(default_factory=lambda: dict(OVERLAY))
    identity: str = "SystemAssigned"
    rbac: bool = True
    # The uids of the pods that a reimage has yet to restart. None until they have been listed.
    restarting: set[str] | None = field(default_factory=set)
    entra: bool = True
    max_pools: int = 100
    # Every VM holds one, whether it works or not.
    subnet_addresses: int = 4000
    kubeconfig: bytes = b""
    # What a user gets in its place without Entra.
    admin_kubeconfig: bytes = b""
    pools: dict[str, Pool] = field(default_factory=dict)
    # NAP's machines, which ARM does not list among the pools.
    nap_claims: dict[str, Pool] = field(default_factory=dict)
    latest_image: str = IMAGE
    # What a new pool gets, while the latest image has not reached the region.
    image_in_stock: str = ""
    upgrade_profile: dict[str, str] = field(default_factory=dict)
    maintenance_windows: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def node_resource_group(self) -> str:
        return f"MC_{self.id.resource_group}_{self.id.name}_{self.region}"

    @property
    def busy(self) -> bool:
        return self.state not in _SETTLED

    @property
    def vm_count(self) -> int:
        return sum(len(pool.vms) for pool in self.pools.values())

    def body(self) -> dict[str, Any]:
        profiles = [{"name": p.name, **p.body()["properties"]} for p in self.pools.values()]
        nap = {"mode": "Auto", "defaultNodePools": self.default_node_pools}
        return {
            "id": str(self.id),
            "name": self.id.name,
            "location": self.region,
            "type": "Microsoft.ContainerService/ManagedClusters",
            "eTag": self.etag,
            **({"identity": {"type": self.identity}} if self.identity else {}),
            "properties": {
                "provisioningState": self.state,
                "powerState": {"code": "Running"},
                "kubernetesVersion": self.version,
                "currentKubernetesVersion": self.version,
                "nodeResourceGroup": self.node_resource_group,
                "autoUpgradeProfile": self.upgrade_profile,
                "maxAgentPools": self.max_pools,
                "agentPoolProfiles": profiles,
                "enableRBAC": self.rbac,
                "networkProfile": dict(self.network),
                **({"nodeProvisioningProfile": nap} if self.nap else {}),
                **({"aadProfile": {"managed": True}} if self.entra else {}),
            },
        }
