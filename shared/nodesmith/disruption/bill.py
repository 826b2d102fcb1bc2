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

# The nodes that a commitment could cover, by their size and their own price.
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
        coverable = filter(_is_coverable, nodes) if self._commitments else ()
        return Counter((node.vm_size.lower(), self.price(node)) for node in coverable)

    def saving(self, tab: Tab, removed: Sequence[Node], launched: Sequence[Node]) -> float:
        """A commitment is paid for whether it is used or not, so what it covers adds nothing."""
        saving = sum(map(self.price, removed)) - sum(map(self.price, launched))
        if not self._commitments:
            return saving
        after = tab + self.tab(launched) - self.tab(removed)
        return saving + self._covered(after) - self._covered(tab)

    def each(self, nodes: Sequence[Node]) -> dict[str, float]:
        """What they cost together, divided among them."""
        shares = self._uncovered(self.tab(nodes))
        own = (shares.get(n.vm_size.lower(), 1) if _is_coverable(n) else 1 for n in nodes)
        return {n.name: round(self.price(n) * s, 8) for n, s in zip(nodes, own, strict=True)}

    def _covered(self, tab: Tab) -> float:
        shares = self._uncovered(tab)
        return sum(price * count * (1 - shares[size]) for (size, price), count in tab.items())

    def _uncovered(self, tab: Tab) -> dict[str, float]:
        nodes: Counter[str] = Counter()
        for (size, _), count in tab.items():
            nodes[size] += count
        left = drawn_on(self._commitments, nodes)[1]
        return {size: left[size] / count for size, count in nodes.items() if count}


def _is_coverable(node: Node) -> bool:
    return node.capacity_type == labels.ON_DEMAND
