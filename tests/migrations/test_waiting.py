"""What a wave waits for without limit, and what halts it."""

import pytest

from nodesmith.sandbox import fixtures
from tests.support.draining import app, names, pods_of
from tests.support.local_data import EMPTY_DIR, HOST_PATH, SAFE_VOLUMES, local_volume, mounting
from tests.support.migrating import Migration, counts, hosts, prepare, run_workloads
from tests.support.worlds import taints_on

TO_NEW = {"to": "pool", "pools": ["old"], "target": "new"}


def moved_to_nap(world):
    prepare(world, drain_deadline="3m")
    migration = Migration(world, to="nap")
    migration.settle("awaiting-approval")
    return migration


def test_a_node_that_stays_down_and_uses_up_the_budget_halts_a_rollback(shop):
    migration = moved_to_nap(shop)
    (node_pool,) = shop.kubectl.all("NodePool")
    node_pool["spec"]["disruption"]["budgets"] = [{"nodes": "0"}]  # So that NAP keeps it.
    shop.kubectl.patch("NodePool", "old", {"spec": node_pool["spec"]})
    shop.cloud.quirks.nodes_outlive_vms = True
    shop.nap.launch(node_pool, "Standard_D2s_v5")
    shop.run(300)
    down = shop.cluster.nap_claims.popitem()[1].vms[0].name
    shop.kubectl.patch("NodePool", "old", {"spec": {"disruption": {"budgets": [{"nodes": "1"}]}}})
    migration.order("rollback", scope="wave")
    shop.run(1200)
    assert f"{down} is not Ready" in migration.status["failure"]
    assert not any("nodesmith.io/migrating" in taints_on(shop, name) for name in names(shop))
    shop.kubectl.delete("Node", down)
    migration.order("resume")
    migration.settle("paused")
    assert "old" in hosts(shop)


def test_a_budget_of_zero_is_waited_for(shop):
    migration = moved_to_nap(shop)
    shop.kubectl.patch("NodePool", "old", {"spec": {"disruption": {"budgets": [{"nodes": "0"}]}}})
    migration.order("rollback", scope="wave")
    shop.run(1200)
    assert migration.status["state"] == "rolling-back"
    assert "budgets of NodePool old" in migration.status["waitsFor"]


def job_status(world, name):
    return world.kubectl.get("Job", name).get("status", {})


def test_a_running_job_is_waited_for_far_beyond_the_drain_deadline(shop):
    prepare(shop, drain_deadline="3m")
    shop.kubectl.apply(fixtures.job("train", 3600, "100m"))
    shop.run(60)
    migration = Migration(shop, **TO_NEW)
    assert any("will wait for" in each and "train" in each for each in migration.status["warnings"])
    shop.run(3000)
    status = migration.status
    assert (status["state"], counts(shop)["old"]) == ("running", 1)
    assert "Job" in status["waitsFor"] and "train" in status["waitsFor"]
    migration.finish()
    assert (job_status(shop, "train")["succeeded"], job_status(shop, "train").get("failed", 0)) == (
        1,
        0,
    )


def test_jobs_that_keep_starting_on_a_waves_node_only_put_the_wave_off(shop):
    migration, jobs = Migration(shop, to="nap"), [f"run-{number}" for number in range(4)]
    for name in jobs:
        (node,) = migration.run_until(lambda s: s["pools"][0]["draining"])["pools"][0]["draining"]
        pinned = {"nodeSelector": {"kubernetes.io/hostname": node}}
        shop.kubectl.apply(
            fixtures.job(name, 900, "100m", tolerations=[{"operator": "Exists"}], **pinned)
        )
        migration.run_until(lambda status, node=node: node not in status["pools"][0]["draining"])
    migration.finish()
    assert [job_status(shop, name).get("succeeded") for name in jobs] == [1] * 4


@pytest.mark.parametrize(("source", "named"), [(EMPTY_DIR, "emptyDir"), (HOST_PATH, "hostPath")])
def test_data_that_turns_up_after_the_start_halts_it_and_names_the_waiver(shop, source, named):
    prepare(shop, drain_deadline="3m")
    migration = Migration(shop, **TO_NEW)
    migration.run_until(lambda status: status["steps"][0]["status"] == "running")
    run_workloads(shop, mounting(app("redis", cpu="100m"), source))
    failure = migration.settle("halted")["failure"]
    assert named in failure and SAFE_VOLUMES in failure
    assert (hosts(shop, "redis"), counts(shop)["old"]) == (["old"], 1)
    (pod,) = pods_of(shop, "redis")
    waiver = {"metadata": {"annotations": {SAFE_VOLUMES: "data"}}}
    shop.kubectl.patch("Pod", pod["metadata"]["name"], waiver)
    migration.order("resume")
    migration.finish()
    assert hosts(shop, "redis") == ["new"]


def test_so_does_a_local_volume_with_no_pod(shop):
    prepare(shop, drain_deadline="3m")
    migration = Migration(shop, **TO_NEW)
    migration.run_until(lambda status: status["steps"][0]["status"] == "running")
    shop.kubectl.apply(*local_volume(node := names(shop)[0]))
    assert "PersistentVolumeClaim default/log" in migration.settle("halted")["failure"]
    assert (node in names(shop), counts(shop)["old"]) == (True, 1)
