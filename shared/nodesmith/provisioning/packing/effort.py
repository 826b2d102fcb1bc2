"""The optimiser stops after so much work, not time, so that a slow machine gives the same plan."""

# A step is about as long as an operation on a small array. Large ones count by their cells.
_CELLS_IN_A_STEP = 1000
# Its multiples spread picks evenly over a list, as random ones would, and the same every time.
GOLDEN = 0.6180339887


class Effort:
    def __init__(self, steps: float, whole: "Effort | None" = None) -> None:
        self._steps, self._whole = steps, whole

    def __bool__(self) -> bool:
        return bool(self._steps > 0)

    def spend(self, steps: int, cells: int = 0) -> None:
        self._steps -= steps + cells // _CELLS_IN_A_STEP
        if self._whole is not None:
            self._whole.spend(steps, cells)

    def part(self, share: float) -> "Effort":
        """What the part does not spend is left for the rest."""
        return Effort(self._steps * share, self)
