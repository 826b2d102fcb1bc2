"""Requests against room, as rows of integers with one column for each resource."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from nodesmith.model.quantity import ATTACHMENTS, CPU, DISKS, MEMORY, PODS, Resources

Amounts = NDArray[np.int64]

# CPU and memory come before it.
PODS_COLUMN = 2

_NO_LIMIT = 10**6


class ResourceColumns:
    def __init__(self, requests: Iterable[Resources]) -> None:
        others = {name for request in requests for name in request} - {CPU, MEMORY, PODS}
        self.names = (CPU, MEMORY, PODS, *sorted(others))

    def matrix(self, rows: Iterable[Resources]) -> Amounts:
        values = [[row.get(name, 0) for name in self.names] for row in rows]
        return np.array(values, dtype=np.int64).reshape(-1, len(self.names))

    def room(self, rows: Iterable[Resources]) -> Amounts:
        """A node has none of a resource that it does not list, but no limit on such volumes."""
        unlimited = {name: _NO_LIMIT for name in self.names if name.startswith(ATTACHMENTS)}
        return self.matrix({**unlimited, **row} for row in rows)

    def named(self, row: Amounts) -> dict[str, int]:
        pairs = zip(self.names, row.tolist(), strict=True)
        return {name: n for name, n in pairs if name == DISKS or not name.startswith(ATTACHMENTS)}


def how_many_fit(room: Amounts, request: Amounts) -> Amounts:
    """For each row of `room`. As in the scheduler, a resource that is not asked for never binds."""
    asked = request > 0
    fitting: Amounts = np.maximum((room[:, asked] // request[asked]).min(axis=1), 0)
    return fitting
