"""Puts nodes and pods before the real kube-scheduler, and reads its verdicts."""

import copy
import json
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from nodesmith.sandbox.kubectl import Kubectl
from nodesmith.sandbox.real.certificates import make_certificates
from nodesmith.sandbox.real.control_plane import control_plane
from tests.support.objects import node, pod

SELECTED_NODE = "volume.kubernetes.io/selected-node"
# What the DaemonSet controller adds.
DAEMON_TOLERATIONS = [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}]
PATIENCE_SECONDS = 60


@contextmanager
def scheduler_bench():
    """Without controllers, so that nothing changes but by the scheduler."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with control_plane(folder, make_certificates(folder), controllers=False) as plane:
            yield Bench(Kubectl(plane.api()))


def key_of(body):
    return "{namespace}/{name}".format(**body["metadata"])


def pinned(body, node_name):
    """An extended resource ties the pod to one node, and leaves its spread's domains alone."""
    body = copy.deepcopy(body)
    resources = body["spec"]["containers"][0].setdefault("resources", {})
    resources["limits"] = resources.get("limits", {}) | {f"oracle.test/{node_name}": "1"}
    return body


class Bench:
    def __init__(self, kubectl):
        self.kubectl, self._serial = kubectl, count()

    def add_node(self, body):
        body, name = copy.deepcopy(body), body["metadata"]["name"]
        for amounts in ("capacity", "allocatable"):
            body["status"][amounts] = body["status"][amounts] | {f"oracle.test/{name}": "1000"}
        self.kubectl.apply(body)
        # Admission has added a not-ready taint, which no controller is here to lift.
        self.kubectl.patch("Node", name, {"spec": {"taints": body["spec"].get("taints", [])}})

    def add_running(self, body):
        name, namespace = body["metadata"]["name"], body["metadata"]["namespace"]
        self.kubectl.apply(body)
        self.kubectl.set_status("Pod", name, body["status"], namespace)
        if "deletionTimestamp" in body["metadata"] and body["status"]["phase"] == "Running":
            self.kubectl.delete("Pod", name, namespace)

    def start_daemons(self, daemon_sets, node_names):
        """Offers each to every node, and lets the scheduler say where it runs. Returns those."""
        offered = []
        for daemon_set in daemon_sets:
            for node_name in node_names:
                body = copy.deepcopy(daemon_set["spec"]["template"]) | {"kind": "Pod"}
                own = daemon_set["metadata"]
                body["metadata"] |= own | {"name": f"{own['name']}-{node_name}"}
                body["spec"]["tolerations"] += DAEMON_TOLERATIONS
                offered.append(pinned(body, node_name))
        self.catch_up()
        verdicts = self.offer(offered)
        self.remove([body for body in offered if not verdicts[key_of(body)][0]])
        return offered

    def catch_up(self):
        """Once a pod is bound to a node made last, the scheduler has seen all nodes and pods."""
        name = f"probe-{next(self._serial)}"
        marker = node(name)
        # With no hostname it is no domain of anything.
        marker["metadata"]["labels"] = {}
        self.add_node(marker)
        probe = pinned(pod(name, "0", "0"), name)
        probe["metadata"]["namespace"] = "default"
        self.kubectl.apply(probe)
        self._wait(lambda: self.verdicts([probe])[key_of(probe)][0])
        self.remove([probe])
        self.kubectl.delete("Node", name)

    def offer(self, pods):
        """The scheduler's first verdict on each, or a later one."""
        self.kubectl.apply(*pods)
        self._wait(lambda: all(map(any, self.verdicts(pods).values())))
        return self.verdicts(pods)

    def settle(self, pods, quiet_seconds):
        """Lets the scheduler retry, until all are bound or none has been for a while."""
        waiting, since = len(pods), time.monotonic()
        while waiting and time.monotonic() - since < quiet_seconds:
            if (left := sum(not on for on, _ in self.verdicts(pods).values())) < waiting:
                waiting, since = left, time.monotonic()
            time.sleep(0.02 * bool(waiting))
        return not waiting

    def verdicts(self, pods):
        """By pod: its node, or else the scheduler's reason; or neither, as yet."""
        found, claims = {key_of(body): body for body in self.kubectl.all("Pod")}, {}
        for namespace in {b["metadata"]["namespace"] for b in pods if b["spec"].get("volumes")}:
            path = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims"
            claims |= {key_of(claim): claim for claim in self.kubectl.rest.dicts(path)}
        return {key: _verdict(found[key], claims) for key in map(key_of, pods)}

    def remove(self, pods):
        for body in pods:
            namespace = body["metadata"]["namespace"]
            self.kubectl.delete("Pod", body["metadata"]["name"], namespace, now=True)

    def clear(self, namespaces):
        """All but pods and nodes stay; each case has names of its own."""
        for namespace in namespaces:
            self.kubectl.delete("Pod", "", namespace, now=True)
        self.kubectl.delete("Node", "")

    def _wait(self, done):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not done():
            assert time.monotonic() < deadline, json.dumps(self.kubectl.all("Pod"))[:3000]
            time.sleep(0.01)


def _verdict(body, claims):
    """A pod that waits for its disk to be made has its node, which is written on the claim."""
    namespace, spec = body["metadata"]["namespace"], body["spec"]
    names = (v["persistentVolumeClaim"]["claimName"] for v in spec.get("volumes", ()))
    annotations = (claims[f"{namespace}/{n}"]["metadata"].get("annotations", {}) for n in names)
    selected = next((each[SELECTED_NODE] for each in annotations if SELECTED_NODE in each), "")
    conditions = body["status"].get("conditions", ())
    reasons = [c["message"] for c in conditions if c.get("reason") == "Unschedulable"]
    return spec.get("nodeName") or selected, "".join(reasons)
