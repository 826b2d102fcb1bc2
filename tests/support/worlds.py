"""Driving either world, and getting in the loop's way."""

import dataclasses
import json
from contextlib import contextmanager, suppress

from azure.core.exceptions import ResourceNotFoundError
from azure.storage.blob import ContainerClient

from nodesmith.api.app import App
from nodesmith.control.state import ClusterState, stored_state
from nodesmith.sandbox import fixtures, scenes
from nodesmith.sandbox.arm.behaviour import Faults, Quirks
from nodesmith.sandbox.arm.resources import OVERLAY
from nodesmith.sandbox.arm.throttle import Throttle
from nodesmith.sandbox.host import LocalHost
from nodesmith.sandbox.nap_add_on import helm_ownership
from nodesmith.sandbox.real.world import RealWorld
from tests.support.objects import node_pool

REMOVING = "nodesmith.io/removing"


class Crash(BaseException):
    """Nothing catches it, so nothing is saved on the way out."""


def start(world):
    world.reports = []
    world.on_report = world.reports.append
    world.kubectl.apply(node_pool())
    world.register("provision")
    return world


def container_of(world):
    settings = world.app.settings
    return ContainerClient.from_connection_string(
        settings.storage_connection_string, settings.container
    )


def reset(world):
    kubectl, cloud, cluster = world.kubectl, world.cloud, world.cluster
    with cloud.lock:
        cloud.faults, cloud.quirks, cloud.throttle = Faults(), Quirks(), Throttle()
        cloud.operations.clear()
        cloud.vms_bought = 0
        cloud.quota = dict.fromkeys(cloud.quota, 5000)
        cluster.pools = {"system": cluster.pools["system"]}
        cluster.state, cluster.nap, cluster.nap_claims = "Succeeded", False, {}
        cluster.network, cluster.identity = dict(OVERLAY), "SystemAssigned"
        cluster.default_node_pools, cloud.features = "Auto", set()
        cluster.maintenance_windows, cluster.upgrade_profile = {}, {}
    with suppress(ResourceNotFoundError):
        container_of(world).delete_container()
    world.host.hub.running.clear()
    world.host.hub.queues.clear()
    world.arm.published.clear()
    world.grant("provision")
    for name in scenes.SERVICES:
        kubectl.delete("Service", name)
    disowned = {"annotations": dict.fromkeys(helm_ownership("")["metadata"]["annotations"])}
    for body in kubectl.all("CustomResourceDefinition"):
        kubectl.patch("CustomResourceDefinition", body["metadata"]["name"], {"metadata": disowned})
    workloads = ("Deployment", "StatefulSet", "Job", "PodDisruptionBudget", "CapacityBuffer")
    for kind in (
        *workloads,
        "VolumeAttachment",
        "NodeClaim",
        "NodePool",
        "NodeOverlay",
        "AKSNodeClass",
    ):
        for body in kubectl.all(kind):
            kubectl.delete(kind, body["metadata"]["name"])
    for path in ("/apis/apps/v1", "replicasets"), ("/api/v1", "events"):
        kubectl.rest.send("DELETE", "{}/namespaces/default/{}".format(*path))
    kubectl.delete("Lease", "karpenter-leader-election", "kube-system")
    kubectl.delete("Pod", "autoscaler", "kube-system", now=True)

    def is_bare():
        for namespace in ("default", "nodesmith"):
            kubectl.rest.send("DELETE", f"/api/v1/namespaces/{namespace}/pods?gracePeriodSeconds=0")
        for body in world.user_nodes():
            kubectl.delete("Node", body["metadata"]["name"])
        return not (world.user_pods() or world.user_nodes())

    world.run_until(is_bare, 60, with_app=False)
    kubectl.apply(fixtures.NODE_CLASS)
    world.arm.log.clear()
    world.arm.events.clear()


def wait(world, done, **options):
    world.run_until(done, 300 if isinstance(world, RealWorld) else 3600, **options)


def skim(sim, seconds):
    """Lets a long time pass with a tick each minute, which takes a quarter of the work."""
    for _ in range(seconds // 60):
        sim.clock.sleep(55)
        sim.step()


def make_pending(world, name="web", replicas=3, **fields):
    """Without letting the app run."""
    before = len(_unschedulable(world))
    world.kubectl.apply(fixtures.deployment(name, replicas, **fields))
    wait(world, lambda: len(_unschedulable(world)) == before + replicas, with_app=False)
    # The loop asks the API server's cache, which lags on a busy machine.
    uids = {pod["metadata"]["uid"] for pod in _unschedulable(world)}
    wait(world, lambda: uids <= _tried_as_cached(world), with_app=False)


def _tried_as_cached(world):
    pods = (json.loads(bytes(item)) for item in world.kubectl.rest.cached("/api/v1/pods"))
    return {pod["metadata"]["uid"] for pod in pods if pod["status"].get("conditions")}


def _unschedulable(world):
    pods = world.user_pods("Pending")
    return [p for p in pods if not p["spec"].get("nodeName") and p["status"].get("conditions")]


def run_pods(world, count):
    """Until that many run, and every launch has ended."""
    wait(world, lambda: len(world.user_pods("Running")) == count)
    wait(world, lambda: not any(pool.change for pool in state(world).pools.values()))
    wait(world, lambda: all(claim.phase in ("ready", "failed") for claim in world.claims()))


def empty_node(world):
    """Leaves one node of ours empty, without the app having seen that, and returns its name."""
    make_pending(world)
    run_pods(world, 3)
    world.kubectl.scale("web", 0)
    wait(world, lambda: not world.user_pods(), with_app=False)
    (claim,) = world.claims()
    return claim.node


def state(world):
    return stored_state(world.app.ports.store, world.cluster.id).load() or ClusterState()


def own_pools(world):
    return [pool for name, pool in world.cluster.pools.items() if name.startswith("ns")]


def own_vms(world):
    return [vm.name for pool in own_pools(world) for vm in pool.vms]


def writes(world, method=None):
    """To agent pools, as the emulator saw them."""
    log = (entry for entry in world.arm.log if entry[0] != "GET" and "agentPools" in entry[1])
    return [entry for entry in log if method in (None, entry[0])]


def taints_on(world, node):
    return [taint["key"] for taint in world.kubectl.get("Node", node)["spec"].get("taints", ())]


def events(world, reason):
    own = (e for e in world.kubectl.all("Event") if e["source"].get("component") == "nodesmith")
    return [event["message"] for event in own if event["reason"] == reason]


def said(world, code):
    notes = (note for report in world.reports for note in report.actions + report.notices)
    return [note.message for note in notes if note.code == code]


@contextmanager
def intercepted(world, port, method, before=None, after=None):
    """Runs `before` and `after` around the first call of one method of one port."""
    hooks = [(before, after)]

    class Proxy:
        def __init__(self, target):
            self._target = target

        def __getattr__(self, name):
            return self._call if name == method else getattr(self._target, name)

        def _call(self, *arguments):
            first, last = hooks.pop() if hooks else (None, None)
            if first:
                first()
            result = getattr(self._target, method)(*arguments)
            if last:
                last()
            return result

    ports, host = world.app.ports, world.host
    proxied = {port: lambda cluster: Proxy(getattr(ports, port)(cluster))}
    world.host = LocalHost(App(world.app.settings, dataclasses.replace(ports, **proxied)), host.hub)
    try:
        yield
    finally:
        world.host = host
    assert not hooks, f"{method} was never called"


def crash():
    raise Crash
