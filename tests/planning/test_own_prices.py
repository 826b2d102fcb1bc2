"""NodeOverlays, and the discount, reservations and savings plans of a ClusterPolicy."""

import pytest

import nodesmith
from nodesmith import InputError
from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import (
    CAPACITY,
    SKU,
    manifest,
    node,
    node_pool,
    overlay,
    pod,
    require,
    with_resources,
)
from tests.support.planning import plan_of, refusal, sizes, through_files, warned

E_FAMILY = require(SKU + "family", "E")
CLUSTER = (
    "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g"
    "/providers/Microsoft.ContainerService/managedClusters/c"
)


def policy(ceilings=None, **prices):
    spec = {"clusterId": CLUSTER, "prices": prices, "ceilings": ceilings or {}}
    return manifest("nodesmith.io/v1", "ClusterPolicy", "c", spec=spec)


def reserved(size, count, **fields):
    return policy(reservations=[{"vmSize": f"Standard_{size}", "count": count, **fields}])


def running(name, size, capacity="on-demand"):
    labels = {"node.kubernetes.io/instance-type": f"Standard_{size}", CAPACITY: capacity}
    return node(name, labels=labels, unschedulable=True)


def covered(plan):
    return sorted(new["vmSize"][9:] for new in plan["nodes"] if new["coveredBy"])


@pytest.mark.parametrize(
    ("setting", "price"),
    [
        *(({"price": "0.05"}, 0.05), ({"price": 0.05}, 0.05), ({"price": 0}, 0)),
        *(({"priceAdjustment": "-50%"}, 0.065), ({"priceAdjustment": "-100%"}, 0)),
        *(({"priceAdjustment": "-0.04"}, 0.09), ({"priceAdjustment": -5}, 0)),
    ],
)
def test_an_overlay_sets_or_shifts_the_price(setting, price):
    plan = plan_of(node_pool(), overlay("deal", E_FAMILY, **setting), pod("p"))
    (new,) = plan["nodes"]
    assert (new["vmSize"], new["listUsdPerHour"]) == ("Standard_E2s_v5", 0.13)
    assert new["usdPerHour"] == plan["usdPerHour"] == plan["lowerBoundUsdPerHour"] == price


def test_an_overlay_can_select_a_zone_or_a_node_pool():
    dearer = overlay("a", require("karpenter.sh/nodepool", "one"), priceAdjustment="+1%", weight=9)
    in_zone = overlay(
        "b", require("topology.kubernetes.io/zone", "eastus-3"), priceAdjustment="-9%"
    )
    (new,) = plan_of(node_pool("one"), node_pool("two"), dearer, in_zone, pod("p"))["nodes"]
    assert (new["nodePool"], new["zone"], new["usdPerHour"]) == ("two", "eastus-3", 0.091)


def test_the_heaviest_overlay_wins_and_adjustments_do_not_add_up():
    light = overlay("light", priceAdjustment="-90%", weight=1)
    heavy = overlay("heavy", priceAdjustment="-10%", weight=2)
    assert plan_of(node_pool(), light, heavy, pod("p"))["usdPerHour"] == 0.09


def test_an_overlay_that_disputes_an_equal_is_not_used_and_the_plan_says_so():
    plan = plan_of(
        node_pool(), overlay("a", price="0.01"), overlay("b", E_FAMILY, price="1"), pod("p")
    )
    assert plan["usdPerHour"] == 0.1
    assert warned(plan, "NodeOverlay a is not used", "NodeOverlay b")


def test_an_overlay_that_selects_nothing_is_named():
    typo = overlay("typo", require(SKU + "family", "e"), price="0")
    assert warned(plan_of(node_pool(), typo, pod("p")), "typo selects nothing")


def test_an_overlay_adds_resources_that_pods_can_then_have():
    fuse = with_resources(deployment("w", 5, "100m"), limits={"smarter-devices/fuse": 1})
    assert refusal(plan_of(node_pool(), fuse))[0] == "resources"
    devices = overlay("fuse", E_FAMILY, capacity={"smarter-devices/fuse": 2})
    assert sizes(plan_of(node_pool(), devices, fuse)) == ["E2s_v5"] * 3


def test_an_overlay_replaces_no_resource_and_huge_pages_come_out_of_memory():
    more = overlay("more", capacity={"nvidia.com/gpu": 8, "hugepages-2Mi": "2Gi"})
    gpu = with_resources(pod("p"), limits={"nvidia.com/gpu": 1})
    pool = node_pool("p", require(SKU + "family", "N"))
    plain, overlaid = (
        plan_of(pool, gpu, *each)["nodes"][0]["allocatable"] for each in ([], [more])
    )
    assert overlaid == plain | {"memoryBytes": plain["memoryBytes"] - 2 * 2**30}


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (overlay("o", price="$1"), r"input.yaml:\d+: NodeOverlay o: spec.price: '\$1' is not"),
        (overlay("o", price=float("nan")), "is not dollars"),
        (overlay("o", priceAdjustment="15%"), "is not a change with a sign"),
        (overlay("o", priceAdjustment="-101%"), "is not a change"),
        (overlay("o", price="1", priceAdjustment="+1"), "both price and priceAdjustment"),
        (overlay("o", capacity={"memory": "1Gi"}), "and not memory"),
        (policy(discountPercent=100), "spec.prices.discountPercent"),
        (policy(reservation=[]), "unknown field `reservation`"),
        (policy(reservations=[{"vmSize": "D4", "count": 1}]), "is not a VM size name"),
    ],
)
def test_a_faulty_price_is_refused_with_its_place(body, says):
    with pytest.raises(InputError, match=says):
        plan_of(node_pool(), body, pod("p"))


def test_a_misspelt_kind_is_named():
    plan = plan_of(node_pool(), overlay("o", price="0") | {"kind": "NodeOverlays"}, pod("p"))
    assert warned(plan, "did you mean NodeOverlay?")


def test_lint_finds_a_misspelt_field_of_an_overlay():
    (finding,) = through_files(nodesmith.lint, [overlay("o", priceAdjustmnt="-5%")])["findings"]
    assert "did you mean priceAdjustment" in finding["message"]


def test_the_discount_is_off_on_demand_prices_and_comes_before_overlays():
    either = node_pool("p", require(CAPACITY, "spot", "on-demand"))
    assert plan_of(either, policy(discountPercent=25), pod("p"))["usdPerHour"] == 0.02
    assert plan_of(either, policy(discountPercent=90), pod("p"))["usdPerHour"] == 0.01
    half = overlay("half", priceAdjustment="-50%")
    assert plan_of(node_pool(), policy(discountPercent=20), half, pod("p"))["usdPerHour"] == 0.04


def test_a_reservation_is_filled_first_and_no_further():
    plan = plan_of(node_pool(), reserved("E4s_v5", 2), deployment("w", 5, "3500m"))
    assert (covered(plan), plan["usdPerHour"]) == (["E4s_v5"] * 2, 0.6)
    assert {new["coveredBy"] for new in plan["nodes"]} == {"reservation esv5", None}


def test_a_reservation_covers_its_family_by_vcpus_unless_told_otherwise():
    assert covered(plan_of(node_pool(), reserved("E4s_v5", 2), pod("p", "7"))) == ["E8s_v5"]
    exact = reserved("E4s_v5", 2, sizeFlexibility=False)
    assert covered(plan_of(node_pool(), exact, pod("p", "7"))) == []


def test_a_reserved_node_is_no_larger_than_it_need_be():
    assert sizes(plan_of(node_pool(), reserved("E8s_v5", 10), pod("p"))) == ["E2s_v5"]


def test_present_nodes_use_up_a_reservation_unless_they_are_spot():
    present = [running("a", "E4s_v5"), running("b", "E4s_v5", "spot"), running("c", "D4s_v5")]
    plan = plan_of(node_pool(), reserved("E4s_v5", 2), *present, deployment("w", 3, "3500m"))
    assert covered(plan) == ["E4s_v5"]


def test_a_savings_plan_is_used_before_spot_for_as_much_as_it_buys():
    either = node_pool("p", require(CAPACITY, "spot", "on-demand"))
    plans = policy(savingsPlans=[{"usdPerHour": 0.45, "discountPercent": 25}])
    plan = plan_of(either, plans, running("a", "D4s_v5"), deployment("w", 5, "3500m"))
    assert (covered(plan), plan["usdPerHour"]) == (["D4s_v5"] * 2, 0.12)


def test_what_a_reservation_covers_does_not_draw_on_the_savings_plan():
    both = reserved("D4s_v5", 1)
    both["spec"]["prices"]["savingsPlans"] = [{"usdPerHour": 0.1, "discountPercent": 50}]
    plan = plan_of(node_pool(), both, running("a", "D4s_v5"), deployment("w", 2, "3500m"))
    assert [new["coveredBy"] for new in plan["nodes"]] == [None, "savings plan"]


def test_covered_nodes_still_count_against_limits_and_the_ceiling():
    limited = node_pool(limits={"cpu": 4})
    assert refusal(plan_of(limited, reserved("D4s_v5", 9), deployment("w", 2, "3")))[0] == "limit"
    capped = policy({"usdPerHour": 0.2}, discountPercent=90)
    assert refusal(plan_of(node_pool(), capped, deployment("w", 2, "3")))[0] == "ceiling"


def test_a_reservation_of_an_unknown_size_is_named():
    assert warned(plan_of(node_pool(), reserved("D4s_v9", 1), pod("p")), "Standard_D4s_v9")
