"""What the catalogue has on sale: each size in each zone and capacity type, with its labels."""

import math
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nodesmith.model import labels
from nodesmith.model.catalog import VmSize, parse_size_name
from nodesmith.model.snapshot import NodeModel, Snapshot
from nodesmith.provisioning.commitments import Commitment
from nodesmith.scheduling.node_affinity import Indices, LabelTable
from nodesmith.scheduling.node_labels import placement_labels, size_labels


class Sku(NamedTuple):
    size: VmSize
    zone: str
    capacity_type: str
    # The list price.
    price: float
    # What pays for it already. Each such SKU has a twin that nothing does.
    covered_by: str = ""


@lru_cache(maxsize=4096)
def nudge(size: str, vcpus: int) -> float:
    """A factor too small to outweigh any price, for the newer series and the smaller node."""
    return 1 - 4e-6 * min(parse_size_name(size).version, 20) + 4e-7 * math.log2(vcpus)


class SkuTable:
    """Each row joins a size's labels and a place's. Keeping them apart saves thousands of joins."""

    def __init__(self, skus: Sequence[Sku], region: str, model: NodeModel) -> None:
        self.skus = skus
        sizes: dict[VmSize, int] = {}
        places: dict[tuple[str, str], int] = {}
        size_of = [sizes.setdefault(sku.size, len(sizes)) for sku in skus]
        place_of = [places.setdefault((s.zone, s.capacity_type), len(places)) for s in skus]
        self.sizes = list(sizes)
        self._sizes = LabelTable([size_labels(size) for size in sizes])
        self._places = LabelTable([placement_labels(region, *each, model) for each in places])
        self.size_of, self._place_of = np.array([size_of, place_of], dtype=np.intp)
        self.price = np.array([sku.price for sku in skus])
        self.vcpus = np.array([sku.size.vcpus for sku in skus])
        self.covered = np.array([bool(sku.covered_by) for sku in skus], dtype=bool)
        self.nudges = np.array([nudge(sku.size.name, sku.size.vcpus) for sku in skus])
        # Equal for SKUs that differ only in what pays for them, and for those only in their zone.
        self.shapes = _numbered((s.size.name, s.zone, s.capacity_type) for s in skus)
        self.products = _numbered((s.size.name, s.capacity_type, s.covered_by) for s in skus)

    def column(self, key: str) -> tuple[list[str | None], Indices]:
        values, codes = self._places.column(key)
        if any(value is not None for value in values):
            return values, codes[self._place_of]
        values, codes = self._sizes.column(key)
        return values, codes[self.size_of]

    def of(self, sku: int) -> dict[str, str]:
        return {**self._sizes.rows[self.size_of[sku]], **self._places.rows[self._place_of[sku]]}


def _numbered(keys: Iterable[Hashable]) -> Indices:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)


def sku_table(snapshot: Snapshot, commitments: Sequence[Commitment]) -> SkuTable:
    covers = tuple(
        (each.name, frozenset(size for size, n in each.takes.items() if n <= each.unused + 1e-9))
        for each in commitments
    )
    return _table(snapshot.catalog.sizes, snapshot.catalog.region, snapshot.node_model, covers)


# Consolidation makes hundreds of small plans from one catalogue.
@lru_cache(maxsize=8)
def _table(
    sizes: tuple[VmSize, ...],
    region: str,
    model: NodeModel,
    covers: tuple[tuple[str, frozenset[str]], ...],
) -> SkuTable:
    """Ordered so that, between equal prices, the first is the one to prefer."""
    skus = [
        Sku(size, zone, capacity_type, price)
        for size in sorted(sizes, key=lambda s: (-parse_size_name(s.name).version, s.name))
        if size.runs_aks
        for capacity_type in (labels.ON_DEMAND, labels.SPOT)
        if (price := size.price(capacity_type)) is not None
        for zone in (*size.zones, labels.NO_ZONE)
    ]
    covered = [
        sku._replace(covered_by=name)
        for name, names in covers
        for sku in skus
        if sku.capacity_type == labels.ON_DEMAND and sku.size.name in names
    ]
    return SkuTable(skus + covered, region, model)
