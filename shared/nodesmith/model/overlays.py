"""Karpenter's NodeOverlay: another price, or further resources, for the offerings it selects."""

from msgspec import Struct

from nodesmith.model.quantity import Resources
from nodesmith.model.requirements import Term


class NodeOverlay(Struct, frozen=True):
    name: str
    requirements: Term
    weight: int = 0
    # A factor for the price, and an amount to add to that.
    repricing: tuple[float, float] | None = None
    capacity: Resources = {}
