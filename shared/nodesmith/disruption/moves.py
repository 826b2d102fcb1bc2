"""Moves, and the reasons for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from msgspec import Struct

from nodesmith.model.maintenance import Disruption
from nodesmith.provisioning.plan import NewNode

_LAUNCH_TAKES, _DRAIN_TAKES = timedelta(minutes=5), timedelta(minutes=2)
# How long a replacement and the node that it replaces are both paid for.
OVERLAP = timedelta(minutes=10)


class Reason(StrEnum):
    """From the most pressing to the least."""

    PREEMPTED = "Preempted"
    UNHEALTHY = "Unhealthy"
    SCHEDULED_EVENT = "ScheduledEvent"
    MIGRATED = "Migrated"
    RETURNED = "Returned"
    RETIRED = "Retired"
    SURPLUS = "Surplus"
    DRIFTED = "Drifted"
    EXPIRED = "Expired"
    EMPTY = "Empty"
    UNDERUTILIZED = "Underutilized"

    @property
    def is_forced(self) -> bool:
        """The node is lost whatever we do, so no protection can keep its pods."""
        return self in (Reason.PREEMPTED, Reason.UNHEALTHY)

    @property
    def is_urgent(self) -> bool:
        """It waits for no window and no budget."""
        return self.is_forced or self is Reason.SCHEDULED_EVENT

    @property
    def is_renewal(self) -> bool:
        return self in (Reason.DRIFTED, Reason.EXPIRED)

    def is_exempt(self, settings: Disruption) -> bool:
        """From windows, freezes and budgets."""
        return self.is_urgent or (self is Reason.EXPIRED and settings.expiry_ignores_windows)

    @property
    def in_budgets(self) -> str:
        """Karpenter's budgets know three reasons. Any other meets those that name none."""
        return Reason.DRIFTED.value if self.is_renewal else self.value


class Due(Struct, frozen=True):
    """Why a node has to go, whatever it costs."""

    reason: Reason
    why: str
    # When Azure will stop it.
    by: datetime | None = None


@dataclass(frozen=True)
class Move:
    remove: tuple[str, ...]
    launch: tuple[NewNode, ...]
    # By pod: the node that it goes to.
    placement: Mapping[str, str]


@dataclass(frozen=True)
class Series:
    """Moves that are made one after another, and together pay for themselves."""

    due: Due
    moves: tuple[Move, ...]
    # In dollars an hour. A renewal's may be negative.
    saving: float

    @property
    def removed(self) -> list[str]:
        return [name for move in self.moves for name in move.remove]

    @property
    def launched(self) -> list[NewNode]:
        return [node for move in self.moves for node in move.launch]

    @property
    def first_takes(self) -> timedelta:
        """About as long as it must be left to work before it is of any use."""
        steps = (_DRAIN_TAKES + _LAUNCH_TAKES * bool(move.launch) for move in self.moves)
        # One too long for any window would otherwise never begin.
        return min(sum(steps, timedelta(0)), timedelta(minutes=20))
