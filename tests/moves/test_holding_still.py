"""The loop reaches a cheaper cluster, within its budgets, and then leaves it alone."""

from nodesmith.model.maintenance import HandedOver
from tests.support.draining import (
    app,
    assert_nothing_left,
    configure,
    draining,
    journal,
    kept_codes,
    names,
    pool,
    ready,
    review,
    settle,
    sizes,
    wasteful,
)
from tests.support.objects import SKU, apart, only_size, require, term
from tests.support.worlds import events, make_pending, run_pods, said, writes


def test_five_nodes_become_one_a_node_at_a_time_and_no_pod_moves_twice(sim):
    wasteful(sim, 5, app("web", 10), then=pool(only_size("D16s_v5"), budget="1"))
    assert max(settle(sim, lambda: len(draining(sim)))) == 1
    assert (sizes(sim), len(events(sim, "Evicted")), sim.cloud.vms_bought) == (["D16s_v5"], 8, 5)
    assert_nothing_left(sim)


def test_a_large_node_is_split_and_its_pods_land_as_planned_and_then_nothing_moves(sim):
    apps = [app("a", cpu="3300m"), app("b", 2, "700m"), app("c", cpu="1400m")]
    wasteful(sim, 1, *apps, then=pool(require(SKU + "cpu", "2", "4", "16")))
    settle(sim)
    assert [size[:2] for size in sizes(sim)] == ["D4", "D4"]
    before, calls = list(sim.agenda().journal), len(writes(sim))
    sim.run(2 * 3600)
    assert sim.agenda().journal == before
    assert [write for write in writes(sim)[calls:] if write[0] != "DELETE"] == []
    assert sim.cloud.vms_bought == 3


def test_a_node_that_anti_affinity_needs_is_not_removed_and_bought_back(sim):
    lonely = app("web", 3, "500m", affinity=apart(term("web")))
    wasteful(sim, 3, lonely)
    settle(sim, quiet=900)
    assert (sizes(sim), sim.cloud.vms_bought, len(ready(sim, "web"))) == (["D2als_v6"] * 3, 6, 3)


def test_nodes_do_not_follow_an_autoscaler_that_flaps_every_ten_minutes(sim):
    sim.register()
    sim.kubectl.apply(pool())
    make_pending(sim, "web", 2, cpu="1500m")
    run_pods(sim, 2)
    bought = []
    for replicas in (3, 2) * 5:
        sim.kubectl.scale("web", replicas)
        sim.run(600)
        bought.append(sim.cloud.vms_bought)
    assert bought == [3, 3] + [4] * 8


def test_a_young_node_waits_and_so_does_one_whose_pods_have_just_changed(sim):
    before = wasteful(
        sim,
        1,
        app("web", 3, "300m"),
        min_node_age="20m",
        then=pool(disruption={"consolidateAfter": "10m"}),
    )
    sim.run(900)
    assert kept_codes(sim) == ["too-young"]
    sim.kubectl.scale("web", 2)
    sim.run(540)
    assert (names(sim), kept_codes(sim)) == (before, ["consolidate-after"])
    sim.run(200)
    assert journal(sim, "drain-started")


def test_a_workload_that_has_been_moved_often_is_left_alone(sim):
    wasteful(sim, 1, app("web", 2, "3"), moves_per_pod_per_day=1)
    settle(sim)
    sim.kubectl.scale("web", 1)
    settle(sim)
    assert (len(journal(sim, "drain-started")), kept_codes(sim)) == (1, ["move-cap"])


def test_observe_mode_records_the_saving_and_changes_nothing(sim):
    wasteful(sim, 2, app("web", 2))
    configure(sim, "observe")
    sim.step(with_app=False)
    version, calls = sim.clusters[sim.cluster.id].api.version, len(writes(sim))
    sim.run(600)
    plan = review(sim).plan
    assert plan["targetUsdPerHour"] < plan["currentUsdPerHour"] / 3
    assert not any(move["startsNow"] for move in plan["moves"])
    assert (sim.clusters[sim.cluster.id].api.version, len(writes(sim))) == (version, calls)


def fixed_pool(sim, **properties):
    sim.kubectl.apply(pool())
    theirs = sim.cloud.add_pool(
        sim.cluster, "user", vmSize="Standard_D8s_v5", count=3, **properties
    )
    sim.run(30, with_app=False)
    sim.kubectl.apply(app("web", 3, "500m"))
    sim.run(30, with_app=False)
    return theirs


def test_a_fixed_pool_is_consolidated_only_once_it_is_handed_over_and_is_never_deleted(sim):
    theirs = fixed_pool(sim)
    configure(sim)
    sim.run(600)
    assert (len(theirs.vms), writes(sim)) == (3, [])
    configure(sim, handed_over=(HandedOver("user"),))
    assert min(settle(sim, lambda: len(ready(sim, "web")), quiet=700)) == 2
    assert (sizes(sim), theirs.vms, "user" in sim.cluster.pools) == (["D2as_v5"], [], True)


def test_a_pool_that_the_autoscaler_manages_is_not_taken_over(sim):
    theirs = fixed_pool(sim, enableAutoScaling=True)
    configure(sim, handed_over=(HandedOver("user"), HandedOver("system")))
    sim.run(600)
    assert (len(theirs.vms), writes(sim)) == (3, [])
    assert {text.rpartition(": ")[2] for text in said(sim, "not-handed")} == {
        "the cluster autoscaler manages it",
        "it is not a User pool",
    }


def test_a_pool_that_is_taken_back_is_left_alone_from_then_on(sim):
    theirs = fixed_pool(sim)
    configure(sim, handed_over=(HandedOver("user"),))
    sim.run_until(lambda: sim.agenda().drains, 600)
    configure(sim)
    settle(sim)
    assert len(theirs.vms) == 3
    assert_nothing_left(sim)
