import copy
from datetime import timedelta

import pytest
import yaml

from nodesmith.sandbox import fixtures, scenes
from nodesmith.sandbox.nap_add_on import helm_ownership
from tests.support.migrating import (
    Migration,
    assert_tidy,
    availability,
    blank,
    counts,
    hosts,
    run_workloads,
    web,
)
from tests.support.playbooks import CAS_BLOCK, CRD, karpenters_nodes, mode, one_pool, settings

TO_NEW = {"to": "pool", "pools": ["old"], "target": "new"}


def roll_back(migration):
    migration.order("rollback")
    migration.settle("rolled-back", availability(migration.world))
    assert_tidy(migration.world)


@pytest.mark.parametrize("goal", [{"to": "nap"}, TO_NEW], ids=["nap", "pool"])
@pytest.mark.parametrize("drained", [0, 1, 3])
def test_all_is_as_it_was_wherever_it_turns_back(shop, goal, drained):
    before, migration = copy.deepcopy(settings(shop, "old")), Migration(shop, **goal)
    migration.run_until(
        lambda s: s["steps"][1]["status"] != "pending" and s["pools"][0]["drained"] == drained
    )
    roll_back(migration)
    assert (settings(shop, "old"), counts(shop), hosts(shop)) == (before, {"old": 3}, ["old"] * 6)
    assert (shop.cluster.nap, shop.kubectl.all("NodePool")) == (False, [])


def test_the_last_wave_is_rolled_back_and_the_migration_then_goes_on(shop):
    migration = Migration(shop, to="nap")
    migration.settle("awaiting-approval")
    migration.order("rollback", scope="wave")
    status = migration.settle("paused", availability(shop))
    assert (counts(shop), hosts(shop)) == ({"old": 2}, ["nap"] * 2 + ["old"] * 4)
    assert (status["pools"][0]["drained"], status["pools"][0]["nodes"]) == (1, 3)
    assert migration.order("rollback", 409, scope="wave")["code"] == "irreversible"
    migration.order("resume")
    assert migration.finish(availability(shop)) == [["delete-old"]]


def test_a_rollback_that_halts_before_it_has_turned_does_not_resume_forwards(shop):
    migration = Migration(shop, **TO_NEW)
    migration.run_until(lambda status: status["steps"][1]["status"] == "running")
    migration.order("rollback")
    shop.cloud.throttle.subscription_blocked_until = shop.clock.now() + timedelta(minutes=16)
    migration.settle("halted")
    shop.run(120)
    migration.order("resume")
    migration.settle("rolled-back")
    assert counts(shop) == {"old": 3}


def test_the_overlay_alone_is_a_goal_and_has_no_way_back(shop):
    del shop.cluster.network["networkPluginMode"], shop.cluster.network["podCidr"]
    migration = Migration(shop, to="overlay", podCidr="192.168.0.0/16")
    assert migration.finish(availability(shop)) == [["move-to-overlay"]]
    assert (shop.cluster.network["podCidr"], shop.cluster.nap) == ("192.168.0.0/16", False)
    assert migration.order("rollback", 409)["code"] == "irreversible"


def test_pods_come_back_from_a_pool_that_was_there_before(shop):
    scenes.add_pool(shop, "new", "D16s_v5", 1)
    shop.run(30)
    migration = Migration(shop, keepPools=True, **TO_NEW)
    migration.finish()
    roll_back(migration)
    assert (counts(shop), hosts(shop)) == ({"old": 3, "new": 1}, ["old"] * 6)


def test_it_is_refused_after_an_irreversible_step_or_a_later_change(shop):
    kept = Migration(shop, "kept", keepPools=True, **TO_NEW)
    kept.finish()
    deleted = Migration(shop, "deleted", **TO_NEW)
    deleted.finish()
    assert "since delete-old" in deleted.order("rollback", 409)["detail"]
    assert "agent pool old changed" in kept.order("rollback", 409)["detail"]
    assert shop.agenda().tenure is None


def test_it_stops_at_the_last_irreversible_step(shop):
    migration = Migration(shop, to="nap", cilium=True)
    migration.settle("awaiting-approval")
    migration.approve()
    migration.settle("awaiting-approval")
    roll_back(migration)
    assert (shop.cluster.network["networkDataplane"], hosts(shop)) == ("cilium", ["old"] * 6)


def test_side_by_side_is_undone_with_its_taints(sim):
    sim.cloud.features.add("AllowClusterAutoscalerAndNAP")
    one_pool(blank(sim), nodeTaints=["a=b:PreferNoSchedule"])
    run_workloads(sim, *web(tolerations=[CAS_BLOCK]))
    migration = Migration(sim, to="nap", sideBySide=True)
    migration.settle("awaiting-approval")
    settings(sim, "old")["nodeTaints"].append("added=since:PreferNoSchedule")
    roll_back(migration)
    assert settings(sim, "old")["nodeTaints"] == [
        "a=b:PreferNoSchedule",
        "added=since:PreferNoSchedule",
    ]


def test_nap_comes_back_on_with_its_limits_and_its_static_pools(sim):
    karpenters_nodes(blank(sim), 1)
    static = yaml.safe_load(fixtures.NODE_POOL) | {"metadata": {"name": "static"}}
    static["spec"]["replicas"] = 1
    sim.kubectl.apply(static)
    sim.kubectl.patch("NodePool", "default", {"spec": {"limits": {"cpu": "64"}}})
    run_workloads(sim, *web(3))
    sim.cluster.nap = True
    sim.run(150)
    before = [body["spec"] for body in sim.kubectl.all("NodePool")]
    migration = Migration(sim, to="fixed")
    migration.finish(availability(sim))
    assert len(sim.kubectl.all("NodePool")) == 1
    roll_back(migration)
    after = [body["spec"] for body in sim.kubectl.all("NodePool")]
    assert [{key: value for key, value in spec.items() if value} for spec in after] == before
    assert (sim.cluster.nap, counts(sim), hosts(sim)) == (True, {}, ["nap"] * 3)


def test_helm_gets_its_crds_back(shop):
    shop.kubectl.patch(CRD, "nodepools.karpenter.sh", ownership := helm_ownership("own"))
    migration = Migration(shop, to="nap")
    migration.run_until(lambda status: status["step"] == "drain-old")
    roll_back(migration)
    metadata = shop.kubectl.get(CRD, "nodepools.karpenter.sh")["metadata"]
    assert metadata["annotations"] == ownership["metadata"]["annotations"]


def test_provision_mode_gives_the_pools_back_to_the_autoscaler(shop):
    migration = Migration(shop, to="provision")
    migration.finish()
    roll_back(migration)
    assert (mode(shop), settings(shop, "old")["maxCount"], hosts(shop)) == (
        "observe",
        10,
        ["old"] * 6,
    )
