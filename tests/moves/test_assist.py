"""Beside a stand-in for managed NAP."""

import pytest

from nodesmith.api.windows import windows_of_cluster
from nodesmith.control.assisting.requests import request_rebalance
from nodesmith.errors import InputError
from nodesmith.model.maintenance import Freeze, Maintenance, Window
from tests.support.draining import (
    alerts,
    app,
    assert_nothing_left,
    configure,
    draining,
    kept_codes,
    names,
    pool,
    ready,
    settle,
    sizes,
)
from tests.support.worlds import wait, writes

NOON = Maintenance(windows=(Window("12:00", "14:00"),))
THEIRS = [{"nodes": "1"}, {"nodes": "0", "schedule": "0 0 1 1 *", "duration": "1h"}]


def with_nap(world, *apps, nodes=1, own=None, **settings):
    world.cluster.nap = True
    world.kubectl.apply(own := own or pool(disruption={"budgets": THEIRS}))
    for _ in range(nodes):
        world.nap.launch(own, "Standard_D16s_v5")
    wait(
        world,
        lambda: len(world.kubectl.all("Pod", "status.phase=Running")) == 2 * nodes + 2,
        with_app=False,
    )
    world.kubectl.apply(*apps)
    count = sum(each["spec"]["replicas"] for each in apps)
    wait(world, lambda: len(world.user_pods("Running")) == count, with_app=False)
    configure(world, "assist", **settings)


def budgets(world):
    return world.kubectl.get("NodePool", "default")["spec"]["disruption"]["budgets"]


def static_pools(world):
    return [body for body in world.kubectl.all("NodePool") if "replicas" in body["spec"]]


def test_our_budgets_join_the_users_and_leave_with_assist_mode(world):
    world.cluster.nap = True
    world.kubectl.apply(pool(disruption={"budgets": THEIRS}))
    configure(world, "assist", NOON)
    wait(world, lambda: budgets(world) != THEIRS)
    assert budgets(world) == [
        *THEIRS,
        {
            "nodes": "0",
            "reasons": ["Underutilized", "Drifted"],
            "schedule": "0 14 * * 0,1,2,3,4,5,6",
            "duration": "22h",
        },
    ]
    configure(world, "observe", NOON)
    wait(world, lambda: budgets(world) == THEIRS)
    assert not world.kubectl.get("NodePool", "default")["metadata"].get("annotations")


@pytest.mark.parametrize(
    ("freezes", "nodes"), [((), 0), ((Freeze("2026-01-04", "2026-01-06"),), 1)]
)
def test_nap_removes_an_empty_node_outside_the_windows_but_not_in_a_freeze(sim, freezes, nodes):
    with_nap(sim, app("web"), maintenance=Maintenance(NOON.windows, freezes))
    sim.run(20)
    sim.kubectl.scale("web", 0)
    sim.run(300, with_app=False)
    assert len(names(sim)) == nodes


def test_nap_keeps_to_the_window_even_when_nodesmith_has_stopped(sim):
    with_nap(sim, app("web"), maintenance=NOON, empty_nodes_wait_for_windows=True)
    sim.run(20)
    sim.kubectl.scale("web", 0)
    for hours, nodes in ((0, 1), (5 * 24 + 6, 1), (21, 0)):
        sim.clock.sleep(hours * 3600)
        sim.run(120, with_app=False)
        assert len(names(sim)) == nodes


def test_budgets_that_are_reverted_are_put_back_with_an_alert_unless_git_holds_them(sim):
    with_nap(sim, app("web"), maintenance=NOON)
    sim.run(20)
    whole = budgets(sim)
    for written in (THEIRS, whole):
        sim.kubectl.delete("NodePool", "default")
        sim.kubectl.apply(pool(disruption={"budgets": written}))
        sim.run(130)
        assert (budgets(sim), len(alerts(sim))) == (whole, 1)
    assert "taken off NodePool default" in alerts(sim)[0]
    assert windows_of_cluster(sim.app.ports, sim.cluster.id, None, 1)["budgets"] == whole[2:]


def test_the_stop_switch_stops_nap_too_and_expiry_is_warned_of(sim):
    own = pool(disruption={"budgets": THEIRS}, template={"expireAfter": "72h"})
    with_nap(sim, app("web"), own=own, maintenance=NOON, paused=True)
    sim.run(20)
    assert budgets(sim) == [*THEIRS, {"nodes": "0"}]
    warnings = windows_of_cluster(sim.app.ports, sim.cluster.id, None, 1)["warnings"]
    assert "NAP's expiry ignores budgets" in warnings[0]


def test_pending_pods_are_left_to_nap_and_its_nodes_alone_until_a_rebalance_is_asked_for(sim):
    with_nap(sim, app("web"))
    sim.kubectl.apply(app("big", cpu="20"))
    sim.run(600)
    assert (len(ready(sim, "big")), writes(sim), kept_codes(sim)) == (1, [], ["nap", "nap"])


def test_a_rebalance_goes_through_static_pools_which_shrink_with_demand_and_are_given_back(sim):
    with_nap(sim, app("web", 6), nodes=2)
    request_rebalance(sim.app.ports, sim.cluster.id)
    seen = settle(sim, lambda: (len(draining(sim)), len(ready(sim, "web"))))
    assert (max(at_once for at_once, _ in seen), min(up for _, up in seen)) == (1, 5)
    assert (sizes(sim), sim.agenda().rebalance, writes(sim)) == (["D4als_v6"] * 2, "", [])
    (static, _) = static_pools(sim)
    assert (static["spec"]["replicas"], static["spec"]["disruption"]["budgets"]) == (1, THEIRS)

    sim.kubectl.scale("web", 1)
    assert min(settle(sim, lambda: len(ready(sim, "web")))) == 1
    assert (sizes(sim), len(static_pools(sim))) == (["D2als_v6"], 1)

    request_rebalance(sim.app.ports, sim.cluster.id, undo=True)
    assert min(settle(sim, lambda: len(ready(sim, "web")))) == 1
    assert (sizes(sim), static_pools(sim)) == (["D4s_v5"], [])
    assert_nothing_left(sim)


@pytest.mark.parametrize(
    ("after", "age", "ends"),
    [("10m", "0s", "D2als_v6"), ("0s", "10m", "D2als_v6"), ("Never", "0s", "D16s_v5")],
)
def test_a_request_waits_for_nodes_that_need_only_time(sim, after, age, ends):
    with_nap(sim, app("web"), own=pool(disruption={"consolidateAfter": after}), min_node_age=age)
    request_rebalance(sim.app.ports, sim.cluster.id)
    settle(sim, quiet=800)
    assert (sizes(sim), sim.agenda().rebalance) == ([ends], "")


def test_a_review_leaves_a_static_node_that_its_drain_has_not_yet_seen(sim):
    with_nap(sim, app("web"), rebalance="in-windows")
    wait(sim, lambda: static_pools(sim))
    sim.run(300, with_app=False)
    sim.host.fire_timer()
    sim.host.work("maintain")
    assert kept_codes(sim) == ["awaited", "leaving"]
    settle(sim)
    assert sizes(sim) == ["D2als_v6"]


def test_a_pause_removes_no_static_node_that_has_joined_though_it_is_not_yet_ready(sim):
    with_nap(sim, app("web"), rebalance="in-windows")
    wait(sim, lambda: static_pools(sim))
    wait(sim, lambda: len(names(sim)) == 2, with_app=False)
    configure(sim, "assist", rebalance="in-windows", paused=True)
    wait(sim, lambda: not sim.agenda().drains)
    assert (len(names(sim)), len(static_pools(sim))) == (2, 1)


def test_a_rebalance_can_be_left_to_the_windows(sim):
    with_nap(sim, app("web"), maintenance=NOON, rebalance="in-windows")
    settle(sim)
    assert sizes(sim) == ["D16s_v5"]
    sim.clock.sleep(3 * 3600)
    settle(sim)
    assert sizes(sim) == ["D2als_v6"]
    assert static_pools(sim)[0]["spec"]["disruption"]["budgets"] == budgets(sim)


def test_static_nodes_count_against_the_source_pools_limits(sim):
    with_nap(sim, app("web", 2, "3"), rebalance="in-windows")
    settle(sim)
    sim.kubectl.apply(own := pool(limits={"cpu": "9"}))
    sim.nap.launch(own, "Standard_D16s_v5")
    sim.kubectl.apply(app("more", cpu="5"))
    settle(sim, quiet=300)
    assert "D16s_v5" in sizes(sim) and "no-room" in kept_codes(sim)


def test_a_pod_that_selects_the_source_pool_by_name_stays_put(sim):
    tied = app("web", nodeSelector={"karpenter.sh/nodepool": "default"})
    with_nap(sim, tied, rebalance="in-windows")
    settle(sim)
    assert (sizes(sim), kept_codes(sim)) == (["D16s_v5"], ["selects-nodepool"])


def test_a_rebalance_needs_assist_mode(sim):
    with pytest.raises(InputError, match="not in assist mode"):
        request_rebalance(sim.app.ports, sim.cluster.id)


def test_the_stand_in_takes_pods_without_requests_and_limits_with_suffixes(sim):
    sim.cluster.nap = True
    own, web = pool(), app("web", 1)
    own["spec"]["limits"] = {"cpu": "1k"}
    del web["spec"]["template"]["spec"]["containers"][0]["resources"]
    sim.kubectl.apply(own, web)
    wait(sim, lambda: sim.user_pods("Running"), with_app=False)
    assert len(sim.cluster.nap_claims) == 1


def test_the_status_of_naps_node_pools_is_left_alone_from_the_first_run(sim):
    with_nap(sim, app("web"))
    assert [note.code for note in sim.tick().notices if note.code == "not-told"] == []
    assert "resources" not in sim.kubectl.get("NodePool", "default").get("status", {})
