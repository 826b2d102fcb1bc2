"""Which sizes a NodePool and its AKSNodeClass leave."""

import pytest

from nodesmith.sandbox.fixtures import daemon_set, deployment
from tests.support.objects import (
    SKU,
    ZONE,
    node,
    node_affinity,
    node_class,
    node_pool,
    only_size,
    pod,
    require,
    with_resources,
)
from tests.support.planning import CATALOG, loads, plan_of, pods_by, refusal, sizes, warned


def least(count, requirement):
    return requirement | {"minValues": count}


@pytest.mark.parametrize(
    ("operator", "bound", "size"), [("Gt", "4", "D8"), ("Gte", "4", "D4"), ("Lte", "2", "D2")]
)
def test_bounds_compare_numbers_and_only_gt_and_lt_are_strict(operator, bound, size):
    pool = node_pool("p", require(SKU + "cpu", bound, operator=operator))
    below = pod("p", affinity=node_affinity([require(SKU + "cpu", "16", operator="Lt")]))
    assert sizes(plan_of(pool, below)) == [f"{size}s_v5"]


def test_min_values_keeps_a_node_small_enough_for_that_many_sizes():
    three = only_size("D2s_v5", "D4s_v5", "D8s_v5")
    assert sizes(plan_of(node_pool("p", three), deployment("w", 7, "1100m"))) == ["D8s_v5"]
    plan = plan_of(node_pool("p", least(2, three)), deployment("w", 7, "1100m"))
    assert max(len(node["pods"]) for node in plan["nodes"]) == 3
    assert plan["unschedulable"] == []


def test_a_pod_that_fits_too_few_values_goes_to_another_pool_or_is_told():
    strict = node_pool("strict", least(2, require(SKU + "family", "D", "E")), weight=9)
    code, reason = refusal(plan_of(strict, pod("p", "10")))
    assert (code, "fit the pod have 1; lower minValues to 1" in reason) == ("min-values", True)
    plan = plan_of(strict, node_pool("loose"), pod("big", "15500m"), pod("small", "1"))
    assert pods_by(plan, "nodePool") == {"strict": 1, "loose": 1}


def test_min_values_of_zones_is_about_the_sizes_and_not_the_pod():
    zones = node_pool("p", least(3, require(ZONE, "eastus-1", "eastus-2", "eastus-3")))
    assert pods_by(plan_of(zones, pod("p", nodeSelector={ZONE: "eastus-2"})), "zone") == {
        "eastus-2": 1
    }


def test_an_old_chart_that_selects_on_beta_labels_gets_its_node():
    either = node_pool("p", require("kubernetes.io/arch", "amd64", "arm64"))
    old = {"beta.kubernetes.io/arch": "arm64", "beta.kubernetes.io/os": "linux"}
    assert sizes(plan_of(either, pod("p", nodeSelector=old))) == ["D4ps_v5"]


def test_sizes_that_aks_never_offers_are_not_bought_from_any_catalogue():
    tempting = (
        CATALOG + "Standard_B1ms,b,1,4,amd64,0,,1,0.01,\nStandard_DC2s_v3,c,2,16,amd64,0,,1,0.01,\n"
    )
    assert sizes(plan_of(node_pool(), pod("p", "100m"), catalog=tempting)) == ["D2s_v5"]


@pytest.mark.parametrize(
    ("settings", "size"),
    [
        ({}, "NV6ads_A10_v5"),
        ({"imageFamily": "AzureLinux"}, "NC4as_T4_v3"),
        ({"gpu": {"mode": "None"}}, "NV4ads_V710_v5"),
    ],
)
def test_the_image_and_the_driver_mode_choose_among_gpu_sizes(settings, size):
    catalog = CATALOG + "Standard_NV6ads_A10_v5,a,6,55,amd64,1,A10,1,0.45,\n"
    catalog += "Standard_NV4ads_V710_v5,v,4,16,amd64,1,V710,1,0.3,\n"
    pool = node_pool("p", require(SKU + "family", "N"))
    assert sizes(plan_of(pool, node_class(**settings), pod("p"), catalog=catalog)) == [size]


def test_ephemeral_storage_comes_from_the_os_disk():
    hungry = with_resources(deployment("w", 2, "100m"), limits={"ephemeral-storage": "40G"})
    assert loads(plan_of(node_pool(), node_class(osDiskSizeGB=64), hungry)) == ["w", "w"]
    _, reason = refusal(plan_of(node_pool(), node_class(osDiskSizeGB=30), hungry))
    assert "raise osDiskSizeGB of AKSNodeClass default by 12" in reason


def test_a_daemon_set_runs_wherever_any_of_its_terms_matches():
    terms = node_affinity([require("team", "x")], [require(SKU + "family", "D")])
    agent = daemon_set("agent", "1500m", "1Mi", affinity=terms)
    plan = plan_of(node_pool("p", only_size("D4s_v5")), agent, deployment("w", 2, "1500m"))
    assert loads(plan) == ["w", "w"]


def test_a_startup_taint_is_passing_on_a_node_that_starts_and_real_on_one_that_has():
    taint = {"key": "agent", "effect": "NoSchedule"}
    own = {"karpenter.sh/nodepool": "default", "karpenter.sh/registered": "true"}
    booting = node("booting", labels=own, taints=[taint])
    relapsed = node("relapsed", labels=own | {"karpenter.sh/initialized": "true"}, taints=[taint])
    pool = node_pool(template={"startupTaints": [taint]})
    plan = plan_of(pool, booting, relapsed, deployment("w", 2, "3"))
    assert ([entry["name"] for entry in plan["existing"]], loads(plan)) == (["booting"], ["w"])
    assert warned(plan, "Node relapsed takes no pods", "only the agent")


def test_the_region_is_taken_from_the_pools_zones():
    plan = plan_of(node_pool("p", require(ZONE, "westeurope-2")), pod("p"))
    assert (plan["region"], pods_by(plan, "zone")) == ("westeurope", {"westeurope-2": 1})
