"""What the API server adds to a pod as it is created."""

from collections.abc import Iterable

from msgspec import structs

from nodesmith.manifests.containers import Container, ResourceRequirements
from nodesmith.manifests.pods import PodObject, PodSpec
from nodesmith.manifests.schema import Metadata, Quantities, Schema, check_quantities
from nodesmith.model.taints import Toleration

_BUILT_IN_PRIORITIES = {
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}


class Limit(Schema, frozen=True):
    type: str
    min: Quantities = {}
    max: Quantities = {}
    default: Quantities = {}
    default_request: Quantities = {}
    max_limit_request_ratio: Quantities = {}

    def __post_init__(self) -> None:
        check_quantities(self.min, self.max, self.default, self.default_request)
        check_quantities(self.max_limit_request_ratio)


class LimitRangeSpec(Schema, frozen=True):
    limits: tuple[Limit, ...] | None = None


class LimitRange(Schema, frozen=True):
    metadata: Metadata
    spec: LimitRangeSpec = LimitRangeSpec()

    def default_requests(self) -> Quantities:
        requests: Quantities = {}
        for limit in self.spec.limits or ():
            if limit.type == "Container":
                requests |= limit.min | limit.max | limit.default | limit.default_request
        return requests


class Overhead(Schema, frozen=True):
    pod_fixed: Quantities = {}

    def __post_init__(self) -> None:
        check_quantities(self.pod_fixed)


class Scheduling(Schema, frozen=True):
    node_selector: dict[str, str] = {}
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Schema, frozen=True):
    metadata: Metadata
    overhead: Overhead = Overhead()
    scheduling: Scheduling = Scheduling()


class PriorityClass(Schema, frozen=True):
    metadata: Metadata
    value: int = 0
    global_default: bool = False


class Admission:
    def __init__(
        self,
        limit_ranges: Iterable[LimitRange],
        runtime_classes: Iterable[RuntimeClass],
        priority_classes: Iterable[PriorityClass],
    ) -> None:
        self._requests: dict[str, Quantities] = {}
        for each in sorted(limit_ranges, key=lambda each: each.metadata.name):
            namespace = each.metadata.namespace
            self._requests[namespace] = each.default_requests() | self._requests.get(namespace, {})
        self._runtimes = {each.metadata.name: each for each in runtime_classes}
        self._priorities = dict(_BUILT_IN_PRIORITIES)
        for priority in priority_classes:
            self._priorities[priority.metadata.name] = priority.value
            if priority.global_default:
                self._priorities[""] = priority.value

    def admit(self, pod: PodObject) -> PodObject:
        """A pod with a uid has been through this, and a later LimitRange does not change it."""
        if pod.metadata.uid:
            return pod
        spec = self._with_runtime(pod.spec)
        if defaults := self._requests.get(pod.metadata.namespace):
            spec = structs.replace(
                spec,
                containers=tuple(_defaulted(c, defaults) for c in spec.containers),
                init_containers=tuple(_defaulted(c, defaults) for c in spec.init_containers),
            )
        if spec.priority is None:
            spec = structs.replace(spec, priority=self._priorities.get(spec.priority_class_name))
        return structs.replace(pod, spec=spec)

    def _with_runtime(self, spec: PodSpec) -> PodSpec:
        if (runtime := self._runtimes.get(spec.runtime_class_name)) is None:
            return spec
        return structs.replace(
            spec,
            runtime_class_name="",
            overhead=spec.overhead or runtime.overhead.pod_fixed,
            node_selector=runtime.scheduling.node_selector | spec.node_selector,
            tolerations=tuple(dict.fromkeys(spec.tolerations + runtime.scheduling.tolerations)),
        )


def _defaulted(container: Container, defaults: Quantities) -> Container:
    """The container's own limit comes before the namespace's default."""
    own = container.resources
    requests = defaults | own.limits | own.requests
    return structs.replace(container, resources=ResourceRequirements(requests=requests))
