"""The simulated controllers of PodDisruptionBudgets and EndpointSlices."""

import math
from collections.abc import Iterable

from nodesmith.sandbox.kubectl import Object


def is_live(pod: Object) -> bool:
    return "deletionTimestamp" not in pod["metadata"]


def is_ready(pod: Object) -> bool:
    conditions = pod["status"].get("conditions", ())
    return is_live(pod) and any((c["type"], c["status"]) == ("Ready", "True") for c in conditions)


def selects(owner: Object, labels: Object, pod: Object) -> bool:
    metadata = pod["metadata"]
    same = metadata["namespace"] == owner["metadata"]["namespace"]
    return bool(same and labels.items() <= metadata.get("labels", {}).items())


def covers(pdb: Object, pod: Object) -> bool:
    return selects(pdb, pdb["spec"]["selector"].get("matchLabels", {}), pod)


def pdb_status(pdb: Object, pods: Iterable[Object]) -> Object:
    own, spec = [pod for pod in pods if covers(pdb, pod)], pdb["spec"]
    expected = sum(is_live(pod) and bool(pod["metadata"].get("ownerReferences")) for pod in own)

    def amount(written: int | str) -> int:
        return (
            math.ceil(int(written[:-1]) * expected / 100) if isinstance(written, str) else written
        )

    wanted = (
        amount(spec["minAvailable"])
        if "minAvailable" in spec
        else expected - amount(spec["maxUnavailable"])
    )
    healthy, wanted = sum(map(is_ready, own)), max(wanted, 0)
    return {
        "currentHealthy": healthy,
        "desiredHealthy": wanted,
        "disruptionsAllowed": max(healthy - wanted, 0),
    }


def endpoint_slice(service: Object, pods: Iterable[Object]) -> Object:
    name, selector = service["metadata"]["name"], service["spec"].get("selector")
    own = (
        p for p in pods if selector and selects(service, selector, p) and p["status"].get("podIP")
    )
    return {
        "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
        "endpoints": [
            {"targetRef": {"name": pod["metadata"]["name"]}, "conditions": {"ready": is_ready(pod)}}
            for pod in own
        ],
    }
