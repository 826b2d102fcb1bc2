"""One condition on one label, shared by pods' node affinity and by NodePools."""

import operator
import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"]

BOUNDS = {"Gt": operator.gt, "Lt": operator.lt, "Gte": operator.ge, "Lte": operator.le}
_INTEGER = re.compile(r"[+-]?\d{1,18}", re.ASCII)


class Requirement(Struct, frozen=True):
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def admits(self, value: str | None) -> bool:
        """`None` stands for a node without the label."""
        if self.operator == "In":
            return value in self.values
        if self.operator == "NotIn":
            return value not in self.values
        if self.operator == "Exists":
            return value is not None
        if self.operator == "DoesNotExist":
            return value is None
        if value is None or self.bound is None or not _INTEGER.fullmatch(value):
            return False
        return bool(BOUNDS[self.operator](int(value), self.bound))

    @property
    def bound(self) -> int | None:
        """The API server lets a pod compare with something that is no number; nothing matches."""
        compares = self.operator in BOUNDS and _INTEGER.fullmatch(self.values[0])
        return int(self.values[0]) if compares else None

    def __str__(self) -> str:
        values = f" [{', '.join(self.values)}]" if self.values else ""
        return f"{self.key} {self.operator}{values}"


# Requirements that must all hold.
Term = tuple[Requirement, ...]


def equal_to(labels: Mapping[str, str]) -> Term:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


def term_matches(term: Term, labels: Mapping[str, str]) -> bool:
    return all(requirement.admits(labels.get(requirement.key)) for requirement in term)
