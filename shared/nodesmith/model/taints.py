"""Taints and tolerations."""

from datetime import datetime
from typing import Literal, cast

from msgspec import Struct

from nodesmith.model import labels

Effect = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


class Taint(Struct, frozen=True):
    key: str
    effect: Effect
    value: str = ""

    def __str__(self) -> str:
        return f"{self.key}{'=' if self.value else ''}{self.value}:{self.effect}"


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: Literal["", "Equal", "Exists", "Gt", "Lt"] = "Equal"
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            return False  # Behind a feature gate that is off by default.
        return self.operator == "Exists" or self.value == taint.value


def parse_taint(text: str) -> Taint:
    """As an agent pool spells it."""
    pair, _, effect = text.rpartition(":")
    key, _, value = pair.partition("=")
    return Taint(key, cast(Effect, effect), value)


def timed_taint(key: str, deadline: datetime, effect: Effect = "NoSchedule") -> Taint:
    return Taint(key, effect, str(int(deadline.timestamp())))


def has_passed(deadline: str, now: datetime) -> bool:
    """For the Unix time in a taint of ours. One that cannot be read has passed."""
    return not deadline.isdecimal() or int(deadline) <= now.timestamp()


# AKS puts this on every spot agent pool, and it cannot be taken off.
SPOT_TAINT = Taint(labels.SCALE_SET_PRIORITY, "NoSchedule", labels.SPOT)
