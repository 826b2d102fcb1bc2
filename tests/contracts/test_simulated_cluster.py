"""Where the simulated cluster must be as strict as a real one."""

import pytest

from nodesmith.control.ports import KubernetesError
from nodesmith.sandbox import fixtures
from tests.support.objects import node_pool
from tests.support.worlds import wait


def test_no_pod_is_bound_to_a_node_of_naps_before_it_is_ready(sim):
    sim.cluster.nap = sim.cloud.faults.nodes_never_ready = True
    sim.nap.launch(node_pool(), "Standard_D4s_v5")
    sim.kubectl.apply(fixtures.deployment("web", 1))
    wait(sim, sim.user_nodes, with_app=False)
    sim.run(30, with_app=False)
    assert [pod["spec"].get("nodeName") for pod in sim.user_pods()] == [None]


def test_a_daemon_that_is_larger_than_its_node_stays_unbound(world):
    world.kubectl.apply(fixtures.daemon_set("huge", "900", "1Gi"))

    def pods():
        own = (p for p in world.kubectl.all("Pod") if p["metadata"]["labels"].get("app") == "huge")
        return [pod for pod in own if pod["status"].get("conditions")]

    try:
        wait(world, pods, with_app=False)
        assert {pod["spec"].get("nodeName") for pod in pods()} == {None}
    finally:
        world.kubectl.delete("DaemonSet", "huge", "kube-system")
        wait(world, lambda: not pods(), with_app=False)


def test_a_selector_with_no_valid_label_value_is_refused(world):
    with pytest.raises(KubernetesError, match="unable to parse requirement"):
        world.kubectl.rest.items("/api/v1/pods", labelSelector="app in (_no)")
