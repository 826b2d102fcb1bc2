"""Pieces that the schemas of all kinds share.

The schemas name only the fields that are used. That keeps large lists fast to decode, and keeps
pods' environments out of memory and out of anything stored.
"""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from nodesmith.model.quantity import parse_resources
from nodesmith.model.requirements import BOUNDS, Operator, Requirement

Quantities = dict[str, str | int | float]
Moment = Annotated[datetime, Meta(tz=True)] | None

_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(3001, 1, 1, tzinfo=UTC)
_LONGEST_NAME = 253


class Schema(Struct, frozen=True, rename="camel", kw_only=True):
    pass


class Present(Schema, frozen=True):
    """An object whose contents do not matter."""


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
    creation_timestamp: Moment = None
    deletion_timestamp: str | None = None
    # Why this is only a stand-in for the object. No API server stores such a field.
    unreadable: str = ""

    @property
    def owner(self) -> Owner:
        owners = self.owner_references
        return next((o for o in owners if o.controller), owners[0] if owners else Owner())

    def required_name(self) -> str:
        if not (self.name or self.generate_name):
            raise ValueError("metadata.name is missing")
        if max(len(self.name or self.generate_name), len(self.namespace)) > _LONGEST_NAME:
            raise ValueError(f"a name or a namespace can have {_LONGEST_NAME} characters")
        return self.name or self.generate_name.rstrip("-")


class Named(Schema, frozen=True):
    metadata: Metadata


class Condition(Schema, frozen=True):
    type: str = ""
    status: str = ""
    reason: str = ""


class Expression(Schema, frozen=True):
    key: str
    operator: Operator
    values: tuple[str | int, ...] = ()

    def __post_init__(self) -> None:
        if self.operator in BOUNDS and len(self.values) != 1:
            raise ValueError(f"{self.operator} takes exactly one value")

    def requirement(self) -> Requirement:
        return Requirement(self.key, self.operator, tuple(map(str, self.values)))


def within_calendar(moment: datetime | None) -> datetime | None:
    """Far enough from its ends for any duration to be added. One object must not stop a read."""
    return moment and min(max(moment, _EARLIEST), _LATEST)


def check_quantities(*fields: Quantities) -> None:
    """For `__post_init__`, where msgspec adds the path of the field to an error."""
    for field in fields:
        parse_resources(field)
