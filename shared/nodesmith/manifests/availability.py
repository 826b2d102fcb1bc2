"""PodDisruptionBudgets, Services and their endpoints, and attached volumes."""

from typing import Annotated, Any

from msgspec import Meta

from nodesmith.manifests.affinity import LabelSelector
from nodesmith.manifests.schema import Metadata, Schema
from nodesmith.model.availability import ANY_POD, PodBudget, Service
from nodesmith.model.finding import Subject
from nodesmith.model.topology import PodSelector

_Amount = (
    Annotated[int, Meta(ge=0)] | Annotated[str, Meta(pattern=r"^0{0,99}[0-9]{1,9}%?\Z")] | None
)


class PdbSpec(Schema, frozen=True):
    selector: LabelSelector | None = None
    min_available: _Amount = None
    max_unavailable: _Amount = None
    unhealthy_pod_eviction_policy: str = ""


class PdbStatus(Schema, frozen=True):
    disruptions_allowed: int | None = None
    observed_generation: int = 0
    expected_pods: int | None = None


class Pdb(Schema, frozen=True):
    metadata: Metadata
    spec: PdbSpec
    status: PdbStatus = PdbStatus()

    @property
    def subject(self) -> Subject:
        return Subject("PodDisruptionBudget", self.metadata.name, self.metadata.namespace)

    @property
    def pods(self) -> PodSelector:
        selector = self.spec.selector
        return PodSelector(selector.term() if selector else None, (self.metadata.namespace,))

    def model(self) -> PodBudget:
        spec, status = self.spec, self.status
        # `kubectl create --dry-run` prints a status of zeros, which no controller has written.
        blank = status.expected_pods == 0 and not (status.observed_generation or self.metadata.uid)
        return PodBudget(
            key=f"{self.metadata.namespace}/{self.metadata.name}",
            pods=self.pods,
            min_available=spec.min_available,
            max_unavailable=spec.max_unavailable,
            lets_unready_go=spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
            allowed=None if blank else status.disruptions_allowed,
        )


class ServiceSpec(Schema, frozen=True):
    selector: dict[str, Any] = {}
    type: str = "ClusterIP"


class ServiceObject(Schema, frozen=True):
    metadata: Metadata
    spec: ServiceSpec = ServiceSpec()

    def model(self) -> Service:
        selector = {key: str(value) for key, value in self.spec.selector.items()}
        balanced = self.spec.type == "LoadBalancer"
        return Service(self.metadata.namespace, self.metadata.name, selector, balanced)


class EndpointConditions(Schema, frozen=True):
    ready: bool = True


class Endpoint(Schema, frozen=True):
    conditions: EndpointConditions = EndpointConditions()
    target_ref: Metadata = Metadata()


class EndpointSlice(Schema, frozen=True):
    metadata: Metadata
    endpoints: tuple[Endpoint, ...] | None = None

    @property
    def service(self) -> str:
        return self.metadata.labels.get("kubernetes.io/service-name", "")

    def ready_pods(self) -> list[str]:
        if self.metadata.unreadable:
            return [ANY_POD]
        return [each.target_ref.name for each in self.endpoints or () if each.conditions.ready]


class AttachedSource(Schema, frozen=True):
    persistent_volume_name: str = ""


class AttachmentSpec(Schema, frozen=True):
    node_name: str
    source: AttachedSource = AttachedSource()


class VolumeAttachment(Schema, frozen=True):
    metadata: Metadata
    spec: AttachmentSpec

    @property
    def volume(self) -> str:
        return self.spec.source.persistent_volume_name or self.metadata.name
