"""One step of a migration. It is a part of a stored format: add fields with defaults."""

from enum import StrEnum
from typing import Any

from msgspec import Struct


class Act(StrEnum):
    CHANGE_CLUSTER = "change-cluster"
    CHANGE_POOL = "change-pool"
    # Creates it or grows it, and waits for its nodes.
    SUPPLY_POOL = "supply-pool"
    DELETE_POOL = "delete-pool"
    DRAIN_POOL = "drain-pool"
    DRAIN_NAP = "drain-nap"
    RETURN_PODS = "return-pods"
    APPLY = "apply"
    DELETE_OBJECTS = "delete-objects"
    CLOSE_NODE_POOLS = "close-nodepools"
    REOPEN_NODE_POOLS = "reopen-nodepools"
    UNTAINT_NODE_POOLS = "untaint-nodepools"
    DELETE_STATIC_POOLS = "delete-static-nodepools"
    DISOWN_CRDS = "disown-crds"
    SCALE = "scale"
    VERIFY_NAP = "verify-nap"
    SET_POLICY = "set-policy"
    CONFIRM = "confirm"

    @property
    def drains(self) -> bool:
        return self in (Act.DRAIN_POOL, Act.DRAIN_NAP, Act.RETURN_PODS)


class Change(Struct, frozen=True, rename="camel"):
    """A field in ARM, and what to write so that the next deployment does not undo it."""

    resource: str
    # Empty for the whole resource.
    field: str
    before: Any
    after: Any
    terraform: str
    bicep: str


class Step(Struct, frozen=True, rename="camel", kw_only=True):
    id: str
    title: str
    act: Act
    irreversible: bool = False
    # An irreversible step does, and so does one that would be harmful to stop after.
    needs_approval: bool = False
    # AKS restarts every pod.
    reimages: bool = False
    pool: str = ""
    # A merge patch, or the settings of a new pool.
    fields: dict[str, Any] = {}
    # The agent pool that a new one takes its other settings from.
    like: str = ""
    # What it acts on: NodePools, where none means all, or agent pools.
    names: tuple[str, ...] = ()
    objects: tuple[dict[str, Any], ...] = ()
    # NAP launches what the drained pods need.
    onto_nap: bool = False
    commands: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    undo: tuple["Step", ...] = ()

    @property
    def disrupts(self) -> bool:
        return self.act.drains or self.reimages or self.act is Act.DELETE_POOL


class Remark(Struct, frozen=True):
    code: str
    reason: str


class Blocker(Struct, frozen=True):
    code: str
    reason: str
    fix: str
