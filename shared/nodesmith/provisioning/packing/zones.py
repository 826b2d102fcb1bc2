"""Chooses between offerings that differ in nothing but their zone."""

from collections import Counter
from collections.abc import Iterable

from nodesmith.model.labels import NO_ZONE, ZONE
from nodesmith.provisioning.allowance import Allowance
from nodesmith.provisioning.offerings import Offerings


class Zones:
    def __init__(self, offerings: Offerings, allowance: Allowance) -> None:
        self._offerings, self._allowance = offerings, allowance
        snapshot = offerings.snapshot
        zones = (node.labels.get(ZONE, "") for node in snapshot.objects.nodes)
        self._nodes = Counter(zone.rpartition("-")[2] for zone in zones)
        self._strained = {shortage.zone for shortage in snapshot.shortages}

    def best(self, rows: Iterable[int]) -> int:
        """A real zone that has had no shortage, with a pool, and with the fewest nodes."""

        def preference(row: int) -> tuple[int, ...]:
            zone, extra = self._zone(row), self._allowance.pools.is_extra(row)
            return zone == NO_ZONE, zone in self._strained, extra, self._nodes[zone]

        return min(rows, key=preference)

    def count(self, row: int, nodes: int = 1) -> None:
        self._nodes[self._zone(row)] += nodes

    def _zone(self, row: int) -> str:
        return self._offerings.skus[int(self._offerings.sku_of[row])].zone
