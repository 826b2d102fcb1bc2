"""ARM's JSON bodies into the model. The emulator's direct adapter uses these too."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec

from nodesmith.control.arm_errors import ArmError
from nodesmith.control.ports import Outcome
from nodesmith.model.aks import AgentPool, Machine, ManagedCluster, default_max_pods
from nodesmith.model.catalog import VmSize, parse_size_name
from nodesmith.model.maintenance import AksWindow
from nodesmith.model.snapshot import MAX_AGENT_POOLS

Body = Mapping[str, Any]


@contextmanager
def expecting(what: str) -> Iterator[None]:
    """A reply that lacks a field is a failed read, and not an empty one."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ArmError(502, f"unexpected reply for {what}: {error!r}") from None


def cluster_from(body: Body) -> ManagedCluster:
    with expecting("the cluster"):
        properties = body["properties"]
        network = properties.get("networkProfile") or {}
        channels = properties.get("autoUpgradeProfile") or {}
        pools = properties.get("agentPoolProfiles") or []
        max_pods = default_max_pods(
            network.get("networkPlugin") or "",
            network.get("networkPluginMode") == "overlay",
            any(pool.get("podSubnetID") for pool in pools),
        )
        return ManagedCluster(
            region=body["location"].lower().replace(" ", ""),
            node_resource_group=properties["nodeResourceGroup"],
            version=properties.get("currentKubernetesVersion") or properties["kubernetesVersion"],
            provisioning_state=properties["provisioningState"],
            running=(properties.get("powerState") or {}).get("code") != "Stopped",
            nap=(properties.get("nodeProvisioningProfile") or {}).get("mode") == "Auto",
            default_max_pods=max_pods,
            max_agent_pools=properties.get("maxAgentPools") or MAX_AGENT_POOLS,
            uses_entra=bool(properties.get("aadProfile")),
            upgrade_channel=channels.get("upgradeChannel") or "none",
            os_upgrade_channel=channels.get("nodeOSUpgradeChannel") or "None",
        )


def pool_from(body: Body) -> AgentPool:
    with expecting("an agent pool"):
        pool = AgentPool(body["name"], body["properties"])
        if pool.properties.get("type") == "VirtualMachineScaleSets" and pool.count < 0:
            raise ValueError("negative count")
        return pool


def machine_from(body: Body) -> Machine:
    with expecting("a machine"):
        return Machine(body["name"], body["properties"]["resourceId"])


def latest_image_from(body: Body) -> str:
    with expecting("an upgrade profile"):
        return str(body["properties"].get("latestNodeImageVersion", ""))


def windows_from(bodies: Iterable[Body]) -> dict[str, AksWindow]:
    with expecting("the maintenance configurations"):
        found = ((body["name"], body["properties"].get("maintenanceWindow")) for body in bodies)
        return {name: msgspec.convert(window, AksWindow) for name, window in found if window}


def feature_url(subscription: str, name: str) -> str:
    return (
        f"/subscriptions/{subscription}/providers/Microsoft.Features/providers"
        f"/Microsoft.ContainerService/features/{name}?api-version=2021-07-01"
    )


def is_registered(feature: Body) -> bool:
    with expecting("a feature"):
        return bool(feature["properties"]["state"] == "Registered")


def outcome_from(body: Body) -> Outcome:
    with expecting("an operation"):
        status = body["status"]
        if status in ("Failed", "Canceled"):
            return Outcome(
                True, ArmError(200, body.get("error") or f"the operation ended {status}")
            )
        return Outcome(status == "Succeeded")


def error_from(status: int, body: Any, headers: Mapping[str, str]) -> ArmError:
    wait = headers.get("Retry-After", "")
    return ArmError(status, body, float(wait) if wait.isdecimal() else None)


def quota_from(usages: Iterable[Body]) -> dict[str, int]:
    with expecting("quota"):
        return {
            usage["name"]["value"].lower(): max(0, int(usage["limit"]) - int(usage["currentValue"]))
            for usage in usages
        }


def prices_filter(region: str) -> str:
    quoted = region.replace("'", "''")
    return (
        f"serviceName eq 'Virtual Machines' and armRegionName eq '{quoted}' "
        "and priceType eq 'Consumption'"
    )


def sizes_from(skus: Iterable[Body], price_rows: Iterable[Body], region: str) -> list[VmSize]:
    """The sizes that AKS can run, that the subscription may buy, and that have a price."""
    with expecting("sizes and prices"):
        prices = _prices(price_rows)
        sizes = [
            size
            for sku in skus
            if sku.get("resourceType") == "virtualMachines" and (size := _size(sku, prices, region))
        ]
    if not sizes:
        raise ArmError(404, f"no VM size with a price is on offer in region {region!r}")
    return sorted(sizes, key=lambda size: (size.family.lower(), size.vcpus, size.name))


def _prices(rows: Iterable[Body]) -> dict[tuple[str, bool], float]:
    """By size and whether it is spot. Of duplicate rows, the primary meter's latest wins."""
    prices = {}
    for row in sorted(
        rows, key=lambda r: (r.get("isPrimaryMeterRegion", True), r.get("effectiveStartDate", ""))
    ):
        product = row["productName"].replace(" ", "")
        linux_vm = not product.endswith("Windows") and "CloudServices" not in product
        if linux_vm and not row["meterName"].endswith(" Low Priority") and row["retailPrice"] > 0:
            prices[row["armSkuName"].lower(), row["skuName"].endswith(" Spot")] = row["retailPrice"]
    return prices


def _size(sku: Body, prices: Mapping[tuple[str, bool], float], region: str) -> VmSize | None:
    name = sku["name"]
    has = {each["name"]: each["value"] for each in sku.get("capabilities") or ()}
    try:
        parts = parse_size_name(name)
    except ValueError:
        return None
    vcpus, memory, gpus = (
        int(has.get("vCPUs", 0)),
        float(has.get("MemoryGB", 0)),
        int(float(has.get("GPUs", 0))),
    )
    zones = _usable_zones(sku, region)
    price = prices.get((name.lower(), False))
    if zones is None or price is None:
        return None

    def flag(capability: str) -> bool:
        return str(has.get(capability)).lower() == "true"

    size = VmSize(
        name=name,
        family=sku.get("family") or parts.series,
        vcpus=vcpus,
        memory_gib=memory,
        usd_per_hour=price,
        spot_usd_per_hour=prices.get((name.lower(), True)) if flag("LowPriorityCapable") else None,
        arch="arm64" if has.get("CpuArchitectureType") == "Arm64" else "amd64",
        zones=zones,
        gpus=gpus,
        gpu_name=parts.accelerator if gpus else "",
        max_data_disks=int(has["MaxDataDiskCount"]) if "MaxDataDiskCount" in has else None,
        ephemeral_os_gb=_ephemeral_os_gb(has) if flag("EphemeralOSDiskSupported") else 0,
        premium_io=flag("PremiumIO"),
        accelerated_networking=flag("AcceleratedNetworkingEnabled"),
        encryption_at_host=flag("EncryptionAtHostSupported"),
        trusted_launch="V2" in has.get("HyperVGenerations", "")
        and not flag("TrustedLaunchDisabled"),
    )
    return size if size.runs_aks else None


def _usable_zones(sku: Body, region: str) -> tuple[str, ...] | None:
    """None if the size cannot be had in the region at all."""
    here = [info for info in sku.get("locationInfo") or () if info["location"].lower() == region]
    restrictions = [
        restriction
        for restriction in sku.get("restrictions") or ()
        if region in (value.lower() for value in restriction.get("values") or [region])
    ]
    if not here or any(restriction["type"] == "Location" for restriction in restrictions):
        return None
    barred = {zone for r in restrictions for zone in r["restrictionInfo"].get("zones") or ()}
    return tuple(sorted({zone for info in here for zone in info.get("zones") or ()} - barred))


def _ephemeral_os_gb(has: Mapping[str, str]) -> int:
    nvme = "NvmeDisk" in has.get("SupportedEphemeralOSDiskPlacements", "")
    candidates = (
        int(has.get("NvmeDiskSizeInMiB", 0)) * 2**20 * nvme,
        int(has.get("CachedDiskBytes", 0)),
        int(has.get("MaxResourceVolumeMB", 0)) * 2**20,
    )
    return next((size for size in candidates if size), 0) // 10**9
