"""NodePools."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from nodesmith.manifests.schema import (
    Condition,
    Expression,
    Metadata,
    Quantities,
    Schema,
    check_quantities,
    unknown_fields,
)
from nodesmith.model import labels
from nodesmith.model.duration import parse_duration
from nodesmith.model.nodepools import Budget, NodePool
from nodesmith.model.quantity import parse_resources
from nodesmith.model.requirements import BOUNDS
from nodesmith.model.taints import Taint


class NodeClassRef(Schema, frozen=True):
    name: str = "default"
    kind: str = "AKSNodeClass"
    group: str = ""
    api_version: str = ""

    def __post_init__(self) -> None:
        if self.kind != "AKSNodeClass":
            raise ValueError(f"on AKS a NodePool refers to an AKSNodeClass, not to {self.kind}")


class PoolRequirement(Expression, frozen=True):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.operator in BOUNDS and self.requirement().bound is None:
            raise ValueError(f"{self.operator} takes a whole number")
        if self.operator == "In" and not self.values:
            raise ValueError("In needs at least one value")
        if self.key.startswith("karpenter.k8s.aws/"):
            raise ValueError(
                f"{self.key} is an AWS label; use {labels.KARPENTER_AZURE}sku-family, "
                "sku-series or sku-cpu"
            )
        if self.key in (labels.HOSTNAME, labels.NODE_POOL, labels.NODE_CLASS):
            raise ValueError(f"a NodePool may not require {self.key}")


class ClaimSpec(Schema, frozen=True):
    node_class_ref: NodeClassRef = NodeClassRef()
    requirements: tuple[PoolRequirement, ...] = ()
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    expire_after: str = "720h"
    termination_grace_period: str = ""


class ClaimTemplate(Schema, frozen=True):
    metadata: Metadata = Metadata()
    spec: ClaimSpec = ClaimSpec()


class BudgetSpec(Schema, frozen=True):
    nodes: (
        Annotated[str, Meta(pattern=r"^((100|[0-9]{1,2})%|[0-9]{1,9})\Z")]
        | Annotated[int, Meta(ge=0)]
    ) = "10%"
    reasons: tuple[Literal["Empty", "Underutilized", "Drifted"], ...] | None = None
    schedule: str | None = None
    duration: str | None = None


class Disruption(Schema, frozen=True):
    consolidation_policy: Literal[
        "WhenEmpty", "WhenEmptyOrUnderutilized", "Balanced", "WhenUnderutilized"
    ] = "WhenEmptyOrUnderutilized"
    consolidate_after: str = "0s"
    budgets: tuple[BudgetSpec, ...] = (BudgetSpec(),)

    def __post_init__(self) -> None:
        self.quiet_time()

    def quiet_time(self) -> timedelta | None:
        return None if self.consolidate_after == "Never" else parse_duration(self.consolidate_after)


class NodePoolSpec(Schema, frozen=True):
    template: ClaimTemplate
    disruption: Disruption = Disruption()
    limits: Quantities = {}
    weight: Annotated[int, Meta(ge=0, le=100)] = 0
    replicas: int | None = None

    def __post_init__(self) -> None:
        check_quantities(self.limits)


class NodePoolStatus(Schema, frozen=True):
    resources: Quantities = {}
    conditions: tuple[Condition, ...] = ()


class NodePoolObject(Schema, frozen=True):
    metadata: Metadata
    spec: NodePoolSpec
    status: NodePoolStatus = NodePoolStatus()


def read_node_pool(body: dict[str, Any]) -> tuple[NodePool, list[str]]:
    """The NodePool, and warnings about it."""
    pool = msgspec.convert(body, NodePoolObject)
    spec, claim = pool.spec, pool.spec.template.spec
    warnings = unknown_fields(body["spec"], NodePoolSpec, "spec")
    if any(requirement.min_values for requirement in claim.requirements):
        warnings.append("minValues is not checked")
    if spec.replicas is not None:
        warnings.append("it is static (spec.replicas), so no node is planned for it")
    model = NodePool(
        name=pool.metadata.required_name(),
        node_class=claim.node_class_ref.name,
        requirements=tuple(expression.requirement() for expression in claim.requirements),
        labels=spec.template.metadata.labels,
        annotations=spec.template.metadata.annotations,
        taints=claim.taints,
        startup_taints=claim.startup_taints,
        limits=parse_resources(spec.limits),
        weight=spec.weight,
        consolidate_after=spec.disruption.quiet_time(),
        budgets=tuple(
            Budget(str(b.nodes), b.reasons, b.schedule, b.duration) for b in spec.disruption.budgets
        ),
        static=spec.replicas is not None,
        deleting=pool.metadata.deletion_timestamp is not None,
        has_conditions=bool(pool.status.conditions),
        reported_resources=parse_resources(pool.status.resources),
        unenforced=tuple(_unenforced(spec)),
    )
    return model, [f"NodePool {model.name}: {warning}" for warning in warnings]


def _unenforced(spec: NodePoolSpec) -> Iterator[str]:
    if spec.template.spec.expire_after != "Never":
        yield f"expireAfter: {spec.template.spec.expire_after}"
    if spec.template.spec.termination_grace_period:
        yield f"terminationGracePeriod: {spec.template.spec.termination_grace_period}"
    if spec.disruption.consolidation_policy != "WhenEmpty":
        yield f"consolidationPolicy: {spec.disruption.consolidation_policy}"
