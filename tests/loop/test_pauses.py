"""What one workload's launches suffer holds that workload, and no other."""

import pytest

from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import node_pool, with_resources
from tests.support.worlds import events, make_pending, own_vms, said, skim, state, wait


def assert_others_get_nodes(sim):
    sim.kubectl.apply(deployment("web", 3))
    sim.run(240)
    assert len(sim.user_pods("Running")) == 3


def train(name, replicas=2):
    return with_resources(deployment(name, replicas), limits={"nvidia.com/gpu": "1"})


def test_a_missing_device_plugin_holds_only_the_pods_that_need_it_and_their_successors(sim):
    sim.cloud.faults.no_gpu_plugin = True
    sim.kubectl.apply(train("first"))
    wait(sim, lambda: len(said(sim, "failed")) == 4 and not own_vms(sim))
    sim.kubectl.delete("Deployment", "first")
    sim.kubectl.apply(train("second"))
    sim.run(300)
    assert (sim.cloud.vms_bought, said(sim, "nodepool-paused")) == (4, [])
    assert "did not offer nvidia.com/gpu" in events(sim, "FailedScheduling")[-1]
    assert_others_get_nodes(sim)
    skim(sim, 3600)
    assert sim.cloud.vms_bought == 6

    sim.cloud.faults.no_gpu_plugin = False
    skim(sim, 2 * 3600)
    assert (len(sim.user_pods("Running")), state(sim).missing_resources) == (5, {})


def test_a_label_that_a_pod_chooses_and_aks_refuses_stops_no_other_pod(sim):
    sim.kubectl.apply(node_pool("default", {"key": "team", "operator": "Exists"}))
    make_pending(sim, "odd", 1, cpu="60", nodeSelector={"team": "b c"})
    wait(sim, lambda: said(sim, "nodepool-paused"))
    assert_others_get_nodes(sim)


@pytest.mark.parametrize("fault", ["vms_never_join", "nodes_never_ready"])
def test_nodes_that_fail_one_workload_stop_no_other(sim, fault):
    setattr(sim.cloud.faults, fault, True)
    sim.kubectl.apply(train("first"))
    wait(sim, lambda: said(sim, "nodepool-paused") and not own_vms(sim))
    setattr(sim.cloud.faults, fault, False)
    assert_others_get_nodes(sim)
    assert sim.cloud.vms_bought == 5


def test_a_node_pool_that_fails_two_namespaces_is_paused_for_all(sim):
    sim.cloud.faults.vms_never_join = True
    make_pending(sim)
    wait(sim, lambda: said(sim, "nodepool-paused"))
    other = deployment("api", 1)
    other["metadata"]["namespace"] = "other"
    sim.kubectl.apply(other)
    wait(sim, lambda: len(set(said(sim, "nodepool-paused"))) == 2)
    sim.kubectl.apply(deployment("third", 1, cpu="1"))
    sim.run(600)
    assert sim.cloud.vms_bought == 3


def test_the_successors_of_a_pod_that_runs_on_no_node_get_no_more_nodes(sim):
    make_pending(sim, "web", 1)
    taint = {"spec": {"taints": [{"key": "added-by-a-webhook", "effect": "NoSchedule"}]}}
    for step in range(1, 1800 // 5):
        for node in sim.user_nodes():
            if node["status"]["conditions"][0]["status"] == "False":
                sim.kubectl.patch("Node", node["metadata"]["name"], taint)
        if step % 50 == 0:
            sim.kubectl.delete("Pod", sim.user_pods()[0]["metadata"]["name"])
            sim.run(15, with_app=False)
        sim.step()
    assert sim.cloud.vms_bought == 3
