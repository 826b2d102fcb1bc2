"""What the catalogue has on sale: each size in each zone and capacity type, with its labels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from nodesmith.model import labels
from nodesmith.model.catalog import VmSize, parse_size_name
from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.commitments import Commitment
from nodesmith.scheduling.node_affinity import LabelTable
from nodesmith.scheduling.node_labels import placement_labels, size_labels


class Sku(NamedTuple):
    size: VmSize
    zone: str
    capacity_type: str
    # The list price.
    price: float
    # What pays for it already. Each such SKU has a twin that nothing does.
    covered_by: str = ""

    @property
    def nudge(self) -> float:
        """A factor too small to outweigh any price, for the newer series and the smaller node."""
        version = parse_size_name(self.size.name).version
        return 1 - 4e-6 * min(version, 20) + 4e-7 * math.log2(self.size.vcpus)


def skus_of(snapshot: Snapshot, commitments: Sequence[Commitment]) -> tuple[list[Sku], LabelTable]:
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
    for sku, row in list(zip(skus, rows, strict=True)):
        for commitment in commitments if sku.capacity_type == labels.ON_DEMAND else ():
            if commitment.takes.get(sku.size.name, math.inf) <= commitment.unused + 1e-9:
                skus.append(sku._replace(covered_by=commitment.name))
                rows.append(row)
    return skus, LabelTable(rows)
