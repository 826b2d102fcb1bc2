"""Which moves `consolidate` finds."""

from dataclasses import replace

import pytest

from nodesmith.api.consolidating import consolidation, situation_of
from nodesmith.api.inputs import Inputs
from nodesmith.sandbox.fixtures import daemon_set, deployment
from tests.support.dumps import NOW, codes, end_sizes, machine, moves_of, policy, pool, replica
from tests.support.objects import (
    CAPACITY,
    SKU,
    ZONE,
    apart,
    buffer,
    near,
    only_size,
    overlay,
    pod,
    require,
    spread,
    term,
)
from tests.support.planning import CATALOG, through_files

SPOT = require(CAPACITY, "spot")


def test_one_node_is_split_into_several():
    answer = moves_of(pool(), machine("a", "D16s_v5", *[replica("web", "1700m")] * 5))
    assert (answer["currentUsdPerHour"], answer["targetUsdPerHour"]) == (0.8, 0.5)
    assert len(answer["moves"][0]["launch"]) > 1


@pytest.mark.parametrize(("budget", "removed"), [("100%", [2, 1]), ("1", [1, 1, 1])])
def test_three_nodes_become_two_in_moves_that_fit_the_budget(budget, removed):
    nodes = [
        machine(name, "E4s_v5", replica("web", "1800m"), replica("log", "600m")) for name in "abc"
    ]
    answer = moves_of(pool(only_size("D4s_v5", "E4s_v5"), budget=budget), *nodes)
    assert end_sizes(answer) == ["D4s_v5", "D4s_v5"]
    assert max(len(move["remove"]) for move in answer["moves"]) <= max(removed)


def test_nodes_that_would_do_are_kept_rather_than_bought_again():
    nodes = [machine(f"n{n}", "D8s_v5", *[replica("web", "1500m")] * 3) for n in range(5)]
    answer = moves_of(pool(), *nodes)
    assert end_sizes(answer) == ["D8s_v5"] * 3
    assert [move["launch"] for move in answer["moves"]] == [[], []]


def test_nodes_that_are_each_full_of_one_resource_are_mixed():
    hungry = machine("cpu", "D8s_v5", *[replica("cpu", "1900m", "1Gi")] * 4)
    roomy = machine("memory", "E8s_v5", *[replica("memory", "100m", "12Gi")] * 4)
    answer = moves_of(pool(), hungry, roomy)
    assert answer["targetUsdPerHour"] <= 0.65


def test_a_full_node_is_emptied_into_the_room_on_one_that_must_stay():
    fixed = machine("big", "D16s_v5", pod("bare"))
    answer = moves_of(pool(), fixed, machine("full", "D2s_v5", replica("web", "1800m", "5Gi")))
    assert (end_sizes(answer), codes(answer)) == (["D16s_v5"], {"big": "bare-pod"})


@pytest.mark.parametrize(
    ("name", "ends"),
    [("WhenEmpty", ["D8s_v5"]), ("Balanced", ["D2s_v5"]), ("WhenEmptyOrUnderutilized", ["D2s_v5"])],
)
def test_every_policy_removes_an_empty_node(name, ends):
    nodes = machine("empty", "D2s_v5"), machine("used", "D8s_v5", replica("web"))
    assert end_sizes(moves_of(pool(policy=name), *nodes)) == ends


@pytest.mark.parametrize(("price", "moved"), [(0.24, False), (0.16, True)])
def test_balanced_asks_for_karpenters_score(price, moved):
    """Of ten like nodes, a swap for one at 60% of the price scores 0.4, and at 40% scores 0.6."""
    nodes = [
        machine(f"n{n}", "D8s_v5", replica("web", "7", affinity=apart(term("web"))))
        for n in range(10)
    ]
    cheaper = overlay("deal", require(SKU + "name", "Standard_E8s_v5"), price=str(price))
    answer = moves_of(pool(policy="Balanced"), cheaper, *nodes)
    assert end_sizes(answer) == ["E8s_v5" if moved else "D8s_v5"] * 10


@pytest.mark.parametrize(
    ("price", "settings", "code"),
    [
        (0.39, {}, "no-saving"),
        (0.37, {}, None),
        (0.39, {"minSavingPercent": 1, "payback": "24h"}, None),
        (0.37, {"payback": "1h"}, "small-saving"),
    ],
)
def test_a_saving_must_be_worth_it_and_pay_back_the_overlap(price, settings, code):
    cheaper = overlay("deal", require(SKU + "name", "Standard_E8s_v5"), price=str(price))
    full = machine("a", "D8s_v5", replica("web", "7750m"))
    answer = moves_of(
        pool(only_size("D8s_v5", "E8s_v5")), cheaper, policy(disruption=settings), full
    )
    assert codes(answer).get("a") == code


@pytest.mark.parametrize(
    ("used", "price", "moves"),
    [(3, 0.35, True), (4, 0.35, False), (4, 0.3, True), (5, 0.3, False), (5, 0.2, True)],
)
def test_the_fewer_moves_a_workload_has_left_the_more_one_must_save(used, price, moves):
    """Of its six a day. Its only pod is on a node that costs 0.4."""

    def planned(file, catalog):
        seen = situation_of(Inputs([str(file)], str(catalog)), NOW)
        return consolidation(replace(seen, moved={"default/Deployment/web": used}))

    cheaper = overlay("deal", require(SKU + "name", "Standard_E8s_v5"), price=str(price))
    objects = [pool(only_size("D8s_v5", "E8s_v5")), cheaper]
    objects += machine("a", "D8s_v5", replica("web", "7750m"))
    answer = through_files(planned, objects, CATALOG)
    assert codes(answer) == ({} if moves else {"a": "move-cap"})


def test_spot_is_replaced_by_spot_only_on_request_but_always_emptied():
    def nodes():
        return [machine(name, "D16s_v5", replica("web"), capacity="spot") for name in "ab"]

    answer = moves_of(pool(SPOT), *nodes())
    assert (end_sizes(answer), len(answer["kept"])) == (["D16s_v5"], 1)
    assert codes(moves_of(pool(SPOT), nodes()[0])) == {"a": "spot-to-spot"}
    assert moves_of(pool(SPOT), *nodes(), spot_to_spot=True)["targetUsdPerHour"] == 0.04


def test_a_saving_that_would_strand_a_reservation_is_none():
    reserved = policy(
        prices={
            "reservations": [{"vmSize": "Standard_E8s_v5", "count": 1, "sizeFlexibility": False}]
        }
    )
    answer = moves_of(pool(), reserved, machine("a", "E8s_v5", replica("web")))
    assert (answer["moves"], answer["currentUsdPerHour"]) == ([], 0)


def test_a_removed_node_is_off_its_pools_limit():
    answer = moves_of(pool(limits={"cpu": "8"}), machine("a", "D8s_v5", replica("web")))
    assert end_sizes(answer) == ["D2s_v5"]


def test_a_pool_at_its_limit_trades_pods_with_another():
    """No fleet is cheaper: 16 vCPUs of each kind, at the least price for a vCPU."""
    pools = pool(SPOT, name="spot", weight=9, limits={"cpu": "16"}, budget="1"), pool(budget="1")
    lean, fat = replica("lean", "1800m", "1Gi"), replica("fat", "1800m", "12Gi")
    cheap = [
        machine(f"s{n}", "D8s_v5", *[lean] * 4, owner="spot", capacity="spot") for n in range(2)
    ]
    dear = [machine(f"d{n}", "E8s_v5", *[fat] * 4) for n in range(2)]
    answer = moves_of(*pools, *cheap, *dear, spot_to_spot=True)
    assert (answer["currentUsdPerHour"], answer["targetUsdPerHour"]) == (1.2, 0.96)


def test_anti_affinity_and_a_spread_hold_in_the_end_state():
    rules = {"affinity": apart(term("a")), "topologySpreadConstraints": [spread("a")]}
    nodes = [machine(f"n{n}", "D8s_v5", replica("a", **rules), zone=n % 3 + 1) for n in range(6)]
    answer = moves_of(pool(), *nodes)
    assert end_sizes(answer) == ["D2s_v5"] * 6
    assert sorted(each["zone"][-1] for each in answer["nodes"]) == list("112233")


def test_pods_that_affinity_binds_to_a_zone_stay_in_it():
    together = replica("a", affinity=near(term("a", ZONE)))
    elsewhere = machine("roomy", "D16s_v5", pod("bare"), zone=1)
    answer = moves_of(pool(), elsewhere, machine("old", "D8s_v5", together, together, zone=2))
    assert {each["zone"] for each in answer["nodes"] if each["new"]} == {"eastus-2"}


def test_the_successor_of_an_only_replica_is_planned_beside_it():
    """It cannot share the zone, since the old pod is still there when it is placed."""
    lonely = replica("a", affinity=apart(term("a", ZONE)))
    (new,) = moves_of(pool(), machine("old", "D8s_v5", lonely, zone=1))["nodes"]
    assert new["zone"] != "eastus-1"


@pytest.mark.parametrize("cheapest", [1, 2, 3])
def test_only_replicas_that_share_a_spread_leave_no_zone_empty(cheapest):
    """While an old pod still counts, the scheduler would allow its successor in a fuller zone."""

    def lonely(name):
        body = replica(name, topologySpreadConstraints=[spread("shared", skew=2)])
        body["metadata"]["labels"]["app"] = "shared"
        return body

    nodes = [machine(f"n{z}", "D8s_v5", lonely(f"a{z}"), zone=z) for z in (1, 2, 3)]
    roomy = machine("roomy", "D16s_v5", pod("bare"), zone=cheapest)
    stays = [machine(f"full{z}", "D2s_v5", pod("bare", "1500m"), zone=z) for z in (1, 2, 3)]
    answer = moves_of(pool(), roomy, *nodes, *stays)
    zones = [n["zone"] for n in answer["nodes"] for key in n["pods"] if "/a" in key]
    assert answer["targetUsdPerHour"] < answer["currentUsdPerHour"]
    assert zones.count(f"eastus-{cheapest}") < len(zones) == 3


def test_room_that_pending_pods_or_headroom_need_is_not_saved():
    def node():
        return machine("a", "D8s_v5", replica("web"))

    assert codes(moves_of(pool(), node(), pod("waiting", "6"))) == {"a": "awaited"}
    answer = moves_of(pool(), node(), deployment("web", 1, "1"), buffer("web", replicas=2))
    assert (answer["targetUsdPerHour"], sum(n["headroomPods"] for n in answer["nodes"])) == (0.2, 2)


def test_a_daemon_set_that_fits_nowhere_takes_no_room_from_moved_pods():
    nodes = [machine(name, "D2s_v5", replica(name, "500m")) for name in "ab"]
    glutton = daemon_set("glutton", "900", "1Gi")
    answer = moves_of(pool(only_size("D2s_v5")), glutton, *nodes)
    assert [(len(move["remove"]), move["launch"]) for move in answer["moves"]] == [(1, [])]
