"""Stands in for metrics-server, and for the kernel that kills what outgrows its memory limit."""

from datetime import datetime

from nodesmith.model.quantity import MEMORY, parse_quantity
from nodesmith.sandbox.kubectl import Kubectl, Object
from nodesmith.sandbox.pod_runner import condition, time_text

# What each of the pod's containers uses, as `cpu=100m,memory=200Mi`. Other pods report nothing.
USES = "sandbox.nodesmith.io/uses"


class MetricsServer:
    def __init__(self, kubectl: Kubectl) -> None:
        self._kubectl = kubectl
        self._reported: dict[tuple[str, str], str] = {}

    def report(self, pods: list[Object], now: datetime) -> None:
        before, self._reported = self._reported, {}
        for pod in pods:
            metadata = pod["metadata"]
            text = metadata.get("annotations", {}).get(USES)
            if text and pod["status"]["phase"] == "Running":
                self._reported[key := (metadata["name"], metadata["namespace"])] = text
                if before.get(key) != text:
                    self._publish(
                        pod, dict(each.partition("=")[::2] for each in text.split(",")), now
                    )
        for key in before.keys() - self._reported.keys():
            self._kubectl.delete("PodMetrics", *key)

    def _publish(self, pod: Object, usage: dict[str, str], now: datetime) -> None:
        named = {key: pod["metadata"][key] for key in ("name", "namespace")}
        containers = pod["spec"]["containers"]
        self._kubectl.apply(
            {
                "apiVersion": "metrics.k8s.io/v1beta1",
                "kind": "PodMetrics",
                "metadata": named,
                "containers": [{"name": each["name"], "usage": usage} for each in containers],
            }
        )
        if killed := [each["name"] for each in containers if _outgrows(each, usage)]:
            end = {"reason": "OOMKilled", "exitCode": 137, "finishedAt": time_text(now)}
            own = {"ready": False, "restartCount": 1, "lastState": {"terminated": end}}
            status = {
                "conditions": [
                    condition("PodScheduled", True, now),
                    condition("Ready", False, now),
                ],
                "containerStatuses": [
                    each | own if each["name"] in killed else each
                    for each in pod["status"]["containerStatuses"]
                ],
            }
            self._kubectl.set_status("Pod", named["name"], status, named["namespace"])


def _outgrows(container: Object, usage: dict[str, str]) -> bool:
    limit = container.get("resources", {}).get("limits", {}).get(MEMORY)
    try:
        return bool(limit) and parse_quantity(MEMORY, usage[MEMORY]) > parse_quantity(MEMORY, limit)
    except (KeyError, ValueError):
        return False
