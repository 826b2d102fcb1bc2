"""The stand-in kubelets' work on pods. No container runs: annotations say how a pod behaves."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import count

from nodesmith.sandbox.kubectl import Kubectl, Object

# It stays Pending on its node, as if an init container never ended.
STAY_PENDING = "sandbox.nodesmith.io/stay-pending"
# How many seconds it takes to become Ready, and to stop.
STARTS_IN = "sandbox.nodesmith.io/starts-in"
STOPS_IN = "sandbox.nodesmith.io/stops-in"
# It never becomes Ready on a node that has this `label=value`.
FAILS_ON = "sandbox.nodesmith.io/fails-on"


class PodRunner:
    def __init__(self, kubectl: Kubectl) -> None:
        self._kubectl, self._addresses = kubectl, count(1)
        # By pod and annotation: when its time is up.
        self.waiting: dict[tuple[str, str], datetime] = {}

    def run(
        self, pods: list[Object], alive: Mapping[str, Mapping[str, str]], now: datetime
    ) -> None:
        """`alive` has the labels of each node that works."""
        earlier, self.waiting = self.waiting, {}
        for pod in pods:
            if (labels := alive.get(pod["spec"]["nodeName"])) is None:
                continue
            metadata = pod["metadata"]
            annotations, stopping = metadata.get("annotations", {}), "deletionTimestamp" in metadata
            if not stopping and (
                pod["status"]["phase"] != "Pending" or STAY_PENDING in annotations
            ):
                continue
            key = (metadata["uid"], STOPS_IN if stopping else STARTS_IN)
            seconds = float(annotations.get(key[1], 0))
            seconds = min(seconds, metadata.get("deletionGracePeriodSeconds", seconds))
            if now < (until := earlier.get(key, now + timedelta(seconds=seconds))):
                self.waiting[key] = until
            elif stopping:
                self._kubectl.delete("Pod", metadata["name"], metadata["namespace"], now=True)
            else:
                label, _, value = annotations.get(FAILS_ON, "").partition("=")
                self._start(pod, labels.get(label) != value, now)

    def _start(self, pod: Object, works: bool, now: datetime) -> None:
        address = "10.244.{}.{}".format(*divmod(next(self._addresses) % 65536, 256))
        running = {"running": {"startedAt": time_text(now)}}
        status = {
            "phase": "Running",
            "startTime": time_text(now),
            "podIP": address,
            "podIPs": [{"ip": address}],
            "conditions": [condition("PodScheduled", True, now), condition("Ready", works, now)],
            "containerStatuses": [
                {"name": c["name"], "ready": works, "state": running}
                for c in pod["spec"]["containers"]
            ],
        }
        self._kubectl.set_status(
            "Pod", pod["metadata"]["name"], status, pod["metadata"]["namespace"]
        )


def condition(kind: str, holds: bool, now: datetime) -> Object:
    return {"type": kind, "status": str(holds), "lastTransitionTime": time_text(now)}


def time_text(now: datetime) -> str:
    return now.strftime("%Y-%m-%dT%H:%M:%SZ")
