"""Pieces that the schemas of all kinds share.

The schemas name only the fields that are used. That keeps large lists fast to decode, and keeps
pods' environments out of memory and out of anything stored.
"""

import difflib
from collections.abc import Iterator
from functools import cache
from typing import Any

from msgspec import Struct, inspect

from nodesmith.model.quantity import parse_resources
from nodesmith.model.requirements import BOUNDS, Operator, Requirement

Quantities = dict[str, str | int | float]


class Schema(Struct, frozen=True, rename="camel", kw_only=True):
    pass


class Owner(Schema, frozen=True):
    kind: str = ""
    name: str = ""
    controller: bool = False


class Metadata(Schema, frozen=True):
    name: str = ""
    generate_name: str = ""
    namespace: str = "default"
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()
    deletion_timestamp: str | None = None

    @property
    def owner(self) -> Owner:
        owners = self.owner_references
        return next((o for o in owners if o.controller), owners[0] if owners else Owner())

    def required_name(self) -> str:
        if not (self.name or self.generate_name):
            raise ValueError("metadata.name is missing")
        return self.name or self.generate_name.rstrip("-")


class Condition(Schema, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""


class Expression(Schema, frozen=True):
    key: str
    operator: Operator
    values: tuple[str | int, ...] = ()
    min_values: int | None = None

    def __post_init__(self) -> None:
        if self.operator in BOUNDS and len(self.values) != 1:
            raise ValueError(f"{self.operator} takes exactly one value")

    def requirement(self) -> Requirement:
        return Requirement(self.key, self.operator, tuple(map(str, self.values)))


def check_quantities(*fields: Quantities) -> None:
    """For `__post_init__`, where msgspec adds the path of the field to an error."""
    for field in fields:
        parse_resources(field)


def unknown_field(path: str, name: str, known: list[str]) -> str:
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.75)
    hint = f" (did you mean {by_lower_case[close[0]]}?)" if close else ""
    return f"{path}.{name} is not a known field and has no effect{hint}"


def unknown_fields(value: Any, schema: type, path: str) -> list[str]:
    """For the kinds whose schemas are complete."""
    return list(_unknown(value, _type_info(schema), path))


_type_info = cache(inspect.type_info)


def _unknown(value: Any, schema: inspect.Type, path: str) -> Iterator[str]:
    if isinstance(schema, inspect.UnionType):
        for option in schema.types:
            yield from _unknown(value, option, path)
    elif isinstance(schema, inspect.VarTupleType) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unknown(item, schema.item_type, f"{path}[{index}]")
    elif isinstance(schema, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in schema.fields}
        for name, item in value.items():
            if name in fields:
                yield from _unknown(item, fields[name], f"{path}.{name}")
            else:
                yield unknown_field(path, str(name), list(fields))
