"""EKS requirements as their nearest equivalents on AKS."""

import re
from collections.abc import Callable
from typing import Any

from nodesmith.model import labels

_SAME_MEANING = {
    "instance-cpu": "cpu",
    "instance-memory": "memory",
    "instance-gpu-count": "gpu-count",
    "instance-gpu-manufacturer": "gpu-manufacturer",
}
# By the first letters of an EC2 type: the Azure family for the same purpose.
_FAMILIES = {
    "m": "D",
    "a": "D",
    "c": "F",
    "r": "E",
    "z": "E",
    "t": "B",
    "x": "M",
    "u": "M",
    "i": "L",
    "im": "L",
    "is": "L",
    "d": "L",
    "g": "N",
    "gr": "N",
    "p": "N",
    "hpc": "H",
}
_GPUS = {"t4": "T4", "a10g": "A10", "a100": "A100", "h100": "H100", "h200": "H200"}
_VCPUS = {"large": "2", "xlarge": "4"}
_ZONE = re.compile(r"[a-z]{2}(-[a-z]+)+-\d([a-z])")


def is_aws_label(key: str) -> bool:
    return key.startswith(
        (*labels.AWS_PREFIXES, "topology.k8s.aws/", "topology.ebs.csi.aws.com/", "vpc.amazonaws.")
    )


def on_aks(requirement: dict[str, Any], region: str) -> tuple[list[dict[str, Any]], str]:
    """What takes the requirement's place, and a remark unless that means exactly the same."""
    key, operator = requirement["key"], requirement["operator"]
    values = [str(value) for value in requirement.get("values", ())]
    name = key.partition("/")[2] if key.startswith(labels.AWS_PREFIXES) else ""
    standard = labels.ALIASES.get(key, key)

    def nearest(new_key: str, translate: Callable[[str], str | None]) -> list[dict[str, Any]]:
        known = list(dict.fromkeys(filter(None, map(translate, values))))
        usable = known and operator in ("In", "NotIn")
        return [{"key": new_key, "operator": operator, "values": known}] if usable else []

    if name in _SAME_MEANING:
        return [requirement | {"key": labels.SKU + _SAME_MEANING[name]}], ""
    if key == labels.CAPACITY_TYPE and "reserved" in values:
        spared = {"reserved": labels.ON_DEMAND if operator == "In" else None}
        found = nearest(key, lambda value: spared.get(value, value))
    elif standard == labels.ZONE and any(map(_ZONE.fullmatch, values)):
        found = nearest(labels.ZONE, lambda value: _zone(value, region))
    elif standard == labels.REGION and any("-" in value for value in values):
        found = nearest(labels.REGION, lambda _: region) if operator == "In" else []
    elif name == "instance-gpu-name":
        found = nearest(labels.SKU + "gpu-name", _GPUS.get)
    elif name == "instance-size":
        found = nearest(labels.SKU + "cpu", _vcpus)
    elif name == "instance-category" or (name == "instance-family" and operator == "In"):
        found = nearest(labels.SKU + "family", _family)
    elif standard == labels.INSTANCE_TYPE and any("." in value for value in values):
        # Ruling out one EC2 type is no reason to rule out its whole family.
        sizes = nearest(labels.SKU + "cpu", lambda value: _vcpus(value.partition(".")[2]))
        found = nearest(labels.SKU + "family", _family) + sizes if operator == "In" else []
    elif is_aws_label(key):
        found = []
    else:
        return [requirement], ""
    was, now = _text(requirement), " and ".join(map(_text, found))
    return found, f"{was} became its nearest match, {now}" if found else f"{was} has no equivalent"


def _text(requirement: dict[str, Any]) -> str:
    values = ", ".join(map(str, requirement.get("values", ())))
    least = f" with minValues {requirement['minValues']}" if "minValues" in requirement else ""
    return f"{requirement['key']} {requirement['operator']} [{values}]{least}"


def _zone(value: str, region: str) -> str | None:
    match = _ZONE.fullmatch(value)
    return f"{region}-{'abc'.index(match[2]) + 1}" if match and match[2] in "abc" else None


def _family(value: str) -> str | None:
    return _FAMILIES.get(re.split("[^a-z]", value)[0])


def _vcpus(size: str) -> str | None:
    multiple = re.fullmatch(r"(\d{1,3})xlarge", size)
    return str(4 * int(multiple[1])) if multiple else _VCPUS.get(size)
