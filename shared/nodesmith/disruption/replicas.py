"""Which pods are their workload's only working replica, and whether a second may run beside it."""

from collections import Counter
from collections.abc import Iterable

from nodesmith.manifests.workloads import controller_of
from nodesmith.model.labels import TEMPLATE_HASH
from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Objects


def workload_of(pod: Pod) -> str:
    kind, name, namespace = controller_of(pod)
    return f"{namespace}/{kind}/{name}"


def movers(pods: Iterable[Pod]) -> list[Pod]:
    """Those that need another node if theirs goes."""
    return [pod for pod in pods if not (pod.is_node_agent or pod.finished or pod.terminating)]


class Replicas:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        alive = movers(objects.pods)
        self.counts = Counter(map(workload_of, alive))
        self._ready = Counter(workload_of(pod) for pod in alive if pod.ready)

    def is_only(self, pod: Pod) -> bool:
        return pod.ready and bool(pod.owner_kind) and self._ready[workload_of(pod)] == 1

    def is_alone(self, pod: Pod) -> bool:
        """Whether it is its workload's only replica, or the only one that works."""
        return self.counts[workload_of(pod)] == 1 or self.is_only(pod)

    def surge_bar(self, pod: Pod) -> str:
        """Why its successor cannot be started while it still runs."""
        kind, name, namespace = controller_of(pod)
        if kind != "Deployment":
            return f"it belongs to a {kind}, and only a Deployment can run a pod too many"
        if pod.sole_writer:
            return "it has a volume that only one pod may write to"
        unknown = "its ReplicaSet belongs to no Deployment" if self._objects.is_whole else ""
        if bar := self._objects.surge_bars.get(f"{namespace}/{name}", unknown):
            return bar
        for service in self._objects.services:
            selects = (
                service.namespace == namespace and service.selector.items() <= pod.labels.items()
            )
            if selects and TEMPLATE_HASH in service.selector:
                return f"Service {service.name} selects it by {TEMPLATE_HASH}"
        return ""

    def restart(self, pod: Pod) -> str:
        """Why moving it leaves its workload without a working replica, if it does."""
        return self.surge_bar(pod) if self.is_only(pod) and not pod.runs_job else ""

    def surges(self, pod: Pod) -> bool:
        return self.is_only(pod) and not self.surge_bar(pod)
