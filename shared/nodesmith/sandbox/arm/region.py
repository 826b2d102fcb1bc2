"""What the emulated region sells, in the forms of the SKU, usage and Retail Prices APIs."""

from collections.abc import Iterator
from typing import Any

from nodesmith.model.catalog import VmSize


def sku_body(size: VmSize, region: str) -> dict[str, Any]:
    capabilities = {
        "vCPUs": size.vcpus,
        "MemoryGB": f"{size.memory_gib:g}",
        "CpuArchitectureType": "Arm64" if size.arch == "arm64" else "x64",
        "LowPriorityCapable": size.spot_usd_per_hour is not None,
        "PremiumIO": True,
        "AcceleratedNetworkingEnabled": True,
        "EncryptionAtHostSupported": True,
        "HyperVGenerations": "V1,V2",
        "MaxDataDiskCount": min(2 * size.vcpus, 32),
        **({"GPUs": size.gpus} if size.gpus else {}),
    }
    # Azure lists every zone, in no order, and then takes some away again.
    barred = [zone for zone in "123" if zone not in size.zones]
    restriction = {
        "type": "Zone",
        "values": [region],
        "restrictionInfo": {"locations": [region], "zones": barred},
        "reasonCode": "NotAvailableForSubscription",
    }
    return {
        "resourceType": "virtualMachines",
        "name": size.name,
        "family": size.family,
        "locations": [region],
        "locationInfo": [{"location": region, "zones": ["2", "3", "1"]}],
        "capabilities": [{"name": name, "value": str(v)} for name, v in capabilities.items()],
        "restrictions": [restriction] if barred else [],
    }


def usage_body(name: str, used: int, limit: int) -> dict[str, Any]:
    names = {"value": name, "localizedValue": name}
    return {"name": names, "currentValue": used, "limit": limit, "unit": "Count"}


def price_rows(size: VmSize, region: str) -> Iterator[dict[str, Any]]:
    """The Linux prices, among rows that have to be told apart from them."""
    short = size.name.removeprefix("Standard_").replace("_", " ")
    variants = [
        ("", "", size.usd_per_hour),
        ("", " Spot", size.spot_usd_per_hour),
        ("", " Low Priority", size.usd_per_hour * 0.2),
        (" Windows", "", size.usd_per_hour + 0.046 * size.vcpus),
    ]
    for system, offer, price in variants:
        if price is not None:
            yield {
                "currencyCode": "USD",
                "retailPrice": round(price, 6),
                "armRegionName": region,
                "armSkuName": size.name,
                "productName": f"Virtual Machines {size.family} Series{system}",
                "skuName": short + offer,
                "meterName": short + offer,
                "serviceName": "Virtual Machines",
                "type": "Consumption",
                "unitOfMeasure": "1 Hour",
                "isPrimaryMeterRegion": True,
            }
