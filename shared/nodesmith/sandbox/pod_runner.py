"""The stand-in kubelets' work on pods. No container runs: annotations say how a pod behaves."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import count

from nodesmith.sandbox.kubectl import Kubectl, Object, is_finished

# It stays Pending on its node, as if an init container never ended.
STAY_PENDING = "sandbox.nodesmith.io/stay-pending"
# How many seconds it takes to become Ready, and to stop.
STARTS_IN = "sandbox.nodesmith.io/starts-in"
STOPS_IN = "sandbox.nodesmith.io/stops-in"
# How many seconds it runs before it succeeds. Other pods run for ever.
RUNS_FOR = "sandbox.nodesmith.io/runs-for"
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
            if not (step := _next_step(pod)):
                continue
            annotations, key = metadata.get("annotations", {}), (metadata["uid"], step)
            seconds = float(annotations.get(step, 0))
            seconds = min(seconds, metadata.get("deletionGracePeriodSeconds", seconds))
            if now < (until := earlier.get(key, now + timedelta(seconds=seconds))):
                self.waiting[key] = until
            elif step == STOPS_IN:
                # The Job controller may wait for the last phase before it lets the pod go.
                if RUNS_FOR in annotations and not is_finished(pod):
                    self._finish(pod, "Failed", now)
                self._kubectl.delete("Pod", metadata["name"], metadata["namespace"], now=True)
            elif step == RUNS_FOR:
                self._finish(pod, "Succeeded", now)
            else:
                label, _, value = annotations.get(FAILS_ON, "").partition("=")
                self._start(pod, labels.get(label) != value, now)

    def _finish(self, pod: Object, phase: str, now: datetime) -> None:
        end = {"exitCode": 0 if phase == "Succeeded" else 143, "finishedAt": time_text(now)}
        others = (each for each in pod["status"].get("conditions", ()) if each["type"] != "Ready")
        status = {
            "phase": phase,
            "conditions": [*others, condition("Ready", False, now)],
            "containerStatuses": [
                {"name": c["name"], "ready": False, "state": {"terminated": end}}
                for c in pod["spec"]["containers"]
            ],
        }
        self._set_status(pod, status)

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
        self._set_status(pod, status)

    def _set_status(self, pod: Object, status: Object) -> None:
        self._kubectl.set_status(
            "Pod", pod["metadata"]["name"], status, pod["metadata"]["namespace"]
        )


def _next_step(pod: Object) -> str:
    """The annotation that says how long the pod's next change takes, if one is to come."""
    annotations, phase = pod["metadata"].get("annotations", {}), pod["status"]["phase"]
    if "deletionTimestamp" in pod["metadata"]:
        return STOPS_IN
    if phase == "Pending":
        return "" if STAY_PENDING in annotations else STARTS_IN
    return RUNS_FOR if phase == "Running" and RUNS_FOR in annotations else ""


def condition(kind: str, holds: bool, now: datetime) -> Object:
    return {"type": kind, "status": str(holds), "lastTransitionTime": time_text(now)}


def time_text(now: datetime) -> str:
    return now.strftime("%Y-%m-%dT%H:%M:%SZ")
