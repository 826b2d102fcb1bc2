"""A cluster's settings in Azure, from `az aks show` or from ARM's own body."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field

from nodesmith.errors import InputError
from nodesmith.manifests.documents import Source
from nodesmith.manifests.fields import mend_case
from nodesmith.manifests.parsing import parse
from nodesmith.manifests.schema import Schema
from nodesmith.model import labels
from nodesmith.model.aks import OWNER_TAG
from nodesmith.model.digest import digest
from nodesmith.model.merging import merged

_Count = Annotated[int, Meta(ge=0, le=1000)]
_Name = Annotated[str, Meta(min_length=1, max_length=100)]
_Taint = Annotated[str, Meta(pattern=r"^[^:]+:(NoSchedule|PreferNoSchedule|NoExecute)\Z")]
_SCALE_SETS = "VirtualMachineScaleSets"


class Power(Schema, frozen=True):
    code: str = "Running"


class Upgrades(Schema, frozen=True):
    max_surge: Annotated[str, Meta(pattern=r"^([0-9]{1,4}%?)?\Z")] = ""


class Pool(Schema, frozen=True):
    name: _Name
    count: _Count = 0
    vm_size: str = ""
    mode: str = "User"
    type: str = _SCALE_SETS
    # Some versions of `az` print the kind of pool under this name.
    type_properties_type: str = ""
    os_type: str = "Linux"
    os_sku: str = field(default="Ubuntu", name="osSKU")
    os_disk_gb: int = field(default=128, name="osDiskSizeGB")
    max_pods: int | None = None
    availability_zones: tuple[str, ...] = ()
    scale_set_priority: str = "Regular"
    enable_auto_scaling: bool = False
    min_count: _Count | None = None
    max_count: _Count | None = None
    node_labels: dict[str, str] = {}
    node_taints: tuple[_Taint, ...] = ()
    tags: dict[str, str] = {}
    subnet_id: str = field(default="", name="vnetSubnetID")
    pod_subnet_id: str = field(default="", name="podSubnetID")
    fips: bool = field(default=False, name="enableFIPS")
    enable_encryption_at_host: bool = False
    security_profile: dict[str, Any] = {}
    kubelet_config: dict[str, Any] = {}
    upgrade_settings: Upgrades = Upgrades()
    power_state: Power = Power()
    # Of these it only matters whether they are set.
    linux_os_config: Any = field(default=None, name="linuxOSConfig")
    local_dns_profile: Any = field(default=None, name="localDNSProfile")
    public_ip: Any = field(default=None, name="enableNodePublicIP")
    ultra_ssd: Any = field(default=None, name="enableUltraSSD")
    placement_group: Any = field(default=None, name="proximityPlacementGroupID")
    host_group: Any = field(default=None, name="hostGroupID")
    reservation_group: Any = field(default=None, name="capacityReservationGroupID")
    gpu_instance_profile: Any = None

    @property
    def is_user(self) -> bool:
        return self.mode.lower() == "user"

    @property
    def is_system(self) -> bool:
        return self.mode.lower() == "system"

    @property
    def is_windows(self) -> bool:
        return self.os_type.lower() == "windows"

    @property
    def is_scale_set(self) -> bool:
        return (self.type_properties_type or self.type).lower() == _SCALE_SETS.lower()

    @property
    def is_nodesmiths(self) -> bool:
        return OWNER_TAG in self.tags

    @property
    def capacity_type(self) -> str:
        return labels.SPOT if self.scale_set_priority.lower() == "spot" else labels.ON_DEMAND


class Network(Schema, frozen=True):
    network_plugin: str = "kubenet"
    network_plugin_mode: str = ""
    network_policy: str = "none"
    network_dataplane: str = "azure"
    load_balancer_sku: str = "standard"
    pod_cidr: str = ""
    service_cidr: str = ""
    ip_families: tuple[str, ...] = ()

    @property
    def plugin(self) -> str:
        return self.network_plugin.lower()

    @property
    def policy(self) -> str:
        """The engine that enforces NetworkPolicies, if there is one."""
        return self.network_policy.lower().removeprefix("none")

    @property
    def is_overlay(self) -> bool:
        return self.network_plugin_mode.lower() == "overlay"

    @property
    def is_cilium(self) -> bool:
        return self.network_dataplane.lower() == "cilium"


class Identity(Schema, frozen=True):
    type: str = "None"


class NapProfile(Schema, frozen=True):
    mode: str = "Manual"
    default_node_pools: str = "Auto"


class Estate(Schema, frozen=True):
    name: _Name
    location: _Name
    pools: Annotated[tuple[Pool, ...], Meta(min_length=1, max_length=200)] = field(
        name="agentPoolProfiles"
    )
    network: Network = field(name="networkProfile")
    id: str = ""
    resource_group: str = ""
    identity: Identity = Identity()
    kubernetes_version: str = ""
    current_kubernetes_version: str = ""
    provisioning_state: str = "Succeeded"
    power_state: Power = Power()
    rbac: bool = field(default=True, name="enableRBAC")
    nap_profile: NapProfile = field(default=NapProfile(), name="nodeProvisioningProfile")
    max_agent_pools: int = 100

    @property
    def group(self) -> str:
        parts = self.id.split("/")
        return self.resource_group or (parts[4] if len(parts) > 4 else "GROUP")

    @property
    def region(self) -> str:
        return self.location.lower().replace(" ", "")

    @property
    def version(self) -> str:
        return self.current_kubernetes_version or self.kubernetes_version

    @property
    def nap(self) -> bool:
        return self.nap_profile.mode.lower() == "auto"

    def pool(self, name: str) -> Pool | None:
        return next((pool for pool in self.pools if pool.name == name), None)

    def aspects(self, resized: frozenset[str] = frozenset()) -> dict[str, str]:
        """A digest of each part that a plan rests on, without what changes of its own accord.

        `resized` names the pools whose counts something else than an autoscaler changes.
        """
        parts: dict[str, object] = {
            "the Kubernetes version": self.version,
            "the identity": (self.identity, self.rbac),
            NETWORK: self.network,
            NAP: self.nap,
        }
        for pool in (pool for pool in self.pools if pool.is_user or pool.is_system):
            drifts = pool.enable_auto_scaling or pool.name in resized
            if not pool.is_nodesmiths:
                parts[pool_aspect(pool.name)] = (
                    msgspec.structs.replace(pool, count=0) if drifts else pool
                )
        return {name: digest(value) for name, value in parts.items()}


NETWORK, NAP = "the network", "NAP"


def pool_aspect(name: str) -> str:
    return f"agent pool {name}"


def estate_from(body: Mapping[str, Any]) -> Estate:
    """Raises ValueError. `az` flattens ARM's body, and spells abbreviations in another case."""
    nested = body.get("properties")
    flat = merged({}, {**body, **nested} if isinstance(nested, Mapping) else body)
    if isinstance(pools := flat.get("agentPoolProfiles"), list):
        flat["agentPoolProfiles"] = [merged({}, p) if isinstance(p, Mapping) else p for p in pools]
    list(mend_case(flat, Estate, ()))
    return msgspec.convert(flat, Estate)


def read_estate(source: Source) -> Estate:
    values = [value for value in parse(source.name, source.text) if value is not None]
    # `az aks list`, and ARM's own list.
    while len(values) == 1 and isinstance(listed := _listed(values[0]), list):
        values = listed
    advice = "give the output of `az aks show -g GROUP -n NAME`"
    if len(values) != 1 or not isinstance(values[0], dict):
        found = f"{len(values)} values" if len(values) != 1 else "no object"
        raise InputError(f"{source.name}: it holds {found}, and not one cluster; {advice}")
    try:
        return estate_from(values[0])
    except ValueError as error:
        raise InputError(f"{source.name}: not an AKS cluster: {error}; {advice}") from None


def _listed(value: Any) -> Any:
    return value.get("value") if isinstance(value, dict) else value
