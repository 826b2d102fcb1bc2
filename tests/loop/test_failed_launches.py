"""VMs that fail, never join, vanish, or turn out smaller than expected."""

import pytest

from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import ZONE, node_pool, only_size, pod, require, with_resources
from tests.support.worlds import (
    events,
    intercepted,
    make_pending,
    own_pools,
    own_vms,
    run_pods,
    said,
    skim,
    state,
    wait,
    writes,
)


def node_names(world):
    return [node["metadata"]["name"] for node in world.user_nodes()]


def test_a_vm_that_joins_after_its_launch_failed_is_adopted(quirky):
    quirky.cloud.faults.false_failures = 1
    make_pending(quirky)
    wait(quirky, lambda: said(quirky, "failed"))
    late = own_vms(quirky)[0]
    run_pods(quirky, 3)
    first_pods = {pod["metadata"]["name"] for pod in quirky.user_pods()}
    skim(quirky, 1800)
    assert {pod["metadata"]["name"] for pod in quirky.user_pods("Running")} == first_pods
    assert (
        [claim.node for claim in quirky.claims()] == node_names(quirky) == own_vms(quirky) == [late]
    )


def test_a_vm_that_nothing_tells_of_and_that_never_joins_is_found_and_deleted(sim):
    make_pending(sim)
    run_pods(sim, 3)
    (pool,), before = own_pools(sim), own_vms(sim)
    pool.add_vm(None)
    pool.properties["count"] += 1
    skim(sim, 2400)
    assert own_vms(sim) == before


def test_a_vm_that_joins_just_before_the_clean_up_is_not_deleted(sim):
    sim.cloud.faults.vms_never_join = True
    make_pending(sim)
    wait(sim, lambda: any(claim.phase == "removing" for claim in sim.claims()))
    slow = own_pools(sim)[0].vms[0]

    def join():
        slow.joins_at = sim.clock.now()
        sim.run(30, with_app=False)

    with intercepted(sim, "aks", "machines", after=join):
        sim.run(15)
    sim.run(300)
    assert {pod["spec"]["nodeName"] for pod in sim.user_pods("Running")} == {slow.name}
    assert slow.name in own_vms(sim)


def test_leftovers_are_collected_even_while_azure_reserves_their_addresses(quirky):
    quirky.cloud.quirks.failed_launch_leaves_vms = True
    quirky.cloud.faults.sold_out |= {("*", "1"), ("*", "2")}
    quirky.cloud.faults.reserved_nics = 14
    make_pending(quirky)
    run_pods(quirky, 3)
    assert quirky.cluster.vm_count > 2
    quirky.kubectl.scale("web", 0)
    skim(quirky, 3 * 3600)
    assert any("NicReservedForAnotherVm" in text for text in said(quirky, "refused"))
    assert (quirky.cluster.vm_count, own_pools(quirky), state(quirky).pools) == (1, [], {})
    assert quirky.user_nodes() == []


@pytest.mark.parametrize("what_goes", ["vm", "pool"])
def test_a_vm_that_is_gone_frees_its_claim_its_node_and_its_limit(quirky, what_goes):
    quirky.kubectl.apply(node_pool(limits={"cpu": "8"}))
    make_pending(quirky)
    run_pods(quirky, 3)
    (pool,) = own_pools(quirky)
    (gone,) = own_vms(quirky)
    if what_goes == "vm":
        quirky.cloud.delete_machines(pool, [gone])
    else:
        quirky.cloud.delete_pool(pool)
    quirky.run(900)
    assert (len(quirky.user_pods("Running")), quirky.cloud.vms_bought) == (3, 2)
    assert [claim.node for claim in quirky.claims()] == node_names(quirky) == own_vms(quirky)


def test_a_vm_whose_node_object_was_deleted_does_not_run_on_unseen(sim):
    make_pending(sim)
    run_pods(sim, 3)
    (orphan,) = own_vms(sim)
    sim.kubectl.delete("Node", orphan)
    sim.run(1500)
    assert orphan not in own_vms(sim)
    assert len(sim.user_pods("Running")) == 3


@pytest.mark.parametrize("fault", ["vms_never_join", "nodes_never_ready"])
def test_nodes_that_never_work_go_on_a_deadline_and_their_pool_is_paused(sim, fault):
    setattr(sim.cloud.faults, fault, True)
    sim.kubectl.apply(with_resources(deployment("train", 2), limits={"nvidia.com/gpu": "1"}))
    wait(sim, lambda: said(sim, "nodepool-paused"))
    sim.run(1500)
    assert (sim.cloud.vms_bought, own_vms(sim), sim.user_nodes()) == (4, [], [])
    assert "is paused until" in events(sim, "FailedScheduling")[-1]
    skim(sim, 3 * 3600)
    assert sim.cloud.vms_bought == 8

    setattr(sim.cloud.faults, fault, False)
    skim(sim, 2 * 3600)
    assert (len(sim.user_pods("Running")), state(sim).strikes) == (2, {})


def test_a_node_that_lacks_its_gpu_is_kept_while_other_pods_run_on_it(sim):
    sim.cloud.faults.no_gpu_plugin = True
    sim.kubectl.apply(with_resources(deployment("train", 1), limits={"nvidia.com/gpu": "1"}))
    wait(sim, sim.user_nodes)
    (name,) = node_names(sim)
    sim.kubectl.apply(pod("guest", nodeName=name))
    skim(sim, 3600)
    assert name in own_vms(sim)
    assert [claim.phase for claim in sim.claims() if claim.node == name] == ["ready"]


def test_a_size_with_less_memory_than_forecast_is_bought_only_once(sim):
    sim.cloud.faults.memory_share = 0.8
    make_pending(sim, "cache", 1, cpu="1", memory="12Gi")
    run_pods(sim, 1)
    assert sim.cloud.vms_bought == 2
    sim.kubectl.scale("cache", 0)
    wait(sim, lambda: not own_pools(sim))
    sim.kubectl.scale("cache", 1)
    run_pods(sim, 1)
    assert sim.cloud.vms_bought == 3


def test_a_pod_that_runs_on_no_node_bought_for_it_gets_only_a_few(sim):
    make_pending(sim, "web", 1)
    taint = {"spec": {"taints": [{"key": "added-by-a-webhook", "effect": "NoSchedule"}]}}
    for _ in range(3000 // 5):
        for node in sim.user_nodes():
            if node["status"]["conditions"][0]["status"] == "False":
                sim.kubectl.patch("Node", node["metadata"]["name"], taint)
        sim.step()
    assert (sim.cloud.vms_bought, own_vms(sim)) == (3, [])
    assert "3 nodes were bought for this pod" in events(sim, "FailedScheduling")[-1]


def test_a_setting_that_aks_refuses_pauses_its_node_pool_and_no_other(sim):
    bad = node_pool(
        "bad", only_size("D8als_v6"), require(ZONE, "eastus-1"), labels={"a": "b c"}, weight=9
    )
    sim.kubectl.apply(bad)
    make_pending(sim)
    run_pods(sim, 3)
    assert [status for _, _, status in writes(sim)] == [400, 201]
    assert "Invalid node label a=b c" in said(sim, "nodepool-paused")[0]
