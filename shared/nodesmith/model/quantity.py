"""Kubernetes resource quantities as integers: millicores for CPU, base units for the rest."""

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"
STORAGE = "ephemeral-storage"
ATTACHMENTS = "attachable-volumes-"
AZURE_DISK = "disk.csi.azure.com"
DISKS = ATTACHMENTS + AZURE_DISK
MIB = 2**20
GIB = 2**30

Resources = Mapping[str, int]

# Leaves room to add up a node's worth of them in 64 bits.
LARGEST = 2**54

_BYTES = (MEMORY, STORAGE)
_SUFFIXES: dict[str, Fraction] = {
    **{s: Fraction(1000) ** (i - 3) for i, s in enumerate([*"num", "", *"kMGTPE"])},
    **{f"{s}i": Fraction(1024) ** (i + 1) for i, s in enumerate("KMGTPE")},
}
_QUANTITY = re.compile(
    r"([+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30}))(?:[eE]([+-]?[12]?\d{1,2})|([A-Za-z]*))", re.ASCII
)


@lru_cache(maxsize=8192)
def parse_quantity(resource: str, text: str) -> int:
    """Round up, as the scheduler does."""
    match = _QUANTITY.fullmatch(text.strip())
    if not match or (match[3] or "") not in _SUFFIXES:
        raise ValueError(f"{resource}: {text!r} is not a quantity such as 500m, 2, 512Mi or 1.5Gi")
    scale = Fraction(10) ** int(match[2]) if match[2] else _SUFFIXES[match[3]]
    amount = Fraction(match[1]) * scale * (1000 if resource == CPU else 1)
    if amount < 0:
        raise ValueError(f"{resource}: {text} is negative")
    return min(math.ceil(amount), LARGEST)


def parse_resources(raw: Mapping[str, str | int | float]) -> dict[str, int]:
    return {name: parse_quantity(name, str(value)) for name, value in raw.items()}


def total(amounts: Iterable[Resources]) -> dict[str, int]:
    summed: dict[str, int] = {}
    for resources in amounts:
        for name, amount in resources.items():
            summed[name] = summed.get(name, 0) + amount
    return summed


def count_out_of(amount: int | str, whole: int) -> int:
    """A count, or a percentage that is rounded up, as in both kinds of disruption budget."""
    text = str(amount)
    return -(-int(text[:-1]) * whole // 100) if text.endswith("%") else int(text)


def is_extended(resource: str) -> bool:
    return "/" in resource and not resource.startswith(ATTACHMENTS)


def attachments(driver: str) -> str:
    """A node's limit on a CSI driver's volumes is treated as one more resource."""
    return ATTACHMENTS + driver


def exact_quantity(resource: str, amount: int) -> str:
    """A spelling that Kubernetes reads back as the same amount."""
    if resource == CPU:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if resource in _BYTES:
        for suffix in ("Gi", "Mi", "Ki"):
            if amount and amount % _SUFFIXES[suffix] == 0:
                return f"{amount // _SUFFIXES[suffix]}{suffix}"
    return str(amount)


def enough(resource: str, amount: int) -> str:
    """A round quantity of at least that amount."""
    return exact_quantity(resource, -(-amount // GIB) * GIB if resource in _BYTES else amount)


def figure(resource: str, amount: int) -> str:
    if resource in _BYTES:
        unit, size = ("GiB", GIB) if amount >= GIB else ("MiB", MIB)
        return f"{math.floor(amount / size * 100) / 100:.10g} {unit}"
    return f"{amount / 1000:.10g}" if resource == CPU else str(amount)


def describe(resource: str, amount: int) -> str:
    """An amount with its resource, for a sentence: `2.5 CPU`, `12.4 GiB memory`."""
    name = {CPU: "CPU", DISKS: "data disks"}.get(resource, resource)
    return f"{figure(resource, amount)} {name}"
