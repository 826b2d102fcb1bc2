"""Applies NodeOverlays to the offerings, by Karpenter's rules."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from nodesmith.model.overlays import NodeOverlay
from nodesmith.model.requirements import Term
from nodesmith.scheduling.node_affinity import Mask
from nodesmith.scheduling.resources import Amounts

# Not the name of any resource.
_PRICE = ""


class Overlaid:
    def __init__(
        self,
        overlays: Iterable[NodeOverlay],
        matching: Callable[[list[Term]], Mask],
        price: NDArray[np.float64],
    ) -> None:
        """The heaviest overlay has its way. One that disputes an equal's setting is not used."""
        self.price = price.copy()
        self.capacity: dict[str, Amounts] = {}
        self.warnings: list[str] = []
        self._applied: list[tuple[NodeOverlay, Mask]] = []
        for overlay in sorted(overlays, key=lambda o: (o.weight, o.name), reverse=True):
            rows = matching([overlay.requirements])
            if rival := next(self._rivals(overlay, rows), None):
                self.warnings.append(
                    f"NodeOverlay {overlay.name} is not used: it sets the same as NodeOverlay "
                    f"{rival}, at the same weight; give one of them a higher weight"
                )
                continue
            if not rows.any():
                self.warnings.append(
                    f"NodeOverlay {overlay.name} selects nothing that a NodePool allows"
                )
            if overlay.repricing:
                (factor, amount), own = overlay.repricing, rows & self._unset(_PRICE)
                self.price[own] = np.maximum(price[own] * factor + amount, 0)
            for name, quantity in overlay.capacity.items():
                offered = self.capacity.setdefault(name, np.zeros(len(price), dtype=np.int64))
                offered[rows & self._unset(name)] = quantity
            self._applied.append((overlay, rows))

    def _rivals(self, overlay: NodeOverlay, rows: Mask) -> Iterator[str]:
        for other, its_rows in self._applied:
            same = other.weight == overlay.weight and _settings(other) & _settings(overlay)
            if same and (rows & its_rows).any():
                yield other.name

    def _unset(self, setting: str) -> Mask:
        unset = np.ones(len(self.price), dtype=bool)
        for overlay, rows in self._applied:
            if setting in _settings(overlay):
                unset &= ~rows
        return unset


def _settings(overlay: NodeOverlay) -> set[str]:
    return {*overlay.capacity, *([_PRICE] if overlay.repricing else [])}
