"""The workloads that can be rightsized, each with all that bears on its requests."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from nodesmith.manifests.admission import Limit, LimitRange
from nodesmith.manifests.bundle import Bundle
from nodesmith.manifests.containers import Container, ContainerStatus
from nodesmith.manifests.pods import PodObject, PodSpec
from nodesmith.manifests.usage import Hpa, PodMetrics, Vpa
from nodesmith.manifests.workloads import Workload, controller_of
from nodesmith.model import labels
from nodesmith.model.finding import Subject
from nodesmith.model.pods import Pod
from nodesmith.model.quantity import CPU, MEMORY, parse_resources
from nodesmith.model.snapshot import Objects

SIZED = (CPU, MEMORY)
_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
# Where one of these cannot be read, nobody knows which requests are safe.
_CONSTRAINTS = ("LimitRange", "HorizontalPodAutoscaler", "VerticalPodAutoscaler")


def lasting(spec: PodSpec) -> dict[str, Container]:
    """The containers that run for as long as the pod, by their place in its spec."""
    sidecars = {
        f"initContainers/{i}": c for i, c in enumerate(spec.init_containers) if c.is_sidecar
    }
    return {f"containers/{i}": c for i, c in enumerate(spec.containers)} | sidecars


def statuses(pod: PodObject) -> tuple[ContainerStatus, ...]:
    return pod.status.container_statuses + pod.status.init_container_statuses


@dataclass
class Sized:
    workload: Workload
    pods: list[Pod] = field(default_factory=list)
    # By key, for those that exist.
    written: dict[str, PodObject] = field(default_factory=dict)
    # By pod and container.
    usage: dict[str, dict[str, dict[str, int]]] = field(default_factory=dict)
    hpas: list[Hpa] = field(default_factory=list)
    vpa: Vpa | None = None
    ranges: list[Limit] = field(default_factory=list)

    @property
    def key(self) -> str:
        kind, name, namespace = self.workload.identity
        return f"{namespace}/{kind}/{name}"

    @property
    def spec(self) -> PodSpec:
        return self.workload.spec.template.spec

    @property
    def wish(self) -> str:
        return self.workload.metadata.annotations.get(labels.RIGHTSIZE, "")

    @property
    def alive(self) -> list[Pod]:
        return [pod for pod in self.pods if not (pod.finished or pod.terminating)]

    def resources(self, container: Container) -> tuple[dict[str, int], dict[str, int]]:
        """Its requests and limits, with the defaults of the namespace's LimitRanges."""
        requests, limits = container.resources.effective(), container.resources.limits
        for each in self.ranges:
            limits = each.max | each.default | limits
            defaults = each.min | each.max | each.default | each.default_request
            requests = parse_resources(defaults) | requests
        return _sized(requests), _sized(parse_resources(limits))

    @property
    def qos(self) -> str:
        own = [self.resources(c) for c in (*self.spec.containers, *self.spec.init_containers)]
        return qos_class(own)

    def held_by_hpa(self, container: str) -> dict[str, str]:
        """By resource: the HPA that scales on its utilisation."""
        return {
            resource: hpa.metadata.name
            for hpa in self.hpas
            for resource, only in hpa.utilisations()
            if only in ("", container)
        }


def qos_class(containers: list[tuple[dict[str, int], dict[str, int]]]) -> str:
    if all(len(limits) == len(SIZED) and requests == limits for requests, limits in containers):
        return "Guaranteed"
    return "Burstable" if any(any(each) for each in containers) else "BestEffort"


def _sized(amounts: dict[str, int]) -> dict[str, int]:
    return {name: amounts[name] for name in SIZED if amounts.get(name)}


def usage_by_pod(bundle: Bundle) -> dict[str, dict[str, dict[str, int]]]:
    return {
        f"{each.metadata.namespace}/{each.metadata.name}": {
            container.name: parse_resources(container.usage) for container in each.containers or ()
        }
        for each in bundle.of("PodMetrics", PodMetrics)
    }


def subjects(bundle: Bundle, objects: Objects) -> Iterator[Sized]:
    found = {w.identity: Sized(w) for kind in _KINDS for w in bundle.of(kind, Workload)}
    written = {f"{p.metadata.namespace}/{p.metadata.name}": p for p in bundle.of("Pod", PodObject)}
    usage, ranges = usage_by_pod(bundle), defaultdict[str, list[Limit]](list)
    for pod in objects.pods:
        if own := found.get(controller_of(pod)):
            own.pods.append(pod)
            own.written |= {pod.key: written[pod.key]} if pod.key in written else {}
            own.usage |= {pod.key: usage[pod.key]} if pod.key in usage else {}
    for hpa in bundle.of("HorizontalPodAutoscaler", Hpa):
        if hpa.target in found:
            found[hpa.target].hpas.append(hpa)
    for vpa in bundle.of("VerticalPodAutoscaler", Vpa):
        if vpa.target in found and (found[vpa.target].vpa is None or not vpa.only_recommends):
            found[vpa.target].vpa = vpa
    for each in bundle.of("LimitRange", LimitRange):
        limits = each.spec.limits or ()
        ranges[each.metadata.namespace] += (one for one in limits if one.type == "Container")
    unsure = {each.namespace for each in bundle.unreadable if each.kind in _CONSTRAINTS}
    for subject in sorted((each for each in found if each.namespace not in unsure), key=_order):
        found[subject].ranges = ranges[subject.namespace]
        yield found[subject]


def _order(subject: Subject) -> tuple[str, str, str]:
    return subject.namespace, subject.name, subject.kind
