"""What the catalogue has on sale: each size in each zone and capacity type, with its labels."""

from typing import NamedTuple

from nodesmith.model import labels
from nodesmith.model.catalog import VmSize, parse_size_name
from nodesmith.model.snapshot import Snapshot
from nodesmith.scheduling.node_affinity import LabelTable
from nodesmith.scheduling.node_labels import placement_labels, size_labels


class Sku(NamedTuple):
    size: VmSize
    zone: str
    capacity_type: str
    price: float


def skus_of(snapshot: Snapshot) -> tuple[list[Sku], LabelTable]:
    """Ordered so that, between equal prices, the first is the one to prefer."""
    catalog = snapshot.catalog
    skus, rows = [], []
    places: dict[tuple[str, str], dict[str, str]] = {}
    for size in sorted(catalog.sizes, key=lambda s: (-parse_size_name(s.name).version, s.name)):
        if not size.runs_aks:
            continue
        own = size_labels(size)
        for capacity_type in (labels.ON_DEMAND, labels.SPOT):
            if (price := size.price(capacity_type)) is None:
                continue
            for zone in (*size.zones, labels.NO_ZONE):
                if (zone, capacity_type) not in places:
                    places[zone, capacity_type] = placement_labels(
                        catalog.region, zone, capacity_type, snapshot.node_model
                    )
                skus.append(Sku(size, zone, capacity_type, price))
                rows.append(own | places[zone, capacity_type])
    return skus, LabelTable(rows)
