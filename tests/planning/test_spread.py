import pytest

from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import (
    CAPACITY,
    HOST,
    SKU,
    ZONE,
    node,
    node_affinity,
    node_pool,
    only_size,
    pod,
    require,
    spread,
)
from tests.support.planning import CATALOG, loads, plan_of, pods_by, refusal, warned

TAINT = {"key": "system", "effect": "NoSchedule"}


def spreading(replicas, *constraints, name="web", cpu="100m", **fields):
    constraints = list(constraints) or [spread(name)]
    return deployment(name, replicas, cpu, topologySpreadConstraints=constraints, **fields)


def in_zone(number, cpu="4", **spec):
    zone = f"eastus-{number}" if number else "0"
    return node(f"n{number}", cpu, labels={ZONE: zone}, **spec)


def running(number, count, **labels):
    own = {"app": "web", **labels}
    return [pod(f"old{number}-{i}", "1m", labels=own, nodeName=f"n{number}") for i in range(count)]


def per_zone(plan):
    return {zone[-1]: count for zone, count in sorted(pods_by(plan, "zone").items())}


def test_every_zone_that_can_be_launched_in_counts_and_zone_0_does_not():
    assert per_zone(plan_of(node_pool(), spreading(8))) == {"1": 3, "2": 3, "3": 2}


def test_a_roomy_node_takes_only_its_zones_share():
    plan = plan_of(node_pool(), in_zone(1), spreading(6))
    assert (per_zone(plan), len(plan["existing"][0]["pods"])) == ({"2": 2, "3": 2}, 2)


def test_a_larger_skew_is_used_to_save_nodes():
    plan = plan_of(node_pool(), spreading(4, spread("web", skew=2)))
    assert sorted(per_zone(plan).values()) == [2, 2]


def test_running_pods_count_but_not_terminating_ones_or_those_of_other_namespaces():
    leaving, foreign = running(2, 1)[0], running(3, 1)[0]
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    foreign["metadata"]["namespace"] = "other"
    full = [in_zone(number, "50m") for number in (1, 2, 3)]
    plan = plan_of(node_pool(), *full, *running(1, 2), leaving, foreign, spreading(4))
    assert per_zone(plan) == {"2": 2, "3": 2}


def test_match_label_keys_leave_the_old_revision_out_of_the_count():
    old = running(1, 3, **{"pod-template-hash": "old"})
    rollout = spreading(3, spread("web", matchLabelKeys=["pod-template-hash"]))
    plan = plan_of(node_pool(), in_zone(1, "50m"), *old, rollout)
    assert per_zone(plan) == {"1": 1, "2": 1, "3": 1}


def test_with_fewer_domains_than_min_domains_each_takes_max_skew():
    two_zones = node_pool("p", require(ZONE, "eastus-1", "eastus-2"))
    plan = plan_of(two_zones, spreading(5, spread("web", minDomains=3)))
    assert (per_zone(plan), len(plan["unschedulable"])) == ({"1": 1, "2": 1}, 3)
    assert "minDomains is 3 and nodes are in only 2" in refusal(plan)[1]


@pytest.mark.parametrize(("policy", "placed"), [("Honor", 4), ("Ignore", 1)])
def test_node_affinity_policy(policy, placed):
    constraint = spread("web", nodeAffinityPolicy=policy)
    pinned = spreading(4, constraint, affinity=node_affinity([require(ZONE, "eastus-1")]))
    assert per_zone(plan_of(node_pool(), in_zone(2), pinned)) == {"1": placed}


@pytest.mark.parametrize(("policy", "placed"), [("Honor", 6), ("Ignore", 3)])
def test_a_tainted_node_in_no_zone_holds_a_spread_back_unless_taints_are_honoured(policy, placed):
    web = spreading(6, spread("web", nodeTaintsPolicy=policy))
    plan = plan_of(node_pool(), in_zone(0, taints=[TAINT]), web)
    assert (sum(per_zone(plan).values()), sorted(per_zone(plan))) == (placed, ["1", "2", "3"])
    assert placed == 6 or "nodes that are in no zone" in refusal(plan)[1]


def test_other_pods_get_no_node_that_would_add_a_domain_to_a_spread():
    regional = CATALOG + "Standard_D8s_v4,dsv4,8,32,amd64,0,,,0.3,\n"
    assert "0" in per_zone(plan_of(node_pool(), pod("big", "7"), catalog=regional))
    plan = plan_of(node_pool(), pod("big", "7"), spreading(6), catalog=regional)
    assert (sorted(per_zone(plan)), plan["unschedulable"]) == (["1", "2", "3"], [])


def test_a_zone_that_a_limit_leaves_without_a_node_strands_no_pod():
    plan = plan_of(node_pool("p", only_size("D4s_v5"), limits={"nodes": 2}), spreading(6))
    assert (sorted(per_zone(plan).values()), plan["unschedulable"]) == ([3, 3], [])


def test_the_last_node_of_a_limit_goes_to_the_zone_that_is_behind():
    full = [in_zone(number, "50m") for number in (1, 2, 3)]
    present = [*full, *running(1, 2), *running(2, 2)]
    plan = plan_of(node_pool(limits={"nodes": 1}), *present, spreading(9))
    assert (per_zone(plan), refusal(plan)[0]) == ({"3": 3}, "limit")


def test_free_pods_make_way_for_those_of_the_same_spread_that_are_tied_to_a_zone():
    tied = spreading(3, spread("web", nodeAffinityPolicy="Ignore"), nodeSelector={ZONE: "eastus-1"})
    tied["metadata"]["name"] = "tied"
    present = [in_zone(number, "50m") for number in (1, 2, 3)]
    plan = plan_of(node_pool(), *present, tied, spreading(6))
    assert (per_zone(plan), plan["unschedulable"]) == ({"1": 3, "2": 3, "3": 3}, [])


@pytest.mark.parametrize(
    ("key", "requirement"),
    [(CAPACITY, require(CAPACITY, "spot", "on-demand")), ("rack", require("rack", "a", "b"))],
)
def test_any_label_that_a_pool_leaves_open_can_be_spread_over(key, requirement):
    plan = plan_of(node_pool("p", requirement), spreading(6, spread("web", key)))
    assert loads(plan) == ["web web web"] * 2


def test_a_key_that_no_node_has_is_named():
    code, reason = refusal(plan_of(node_pool(), spreading(1, spread("web", "rack"))))
    assert (code, "no node with the label rack" in reason) == ("topology-spread", True)


def test_a_hostname_spread_puts_max_skew_on_each_new_node():
    plan = plan_of(node_pool(), spreading(5, spread("web", HOST, skew=2)))
    assert loads(plan) == ["web", "web web", "web web"]


def test_a_hostname_spread_doubles_up_on_present_nodes_as_the_scheduler_would():
    plan = plan_of(node_pool(), node("a"), node("b"), spreading(4, spread("web", HOST)))
    assert ([len(n["pods"]) for n in plan["existing"]], plan["nodes"]) == ([2, 2], [])
    assert warned(plan, "Deployment web", "required pod anti-affinity")


def test_a_soft_spread_is_met_where_it_can_be_and_says_what_that_costs():
    soft = spreading(3, spread("web", soft=True))
    plan = plan_of(node_pool(), soft)
    assert per_zone(plan) == {"1": 1, "2": 1, "3": 1}
    assert warned(plan, "soft rules add $0.200 an hour", "launches 3 node(s), and without them 1")
    one_zone = node_pool("p", require(ZONE, "eastus-2"), require(SKU + "family", "D"))
    assert per_zone(plan_of(one_zone, in_zone(1, "50m"), soft)) == {"2": 3}
