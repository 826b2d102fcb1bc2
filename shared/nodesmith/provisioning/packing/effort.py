"""The optimiser stops after so much work, not time, so that a slow machine gives the same plan."""

import math

# A step is about as long as an operation on a small array. Large ones count by their cells.
_CELLS_IN_A_STEP = 1000
# Its multiples spread picks evenly over a list, as random ones would, and the same every time.
GOLDEN = 0.6180339887


class Effort:
    def __init__(self, steps: float, whole: "Effort | None" = None, most: float = math.inf) -> None:
        """Up to `most` of the steps that it spends are taken from `whole` too."""
        self._steps, self._whole, self._most = steps, whole, most

    def __bool__(self) -> bool:
        return bool(self._steps > 0)

    def spend(self, steps: float, cells: int = 0) -> None:
        steps += cells // _CELLS_IN_A_STEP
        self._steps -= steps
        if self._whole is not None:
            self._whole.spend(min(steps, self._most))
            self._most = max(self._most - steps, 0)

    def part(self, share: float) -> "Effort":
        """What the part does not spend is left for the rest."""
        return Effort(self._steps * share, self)

    def ring_fenced(self, share: float) -> "Effort":
        """A part for work that cannot stop in time, and must not starve the rest."""
        return Effort(self._steps * share, self, max(self._steps * share, 0))
