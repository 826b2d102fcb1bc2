"""What pods use, and the autoscalers that act on that."""

from collections.abc import Iterator

from msgspec import field

from nodesmith.manifests.schema import Condition, Metadata, Quantities, Schema, check_quantities
from nodesmith.model.finding import Subject
from nodesmith.model.quantity import CPU


class ContainerMetrics(Schema, frozen=True):
    name: str
    usage: Quantities = {}

    def __post_init__(self) -> None:
        check_quantities(self.usage)


class PodMetrics(Schema, frozen=True):
    metadata: Metadata
    containers: tuple[ContainerMetrics, ...] | None = None


class Target(Schema, frozen=True):
    kind: str = ""
    name: str = ""


class MetricTarget(Schema, frozen=True):
    type: str = ""


class ResourceMetric(Schema, frozen=True):
    name: str = ""
    container: str = ""
    target: MetricTarget = MetricTarget()


class HpaMetric(Schema, frozen=True):
    resource: ResourceMetric | None = None
    container_resource: ResourceMetric | None = None


class HpaSpec(Schema, frozen=True):
    scale_target_ref: Target = Target()
    metrics: tuple[HpaMetric, ...] | None = None


class Hpa(Schema, frozen=True):
    metadata: Metadata
    spec: HpaSpec = HpaSpec()

    @property
    def target(self) -> Subject:
        own = self.spec.scale_target_ref
        return Subject(own.kind, own.name, self.metadata.namespace)

    def utilisations(self) -> Iterator[tuple[str, str]]:
        """Each resource that it measures against requests, and the container if it names one."""
        if not self.spec.metrics:  # The default, and all that autoscaling/v1 knows.
            yield CPU, ""
        for metric in self.spec.metrics or ():
            own = metric.resource or metric.container_resource
            if own and own.target.type not in ("AverageValue", "Value"):
                yield own.name, own.container


class UpdatePolicy(Schema, frozen=True):
    # YAML 1.1 reads a bare Off as false.
    update_mode: str | bool = "Auto"


class VpaSpec(Schema, frozen=True):
    target_ref: Target = Target()
    update_policy: UpdatePolicy = UpdatePolicy()


class ContainerRecommendation(Schema, frozen=True):
    container_name: str = ""
    target: Quantities = {}

    def __post_init__(self) -> None:
        check_quantities(self.target)


class VpaRecommendation(Schema, frozen=True):
    containers: tuple[ContainerRecommendation, ...] | None = field(
        default=None, name="containerRecommendations"
    )


class VpaStatus(Schema, frozen=True):
    recommendation: VpaRecommendation = VpaRecommendation()
    conditions: tuple[Condition, ...] = ()


class Vpa(Schema, frozen=True):
    metadata: Metadata
    spec: VpaSpec = VpaSpec()
    status: VpaStatus = VpaStatus()

    @property
    def target(self) -> Subject:
        own = self.spec.target_ref
        return Subject(own.kind, own.name, self.metadata.namespace)

    @property
    def only_recommends(self) -> bool:
        return self.spec.update_policy.update_mode in ("Off", False)

    @property
    def is_unsure(self) -> bool:
        doubts = ("LowConfidence", "FetchingHistory")
        return any(c.type in doubts and c.status == "True" for c in self.status.conditions)
