"""What the catalogue has on sale: each size in each zone and capacity type, with its labels."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nodesmith.model import labels
from nodesmith.model.catalog import VmSize, parse_size_name
from nodesmith.model.snapshot import Snapshot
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


class SkuLabels:
    """Each row joins a size's labels and a place's. Keeping them apart saves thousands of joins."""

    def __init__(self, skus: Sequence[Sku], snapshot: Snapshot) -> None:
        sizes: dict[str, int] = {}
        places: dict[tuple[str, str], int] = {}
        size_of = [sizes.setdefault(sku.size.name, len(sizes)) for sku in skus]
        place_of = [places.setdefault((s.zone, s.capacity_type), len(places)) for s in skus]
        catalog, model = snapshot.catalog, snapshot.node_model
        by_name = {size.name: size for size in catalog.sizes}
        self._sizes = LabelTable([size_labels(by_name[name]) for name in sizes])
        self._places = LabelTable(
            [placement_labels(catalog.region, *each, model) for each in places]
        )
        self._size_of, self._place_of = np.array([size_of, place_of], dtype=np.intp)

    def column(self, key: str) -> tuple[list[str | None], Indices]:
        values, codes = self._places.column(key)
        if any(value is not None for value in values):
            return values, codes[self._place_of]
        values, codes = self._sizes.column(key)
        return values, codes[self._size_of]

    def of(self, sku: int) -> dict[str, str]:
        return {**self._sizes.rows[self._size_of[sku]], **self._places.rows[self._place_of[sku]]}


def skus_of(snapshot: Snapshot, commitments: Sequence[Commitment]) -> list[Sku]:
    """Ordered so that, between equal prices, the first is the one to prefer."""
    sizes = sorted(snapshot.catalog.sizes, key=lambda s: (-parse_size_name(s.name).version, s.name))
    skus = [
        Sku(size, zone, capacity_type, price)
        for size in sizes
        if size.runs_aks
        for capacity_type in (labels.ON_DEMAND, labels.SPOT)
        if (price := size.price(capacity_type)) is not None
        for zone in (*size.zones, labels.NO_ZONE)
    ]
    return skus + [
        sku._replace(covered_by=each.name)
        for each in commitments
        for sku in skus
        if sku.capacity_type == labels.ON_DEMAND
        and each.takes.get(sku.size.name, math.inf) <= each.unused + 1e-9
    ]
