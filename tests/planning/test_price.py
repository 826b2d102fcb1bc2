import math

import pytest

from nodesmith.sandbox.fixtures import daemon_set, deployment
from tests.support.objects import (
    CAPACITY,
    SKU,
    node,
    node_class,
    node_pool,
    only_size,
    pod,
    require,
    with_resources,
)
from tests.support.planning import CATALOG, plan_of, pods_by, refusal, sizes, warned


def test_three_pods_of_two_cpu_share_the_smallest_node_that_holds_them():
    plan = plan_of(node_pool(), deployment("web", 3))
    assert (sizes(plan), plan["usdPerHour"]) == (["D8s_v5"], 0.4)
    assert plan["nodes"][0]["pods"] == ["default/web-0", "default/web-1", "default/web-2"]


def test_memory_hungry_pods_get_a_memory_size():
    assert sizes(plan_of(node_pool(), pod("cache", "1", "20Gi"))) == ["E4s_v5"]


@pytest.mark.parametrize("replicas", [1, 2, 5, 9, 23])
@pytest.mark.parametrize("cpu", [0.7, 1.5, 3])
def test_identical_pods_cost_about_what_the_best_mix_of_sizes_does(replicas, cpu):
    holds = {
        price: int(room // cpu) for price, room in [(1, 1.9), (2, 3.86), (4, 7.82), (8, 15.74)]
    }
    best = [0]
    for count in range(1, replicas + 1):
        best.append(min(price + best[max(0, count - n)] for price, n in holds.items() if n))
    plan = plan_of(node_pool(), deployment("w", replicas, str(cpu), "100Mi"))
    assert best[-1] <= round(plan["usdPerHour"] * 10) <= math.ceil(best[-1] * 1.05)


def test_spot_and_arm_are_bought_where_the_pool_allows_them():
    free = node_pool(
        "p",
        require(CAPACITY, "spot", "on-demand"),
        require("kubernetes.io/arch", operator="Exists"),
    )
    plan = plan_of(free, pod("p", "3"))
    assert (sizes(plan), pods_by(plan, "capacityType")) == (["D4ps_v5"], {"spot": 1})


def test_a_gpu_node_is_bought_only_for_a_gpu():
    gpu = with_resources(deployment("train", 2, "1"), limits={"nvidia.com/gpu": 1})
    plan = plan_of(node_pool(), gpu, pod("big", "7"))
    assert sizes(plan) == ["D8s_v5", "NC4as_T4_v3", "NC4as_T4_v3"]


def test_equal_nodes_are_spread_over_the_zones():
    plan = plan_of(node_pool("p", only_size("D4s_v5")), deployment("w", 6, "3"))
    assert pods_by(plan, "zone") == {"eastus-1": 2, "eastus-2": 2, "eastus-3": 2}


def test_a_size_without_zones_is_launched_in_none():
    plan = plan_of(node_pool(), pod("p"), catalog=CATALOG.replace("1 2 3", ""), region="West US")
    assert (plan["region"], pods_by(plan, "zone")) == ("westus", {"0": 1})


def test_daemon_sets_take_their_share_of_each_node():
    pods = [node_pool("p", only_size("D4s_v5")), deployment("w", 4, "1500m")]
    assert len(plan_of(*pods)["nodes"]) == 2
    assert len(plan_of(*pods, daemon_set("agent", "1", "1Mi"))["nodes"]) == 4


def test_a_daemon_set_counts_only_on_the_nodes_that_it_selects():
    on_d = daemon_set("agent", "1500m", "1Mi", nodeSelector={SKU + "family": "D"})
    assert sizes(plan_of(node_pool(), on_d, pod("p", "1"))) == ["E2s_v5"]


def test_max_pods_caps_a_node_and_daemons_take_a_slot():
    objects = [node_pool(), node_class(maxPods=10), daemon_set("agent", "1m", "1Mi")]
    plan = plan_of(*objects, deployment("tiny", 27, "1m", "1Mi"))
    assert [len(new["pods"]) for new in plan["nodes"]] == [9, 9, 9]


def test_the_heavier_pool_is_used_even_if_it_is_dearer():
    dear = node_pool("dear", require(SKU + "family", "E"), weight=10)
    assert pods_by(plan_of(node_pool("cheap"), dear, pod("p")), "nodePool") == {"dear": 1}


def test_between_equal_weights_the_price_decides():
    dear = node_pool("zz", require(SKU + "family", "E"))
    assert pods_by(plan_of(node_pool("cheap"), dear, pod("p")), "nodePool") == {"cheap": 1}


def test_pods_overflow_when_a_limit_is_reached_and_present_nodes_count():
    first = node_pool("first", only_size("D4s_v5"), weight=10, limits={"cpu": 14})
    present = node("n", labels={"karpenter.sh/nodepool": "first"}, unschedulable=True)
    plan = plan_of(first, node_pool("second"), present, deployment("w", 5, "3"))
    assert pods_by(plan, "nodePool") == {"first": 2, "second": 3}


def test_a_limited_pool_serves_first_the_pods_that_have_no_other():
    first = node_pool("first", only_size("D4s_v5"), weight=10, limits={"nodes": 1})
    bound = pod("small", "2", nodeSelector={"karpenter.sh/nodepool": "first"})
    plan = plan_of(first, node_pool("second"), bound, pod("big", "3500m"))
    assert plan["unschedulable"] == []


def test_under_a_limit_higher_priority_goes_first():
    pool = node_pool("p", only_size("D4s_v5"), limits={"cpu": 4})
    plan = plan_of(pool, pod("big", "3500m"), pod("urgent", "1", priority=1000))
    assert plan["nodes"][0]["pods"] == ["default/urgent"]


def test_a_limit_on_gpus_counts_those_that_pods_name_only_under_limits():
    training = with_resources(deployment("train", 3, "1"), limits={"nvidia.com/gpu": 1})
    plan = plan_of(node_pool("gpu", limits={"nvidia.com/gpu": 2}), training)
    assert (sizes(plan), len(plan["unschedulable"])) == (["NC4as_T4_v3"] * 2, 1)
    assert "is at 2 of its 2 nvidia.com/gpu limit" in refusal(plan)[1]


def test_a_node_limit_is_met_with_larger_nodes():
    plan = plan_of(node_pool(limits={"nodes": 1}), deployment("w", 8, "1900m"))
    assert (sizes(plan), plan["unschedulable"]) == (["D16s_v5"], [])


def with_quota(column, by_family):
    header, *rows = CATALOG.splitlines()
    cells = (f"{row},{by_family.get(row.split(',')[1], '')}" for row in rows)
    return "\n".join([f"{header},{column}", *cells])


def test_quota_is_summed_across_the_plan_and_the_rest_goes_to_another_family():
    catalog = with_quota("family_vcpus_free", {"dsv5": 8})
    plan = plan_of(node_pool(), deployment("w", 4, "3500m"), catalog=catalog)
    bought = [int(size[1:].partition("s")[0]) for size in sizes(plan) if size.startswith("D")]
    assert (sum(bought), plan["unschedulable"]) == (8, [])


def test_regional_quota_stops_every_family():
    catalog = with_quota("region_vcpus_free", {"dsv5": 6})
    plan = plan_of(node_pool(), deployment("w", 3, "3"), catalog=catalog)
    assert len(plan["unschedulable"]) == 2
    assert refusal(plan)[0] == "quota"
    assert "2 vCPUs of regional quota left" in refusal(plan)[1]


def test_without_a_node_pool_naps_two_are_assumed_and_it_says_so():
    addon = pod(
        "addon",
        nodeSelector={"kubernetes.azure.com/mode": "system"},
        tolerations=[{"key": "CriticalAddonsOnly", "operator": "Exists"}],
    )
    plan = plan_of(addon, pod("app", "1", "10Gi"))
    assert pods_by(plan, "nodePool") == {"default": 1, "system-surge": 1}
    assert all(size.startswith("D") for size in sizes(plan))
    assert warned(plan, "no NodePool", "default", "system-surge")
