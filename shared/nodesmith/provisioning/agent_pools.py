"""The settings of an AKS agent pool that supplies an offering."""

from collections.abc import Iterable, Mapping
from typing import Any

from nodesmith.model import labels
from nodesmith.model.taints import Taint
from nodesmith.provisioning.offerings import Offering


def pool_properties(
    offering: Offering,
    node_labels: Mapping[str, str],
    taints: Iterable[Taint],
    subnet_id: str,
    karpenter_labels: bool,
) -> dict[str, Any]:
    """`subnet_id` applies unless the AKSNodeClass names one."""
    node_class, shape = offering.template.node_class, offering.shape
    security = {"enableVTPM": node_class.vtpm, "enableSecureBoot": node_class.secure_boot}
    optional: dict[str, Any] = {
        "availabilityZones": [shape.zone] if shape.zone != labels.NO_ZONE else None,
        "vnetSubnetID": node_class.subnet_id or subnet_id,
        "kubeletConfig": dict(node_class.kubelet_config),
        "linuxOSConfig": dict(node_class.linux_os_config),
        "localDNSProfile": dict(node_class.local_dns_profile),
        "artifactStreamingProfile": node_class.artifact_streaming and {"enabled": True},
        "enableFIPS": node_class.fips,
        "enableEncryptionAtHost": node_class.encryption_at_host,
        "securityProfile": any(security.values()) and security,
        "gpuProfile": offering.sku.size.gpus and not node_class.gpu_driver and {"driver": "None"},
        "tags": dict(node_class.tags),
    }
    if shape.capacity_type == labels.SPOT:
        optional |= {
            "scaleSetPriority": "Spot",
            "scaleSetEvictionPolicy": "Delete",
            "spotMaxPrice": -1,
        }
    return {
        "vmSize": shape.vm_size,
        "type": "VirtualMachineScaleSets",
        "mode": "User",
        "osType": "Linux",
        "osSKU": node_class.image_family,
        "osDiskSizeGB": node_class.os_disk_gb,
        "maxPods": offering.template.max_pods,
        "enableAutoScaling": False,
        "scaleDownMode": "Delete",
        "nodeLabels": {k: v for k, v in node_labels.items() if _fits_a_pool(k, karpenter_labels)},
        "nodeTaints": [str(taint) for taint in taints],
        **{name: value for name, value in optional.items() if value},
    }


def _fits_a_pool(key: str, karpenter_labels: bool) -> bool:
    domain = key.rpartition("/")[0]
    if domain.startswith("karpenter.") and key != labels.NODE_POOL:
        return karpenter_labels
    return not f".{domain}".endswith((".kubernetes.azure.com", ".kubernetes.io", ".k8s.io"))
