"""What a set of nodes costs its owner."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from nodesmith.model import labels
from nodesmith.model.nodes import Node
from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.commitments import all_commitments, drawn_on
from nodesmith.provisioning.overlays import Overlaid
from nodesmith.scheduling.node_affinity import LabelTable

# Nodes by their size, where a commitment could cover them, and their own price.
Tab = Counter[tuple[str, float]]


class Bill:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._commitments = snapshot, all_commitments(snapshot)
        self.sizes = {size.name.lower(): size for size in snapshot.catalog.sizes}
        self.has_commitments = bool(self._commitments)
        self._prices: dict[str, float] = {}

    def list_price(self, node: Node) -> float | None:
        size = self.sizes.get(node.vm_size.lower())
        return size.price(node.capacity_type) if size else None

    def price(self, node: Node) -> float:
        """With the discount and the overlays, but without commitments. An unknown one is 0."""
        if node.name not in self._prices:
            price, snapshot = self.list_price(node) or 0.0, self._snapshot
            if node.capacity_type == labels.ON_DEMAND:
                price *= 1 - snapshot.prices.discount_percent / 100
            if overlays := snapshot.objects.overlays:
                matching = LabelTable([node.labels]).matching
                price = float(Overlaid(overlays, matching, np.array([price])).price[0])
            self._prices[node.name] = round(price, 8)
        return self._prices[node.name]

    def tab(self, nodes: Iterable[Node]) -> Tab:
        return Counter(map(self._entry, nodes))

    def total(self, tab: Tab) -> float:
        """A commitment is paid for whether it is used or not, so what it covers adds nothing."""
        shares = self._uncovered(tab)
        return sum(price * count * shares.get(size, 1) for (size, price), count in tab.items())

    def saving(self, tab: Tab, removed: Iterable[Node], launched: Iterable[Node]) -> float:
        return self.total(tab) - self.total(tab + self.tab(launched) - self.tab(removed))

    def each(self, nodes: Sequence[Node]) -> dict[str, float]:
        """The total, divided among the nodes."""
        shares = self._uncovered(self.tab(nodes))
        return {n.name: round(self.price(n) * shares.get(self._entry(n)[0], 1), 8) for n in nodes}

    def _entry(self, node: Node) -> tuple[str, float]:
        coverable = self._commitments and node.capacity_type == labels.ON_DEMAND
        return node.vm_size.lower() if coverable else "", self.price(node)

    def _uncovered(self, tab: Tab) -> dict[str, float]:
        nodes: Counter[str] = Counter()
        for (size, _), count in tab.items():
            nodes[size] += count
        left = drawn_on(self._commitments, nodes)[1]
        return {size: left[size] / count for size, count in nodes.items() if count}
