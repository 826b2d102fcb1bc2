"""A running cluster loses no Job's work and no node's data to a voluntary move."""

import pytest

from nodesmith.sandbox import fixtures
from nodesmith.sandbox.pod_runner import FAILS_ON, STAY_PENDING
from tests.moves.test_renewal import IMAGE_LABEL, NEW_IMAGE, release_image, steady, upgrade
from tests.rightsizing import test_applying as applying
from tests.support.draining import (
    alerts,
    app,
    assert_nothing_left,
    configure,
    journal,
    kept_codes,
    names,
    node_of,
    ready,
    settle,
    stages,
    wasteful,
)
from tests.support.local_data import EMPTY_DIR, HOST_PATH, SAFE, local_volume, mounting
from tests.support.worlds import empty_node, events, run_pods, said, skim, taints_on, wait

WAITING = "nodesmith.io/waiting"
BAD_IMAGE = {FAILS_ON: f"{IMAGE_LABEL}={NEW_IMAGE}"}


def alone(sim, workload, node_pool=None, **settings):
    configure(sim, **settings)
    sim.kubectl.apply(node_pool or steady(), workload)
    run_pods(sim, 1)
    sim.run(65)
    (node,) = names(sim)
    return node


def has_succeeded(sim):
    return bool(sim.user_pods("Succeeded"))


def test_a_drifted_node_takes_no_new_pods_and_is_replaced_after_its_job(sim):
    old = alone(sim, fixtures.job("etl", 3000, "1"))
    sim.kubectl.apply(app("web"))
    run_pods(sim, 2)
    upgrade(sim)
    wait(sim, lambda: WAITING in taints_on(sim, old))
    sim.kubectl.apply(app("late", cpu="100m"))
    run_pods(sim, 3)
    assert node_of(sim, "late") != old and "running-job" in kept_codes(sim)
    wait(sim, lambda: has_succeeded(sim))
    assert events(sim, "Evicted") == []
    settle(sim)
    assert old not in names(sim) and len(ready(sim, "web")) == 1
    assert_nothing_left(sim)


def test_a_job_that_ignores_disruption_is_moved(sim):
    old = alone(sim, fixtures.ignoring_disruption(fixtures.job("etl", 30_000, "1")))
    upgrade(sim)
    settle(sim)
    assert (old in names(sim), len(events(sim, "Evicted")), alerts(sim)) == (False, 1, [])


@pytest.mark.parametrize("what", ["job", "empty-dir", "local-volume"])
def test_a_termination_grace_period_bounds_the_wait(sim, what):
    workloads = {
        "job": fixtures.job("etl", 30_000, "1"),
        "empty-dir": mounting(app("db"), EMPTY_DIR),
    }
    bounded = steady(template={"terminationGracePeriod": "20m"})
    old = alone(sim, workloads.get(what, app("web")), bounded)
    sim.kubectl.apply(*local_volume(old) * (what == "local-volume"))
    upgrade(sim)
    wait(sim, lambda: stages(sim) == ["evicting"])
    skim(sim, 18 * 60)
    assert stages(sim) == ["evicting"]
    assert len(events(sim, "Evicted")) == (what == "local-volume")
    settle(sim)
    assert old not in names(sim)


def test_a_node_with_data_stays_unpatched_and_pages_after_a_week(sim, caplog):
    old = alone(sim, mounting(app("db"), HOST_PATH))
    upgrade(sim)
    sim.run(200)
    sim.clock.sleep(6 * 86400)
    sim.run(200)
    assert (kept_codes(sim), alerts(sim), taints_on(sim, old)) == (["host-path"], [], [])
    sim.clock.sleep(86400)
    sim.run(200)
    (alert,) = alerts(sim)
    assert old in alert and "safe-to-evict" in alert
    assert f"[node-unpatched] {sim.cluster.id.name}: {alert}" in caplog.messages


def test_an_empty_node_stays_while_it_holds_a_local_volume(sim):
    node = empty_node(sim)
    sim.kubectl.apply(*local_volume(node))
    sim.run(300)
    assert [each.code for each in sim.reports[-1].kept] == ["local-volume"]
    assert said(sim, "removing") == []
    sim.kubectl.patch("PersistentVolumeClaim", "log", {"metadata": {"annotations": {SAFE: "true"}}})
    wait(sim, lambda: not names(sim))


def test_repair_leaves_a_broken_node_that_holds_a_local_volume(sim):
    old = alone(sim, app("web"))
    sim.kubectl.apply(*local_volume(old))
    (vm,) = (vm for pool in sim.cluster.pools.values() for vm in pool.vms if vm.name == old)
    vm.broken = True
    skim(sim, 1800)
    assert old in names(sim) and journal(sim, "drain-started") == []


def test_a_pod_that_becomes_the_only_replica_in_a_drain_keeps_its_empty_dir(sim):
    slow = {"sandbox.nodesmith.io/starts-in": "60"}
    wasteful(sim, 1, mounting(app("db", 2, annotations=slow), EMPTY_DIR))
    wait(sim, lambda: events(sim, "Evicted"))
    (survivor,) = ready(sim, "db")
    sim.kubectl.scale("db", 1)
    settle(sim)
    assert [pod["metadata"]["uid"] for pod in ready(sim, "db")] == [survivor["metadata"]["uid"]]
    assert "emptyDir" in journal(sim, "drain-called-off")[0]


@pytest.mark.parametrize("how", [{"kind": "StatefulSet"}, {"strategy": {"type": "Recreate"}}, {}])
def test_a_single_replica_that_fails_on_a_new_image_runs_on_its_old_node_again(sim, caplog, how):
    old = alone(sim, app("ledger", annotations=BAD_IMAGE, **how), drain_deadline="1m")
    release_image(sim)
    settle(sim, quiet=300)
    assert [pod["spec"]["nodeName"] for pod in ready(sim, "ledger")] == [old]
    assert (len(sim.user_pods()), names(sim)) == (1, [old])
    assert said(sim, "halted") and any(m.startswith("[image-failed]") for m in caplog.messages)
    assert_nothing_left(sim)


def test_a_workload_that_never_starts_halts_no_other_workloads_renewal(sim):
    configure(sim, drain_deadline="1m")
    sim.kubectl.apply(steady(budget="1"), app("bad", cpu="3"))
    run_pods(sim, 1)
    sim.kubectl.apply(app("web", cpu="3"))
    run_pods(sim, 2)
    old = {name: node_of(sim, name) for name in ("bad", "web")}
    sim.kubectl.apply(app("bad", cpu="3", annotations={STAY_PENDING: "true"}))
    upgrade(sim)
    settle(sim, quiet=300)
    assert old["bad"] in journal(sim, "drain-called-off")[0]
    assert [name in names(sim) for name in old.values()] == [True, False]


def test_rightsizing_does_not_roll_out_an_only_replica_with_an_empty_dir(sim):
    applying.begin(sim, mounting(applying.workload(replicas=1), EMPTY_DIR))
    applying.sample(sim, 4)
    assert "emptyDir data would be lost" in applying.status(sim)
    assert journal(sim, "resized") == []
