"""Node selectors and node affinity, tested against many nodes or offerings at once."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from nodesmith.model.requirements import Requirement, Term

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]


def cells_of(rows: int, columns: Iterable[Indices | Mask]) -> Indices:
    cells = np.zeros(rows, dtype=np.intp)
    for column in columns:
        combined = cells * (int(column.max(initial=0)) + 1) + column
        cells = np.unique(combined, return_inverse=True)[1]
    return cells


def admitted_in(column: tuple[list[str | None], Indices], requirement: Requirement) -> Mask:
    values, codes = column
    return np.array([requirement.admits(value) for value in values], dtype=bool)[codes]


class LabelTable:
    """One row of labels for each node. A requirement is tested once for each distinct value."""

    def __init__(self, rows: Sequence[Mapping[str, str]]) -> None:
        self.rows = rows
        self._columns: dict[str, tuple[list[str | None], Indices]] = {}

    def column(self, key: str) -> tuple[list[str | None], Indices]:
        """The distinct values of a label, and each row's position among them."""
        if key not in self._columns:
            values: dict[str | None, int] = {}
            codes = [values.setdefault(row.get(key), len(values)) for row in self.rows]
            self._columns[key] = list(values), np.array(codes, dtype=np.intp)
        return self._columns[key]

    def cells(self, keys: Iterable[str]) -> Indices:
        """Numbers the rows, so that those which agree on these labels are equal."""
        return cells_of(len(self.rows), (self.column(key)[1] for key in keys))

    def admitted(self, requirement: Requirement) -> Mask:
        return admitted_in(self.column(requirement.key), requirement)

    def matching(self, terms: Iterable[Term]) -> Mask:
        """The rows that meet every requirement of at least one term."""
        matched = np.zeros(len(self.rows), dtype=bool)
        for term in terms:
            rows = np.ones(len(self.rows), dtype=bool)
            for requirement in term:
                rows &= self.admitted(requirement)
            matched |= rows
        return matched
