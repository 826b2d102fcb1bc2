"""AWS node classes, and kubelet settings of any origin, as parts of an AKSNodeClass."""

import math
from collections.abc import Callable
from typing import Any

import msgspec

from nodesmith.manifests.fields import field_names
from nodesmith.manifests.nodeclasses import Kubelet
from nodesmith.manifests.schema import Quantities, Schema
from nodesmith.model.quantity import GIB, STORAGE, parse_quantity

Body = dict[str, Any]
Remark = Callable[[str], None]

_KUBELET_FIELDS = field_names(Kubelet)
_IMAGES = {
    "ubuntu": "Ubuntu",
    "al2": "AzureLinux",
    "al2023": "AzureLinux",
    "bottlerocket": "AzureLinux",
}
_HINTS = {
    "subnet": "; set vnetSubnetID unless the cluster's subnet will do",
    "role": "; nodes use the cluster's kubelet identity",
    "instanceProfile": "; nodes use the cluster's kubelet identity",
    "userData": "; use linuxOSConfig or a DaemonSet",
}


class _Device(Schema, frozen=True):
    root_volume: bool = False
    ebs: dict[str, Any] = {}


class _Aws(Schema, frozen=True):
    """The fields that carry over, of EC2NodeClass, AWSNodeTemplate and EKS Auto's NodeClass."""

    ami_family: str = ""
    ami_selector_terms: tuple[dict[str, Any], ...] = ()
    block_device_mappings: tuple[_Device, ...] = ()
    ephemeral_storage: Quantities = {}
    kubelet: dict[str, Any] = {}
    tags: dict[str, str] = {}


def node_class(name: str, spec: Body) -> Body:
    return {
        "apiVersion": "karpenter.azure.com/v1beta1",
        "kind": "AKSNodeClass",
        "metadata": {"name": name},
        "spec": spec,
    }


def from_aws(written: Body, remark: Remark) -> Body:
    """The AKSNodeClass's spec."""
    aws = msgspec.convert(written, _Aws)
    spec = _image(aws, remark) | _disk(aws, remark)
    spec = with_kubelet(spec, aws.kubelet, remark)
    if tags := {k: v for k, v in aws.tags.items() if not set(k) & set("<>%&?\\/")}:
        spec["tags"] = tags
    for key in sorted(aws.tags.keys() - tags.keys()):
        remark(f"tag {key} is dropped: Azure does not take that name")
    known = field_names(_Aws)
    for name in (str(name) for name in written if name not in known):
        hint = next((hint for start, hint in _HINTS.items() if name.startswith(start)), "")
        remark(f"{name} has no equivalent{hint}")
    return spec


def with_kubelet(spec: Body, settings: Body, remark: Remark) -> Body:
    spec = dict(spec)
    for name, value in settings.items():
        if name == "maxPods" and isinstance(value, int):
            spec[name] = min(max(value, 10), 250)
            if spec[name] != value:
                remark(f"maxPods {value} became {spec[name]}, the nearest that AKS takes")
        elif name in _KUBELET_FIELDS:
            spec["kubelet"] = spec.get("kubelet", {}) | {name: value}
        else:
            remark(f"kubelet.{name} has no equivalent")
    return spec


def _image(aws: _Aws, remark: Remark) -> Body:
    aliases = (str(term["alias"]) for term in aws.ami_selector_terms if "alias" in term)
    written = aws.ami_family or next(aliases, "")
    image = _IMAGES.get(written.partition("@")[0].lower(), "Ubuntu")
    if written and written != image:
        remark(f"the AMI family {written} has no equivalent, and became imageFamily {image}")
    if aws.ami_selector_terms:
        remark("amiSelectorTerms has no equivalent: no field pins an image")
    return {"imageFamily": image}


def _disk(aws: _Aws, remark: Remark) -> Body:
    """Pods' storage is on the marked volume, or else on the largest."""
    devices = [d for d in aws.block_device_mappings if d.root_volume] or aws.block_device_mappings
    sizes = [d.ebs.get("volumeSize") for d in devices] + [aws.ephemeral_storage.get("size")]
    amounts = [parse_quantity(STORAGE, str(size)) for size in sizes if size]
    if not amounts:
        return {}
    gigabytes = min(max(math.ceil(max(amounts) / GIB), 30), 2048)
    remark(f"its volumes became osDiskSizeGB {gigabytes}; their other settings have no equivalent")
    return {"osDiskSizeGB": gigabytes}
