"""NodePools and AKSNodeClasses that stand in for agent pools."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from nodesmith.migration.estate import Estate, Pool
from nodesmith.model import labels
from nodesmith.model.catalog import Catalog, parse_size_name
from nodesmith.model.merging import merged
from nodesmith.model.taints import Taint, parse_taint

# On a NodePool: the agent pool that it was proposed for.
PROPOSED_FOR = "nodesmith.io/from-agent-pool"

_OWNED_LABEL = re.compile(r"(.*\.)?(karpenter\.sh|azure\.com|nodesmith\.io)/|agentpool$")
_CILIUM_STARTS = {"key": "node.cilium.io/agent-not-ready", "value": "true", "effect": "NoExecute"}
_KUBELET = {
    "cpumanagerpolicy": "cpuManagerPolicy",
    "cpucfsquota": "cpuCFSQuota",
    "cpucfsquotaperiod": "cpuCFSQuotaPeriod",
    "imagegchighthreshold": "imageGCHighThresholdPercent",
    "imagegclowthreshold": "imageGCLowThresholdPercent",
    "topologymanagerpolicy": "topologyManagerPolicy",
    "allowedunsafesysctls": "allowedUnsafeSysctls",
    "containerlogmaxsizemb": "containerLogMaxSize",
    "containerlogmaxfiles": "containerLogMaxFiles",
    "podmaxpids": "podPidsLimit",
    "failswapon": "failSwapOn",
}


def proposal(estate: Estate, pool: Pool, catalog: Catalog, cilium: bool) -> list[dict[str, Any]]:
    """The same kind of machine, in any size. `cilium` is for nodes that NAP will launch."""
    own = {key: value for key, value in pool.node_labels.items() if not _OWNED_LABEL.match(key)}
    claim = {
        "nodeClassRef": {"group": "karpenter.azure.com", "kind": "AKSNodeClass", "name": pool.name},
        "expireAfter": "Never",
        "requirements": [
            {"key": key, "operator": "In", "values": values}
            for key, values in _requirements(estate, pool, catalog)
        ],
        "taints": [taint_body(parse_taint(text)) for text in pool.node_taints] or None,
        "startupTaints": [_CILIUM_STARTS] if cilium else None,
    }
    if cilium:
        own[labels.AKS + "ebpf-dataplane"] = "cilium"
    size = catalog.size(pool.vm_size)
    most = pool.enable_auto_scaling and size and pool.max_count and size.vcpus * pool.max_count
    node_pool = {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": pool.name, "annotations": {PROPOSED_FOR: pool.name}},
        "spec": {
            "template": {"metadata": {"labels": own} if own else None, "spec": claim},
            "limits": {"cpu": str(most)} if most else None,
            "disruption": {
                "consolidationPolicy": "WhenEmptyOrUnderutilized",
                # The autoscaler's own wait before it removes a node.
                "consolidateAfter": "10m",
            },
        },
    }
    return [merged({}, _node_class(pool)), merged({}, node_pool)]


def taint_body(taint: Taint) -> dict[str, str]:
    value = {"value": taint.value} if taint.value else {}
    return {"key": taint.key, **value, "effect": taint.effect}


def not_carried_over(pool: Pool) -> list[str]:
    settings = {
        "linuxOSConfig": pool.linux_os_config,
        "localDNSProfile": pool.local_dns_profile,
        "enableNodePublicIP": pool.public_ip,
        "enableUltraSSD": pool.ultra_ssd,
        "proximityPlacementGroupID": pool.placement_group,
        "hostGroupID": pool.host_group,
        "capacityReservationGroupID": pool.reservation_group,
        "gpuInstanceProfile": pool.gpu_instance_profile,
        "minCount": pool.enable_auto_scaling and (pool.min_count or 0) > 1,
    }
    kubelet = [f"kubeletConfig.{key}" for key in pool.kubelet_config if key.lower() not in _KUBELET]
    return [name for name, value in settings.items() if value] + kubelet


def _requirements(estate: Estate, pool: Pool, catalog: Catalog) -> Iterator[tuple[str, list[str]]]:
    size, arch = catalog.size(pool.vm_size), "amd64"
    with suppress(ValueError):
        name = parse_size_name(pool.vm_size)
        arch = "arm64" if "p" in name.features else arch
        # Sizes of other families differ in more than their ratio of CPU to memory.
        if name.family in "ABDEF":
            yield labels.SKU + "family", [name.family]
        else:
            yield labels.SKU + "name", [pool.vm_size]
    yield labels.ARCH, [size.arch if size else arch]
    yield labels.OS, ["linux"]
    yield labels.CAPACITY_TYPE, [pool.capacity_type]
    if zones := sorted(pool.availability_zones):
        yield labels.ZONE, [labels.zone_label(estate.region, zone) for zone in zones]


def _node_class(pool: Pool) -> dict[str, Any]:
    sku = pool.os_sku.lower()
    family = {"ubuntu2204": "Ubuntu2204", "ubuntu2404": "Ubuntu2404"}.get(sku, "Ubuntu")
    kubelet = {
        _KUBELET[k.lower()]: v for k, v in pool.kubelet_config.items() if k.lower() in _KUBELET
    }
    if "containerLogMaxSize" in kubelet:
        kubelet["containerLogMaxSize"] = f"{kubelet['containerLogMaxSize']}Mi"
    given = {key.lower() for key, value in pool.security_profile.items() if value is True}
    launch = {"vtpm": "enablevtpm" in given, "secureBoot": "enablesecureboot" in given}
    security = {
        "encryptionAtHost": pool.enable_encryption_at_host or None,
        "trustedLaunch": launch if any(launch.values()) else None,
    }
    return {
        "apiVersion": "karpenter.azure.com/v1beta1",
        "kind": "AKSNodeClass",
        "metadata": {"name": pool.name},
        "spec": {
            "imageFamily": "AzureLinux" if "linux" in sku or "mariner" in sku else family,
            "osDiskSizeGB": min(max(pool.os_disk_gb or 128, 30), 2048),
            "maxPods": pool.max_pods and min(max(pool.max_pods, 10), 250),
            "vnetSubnetID": pool.subnet_id or None,
            "fipsMode": "FIPS" if pool.fips else None,
            "security": security if any(security.values()) else None,
            "kubelet": kubelet or None,
            "tags": {k: v for k, v in pool.tags.items() if not k.startswith("nodesmith-")} or None,
        },
    }
