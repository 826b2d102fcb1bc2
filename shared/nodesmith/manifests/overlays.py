"""NodeOverlays."""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from nodesmith.manifests.fields import faulty, unknown_fields
from nodesmith.manifests.schema import Expression, Metadata, Quantities, Schema, check_quantities
from nodesmith.model.finding import Finding
from nodesmith.model.overlays import NodeOverlay
from nodesmith.model.quantity import CPU, MEMORY, PODS, STORAGE, parse_resources

_NUMBER = r"(\d{1,6}(?:\.\d+)?|\.\d+)"


class OverlaySpec(Schema, frozen=True):
    requirements: tuple[Expression, ...] = ()
    price: str | float | None = None
    price_adjustment: str | float | None = None
    capacity: Quantities = {}
    weight: Annotated[int, Meta(ge=0, le=10_000)] = 0

    def __post_init__(self) -> None:
        check_quantities(self.capacity)
        if self.price is not None and self.price_adjustment is not None:
            raise ValueError("it has both price and priceAdjustment; keep one")
        if standard := sorted(self.capacity.keys() & {CPU, MEMORY, PODS, STORAGE}):
            raise ValueError(f"capacity can add extended resources, and not {', '.join(standard)}")


class OverlayObject(Schema, frozen=True):
    metadata: Metadata
    spec: OverlaySpec


def read_overlay(body: dict[str, Any]) -> tuple[NodeOverlay, list[Finding]]:
    overlay = msgspec.convert(body, OverlayObject)
    spec = overlay.spec
    model = NodeOverlay(
        name=overlay.metadata.required_name(),
        requirements=tuple(expression.requirement() for expression in spec.requirements),
        weight=spec.weight,
        repricing=_repricing(spec),
        capacity=parse_resources(spec.capacity),
    )
    return model, list(unknown_fields(body["spec"], OverlaySpec, ("spec",)))


def _repricing(spec: OverlaySpec) -> tuple[float, float] | None:
    """Karpenter wants strings. YAML reads them as numbers unless they are quoted."""
    if (price := spec.price) is not None:
        if not re.fullmatch(_NUMBER, price if isinstance(price, str) else f"{price:f}", re.ASCII):
            raise faulty(("spec", "price"), f'{price!r} is not dollars an hour, such as "0.25"')
        return 0, float(price)
    if (change := spec.price_adjustment) is None:
        return None
    text = change if isinstance(change, str) else f"{change:+f}"
    match = re.fullmatch(f"([+-]){_NUMBER}(%?)", text, re.ASCII)
    if not match or (match[1] + match[3] == "-%" and float(match[2]) > 100):
        problem = f'{change!r} is not a change with a sign, such as "-15%" or "+0.05"'
        raise faulty(("spec", "priceAdjustment"), problem)
    amount = float(match[1] + match[2])
    return (1 + amount / 100, 0) if match[3] else (1, amount)
