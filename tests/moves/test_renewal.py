"""Drift, expiry, and NodePools that are gone."""

import json

import pytest

from nodesmith.control.agenda import amend_agenda
from nodesmith.control.signals import lift_halts
from nodesmith.model.maintenance import Maintenance, Window
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.pod_runner import FAILS_ON
from tests.support.draining import (
    PROTECTED,
    alerts,
    amend_policy,
    app,
    assert_nothing_left,
    configure,
    draining,
    journal,
    kept,
    kept_codes,
    names,
    pool,
    ready,
    settle,
    sizes,
    stages,
)
from tests.support.events import event
from tests.support.objects import node_class, only_size
from tests.support.worlds import events, own_pools, run_pods, said, wait

NEW_IMAGE = "AKSUbuntu-2404gen2containerd-202601.07.0"
IMAGE_LABEL = "kubernetes.azure.com/node-image-version"
SIZE = only_size("D4s_v5")


def steady(**fields):
    return pool(SIZE, policy="WhenEmpty", **fields)


def running(sim, nodes=3, annotations=None, first=None, **settings):
    """One pod on each node."""
    configure(sim, **settings)
    sim.kubectl.apply(first or steady(), app("web", nodes, "3", annotations))
    run_pods(sim, nodes)
    sim.run(65)
    return set(names(sim))


def upgrade(sim, version="1.34.4"):
    sim.cluster.version = version
    sim.host.deliver(event("Microsoft.Resources.ResourceWriteSuccess", "/", str(sim.cluster.id)))


def release_image(sim):
    sim.cluster.latest_image = NEW_IMAGE
    sim.clock.sleep(3600)


CHANGES = {
    "labels changed": lambda sim: sim.kubectl.apply(steady(labels={"tier": "gold"})),
    "now requires": lambda sim: sim.kubectl.apply(pool(only_size("D4as_v5"), policy="WhenEmpty")),
    "osDiskSizeGB changed": lambda sim: sim.kubectl.apply(node_class(osDiskSizeGB=256)),
    "control plane 1.34.4": upgrade,
    "node image": release_image,
}


@pytest.mark.parametrize("why", CHANGES)
def test_drift_moves_a_canary_and_then_the_other_nodes_to_a_new_pool(sim, why):
    old = running(sim)
    (old_pool,) = own_pools(sim)
    CHANGES[why](sim)
    seen = settle(sim, lambda: (len(stages(sim)), len(ready(sim, "web"))))
    at_once = [count for count, _ in seen if count]
    assert (at_once[0], max(at_once), min(up for _, up in seen)) == (1, 2, 2)
    assert why in journal(sim, "drain-started")[0]
    assert (len(names(sim)), old & set(names(sim)), old_pool.vms) == (3, set(), [])
    assert sim.cloud.vms_bought == 6
    assert_nothing_left(sim)


def test_a_pinned_image_causes_no_drift_until_the_pin_moves(sim):
    old = running(sim, 1, node_image="pinned")
    release_image(sim)
    settle(sim)
    assert set(names(sim)) == old
    amend_policy(sim, image_snapshot_id="/snapshots/february")
    settle(sim)
    assert set(names(sim)) != old
    assert own_pools(sim)[-1].properties["creationData"] == {
        "sourceResourceId": "/snapshots/february"
    }


def test_pods_that_fail_on_a_new_image_halt_the_drift_at_the_canary(sim):
    old = running(sim, annotations={FAILS_ON: f"{IMAGE_LABEL}={NEW_IMAGE}"}, drain_deadline="2m")
    release_image(sim)
    settle(sim, quiet=600)
    assert (len(events(sim, "Evicted")), old <= set(names(sim))) == (1, True)
    assert "is not Ready" in alerts(sim)[0] and "halted" in said(sim, "halted")[0]
    amend_agenda(sim.store, sim.cluster.id, lambda agenda: lift_halts(agenda, sim.clock.now()))
    wait(sim, lambda: len(journal(sim, "drain-started")) == 2)


def test_a_pod_that_stops_working_soon_after_its_move_halts_it_too(sim):
    old = running(sim, canary="5m")
    release_image(sim)
    wait(sim, lambda: stages(sim) == ["proving"])
    sim.run(200)
    (moved,) = (pod for pod in sim.user_pods() if pod["spec"]["nodeName"] not in old)
    failing = {"conditions": [{"type": "Ready", "status": "False"}]}
    sim.kubectl.set_status("Pod", moved["metadata"]["name"], failing)
    settle(sim)
    assert "has stopped being Ready" in alerts(sim)[0] and old <= set(names(sim))


def test_a_replacement_that_is_born_drifted_stops_it_before_any_pod_moves(sim):
    old = running(sim)
    sim.cluster.image_in_stock = sim.cluster.latest_image
    release_image(sim)
    settle(sim, quiet=900)
    assert "born drifted" in alerts(sim)[0]
    assert (set(names(sim)), events(sim, "Evicted"), sim.cloud.vms_bought) == (old, [], 4)


def test_nodes_that_are_newer_than_the_control_plane_have_not_drifted(sim):
    old = running(sim, 1)
    own_pools(sim)[0].properties["orchestratorVersion"] = "1.34.9"
    upgrade(sim, "1.34.3")
    settle(sim)
    assert set(names(sim)) == old


@pytest.mark.parametrize("change", ["hash", "new field", "no record"])
def test_another_version_of_nodesmith_alone_causes_no_drift(sim, change):
    old = running(sim, 1)
    name = f"clusters/{sim.cluster.id.key}/state.json"
    stored = json.loads(sim.store.read(name).data)
    (record,) = stored["data"]["pools"].values()
    record["shape"]["template"] = "of-another-version"
    if change != "hash":
        record["origin"] = {"a_field_since_dropped": 1} if change == "new field" else {}
    sim.store.write(name, json.dumps(stored).encode(), sim.store.read(name).etag)
    settle(sim, quiet=200)
    assert set(names(sim)) == old


def test_a_replacement_that_costs_much_more_is_shown_and_needs_the_cap_raised(sim):
    old = running(sim, 1)
    sim.kubectl.apply(pool(only_size("D16s_v5"), policy="WhenEmpty"))
    settle(sim)
    (verdict,) = kept(sim).values()
    assert (set(names(sim)), verdict["code"]) == (old, "extra-cost")
    assert "$0.576/h more (300%)" in verdict["reason"]
    amend_policy(sim, max_extra_cost_percent=300)
    settle(sim)
    assert sizes(sim) == ["D16s_v5"]


def test_nodes_of_one_age_expire_at_different_times_each_replaced_first(sim):
    old = running(sim, 4, first=steady(template={"expireAfter": "10h"}))
    sim.clock.sleep(8.9 * 3600)
    up = []
    for _ in range(9):
        sim.clock.sleep(420)
        up += settle(sim, lambda: len(set(names(sim)) - set(draining(sim))), quiet=20)
    starts = {e.at for e in sim.agenda().journal if e.code == "drain-started"}
    assert (old & set(names(sim)), len(starts) > 1, sim.cloud.vms_bought) == (set(), True, 8)
    assert min(up) == 4


@pytest.mark.parametrize("regardless", [False, True])
def test_expiry_keeps_to_windows_and_budgets_unless_told_otherwise(sim, regardless):
    window = Maintenance(windows=(Window("13:00", "15:00"),))
    expiring = steady(template={"expireAfter": "3h"}, budget="1")
    old = running(sim, first=expiring, maintenance=window, expiry_ignores_windows=regardless)
    sim.clock.sleep(3 * 3600)
    settle(sim)
    assert len(old & set(names(sim))) == (0 if regardless else 3)
    sim.clock.sleep(3600)
    assert max(settle(sim, lambda: len(draining(sim)))) <= 1
    assert not old & set(names(sim))


@pytest.mark.parametrize("blocker", ["annotation", "pdb"])
def test_only_a_termination_grace_period_gets_drift_past_protection_and_only_at_its_end(
    sim, blocker
):
    old = running(sim, 1, PROTECTED if blocker == "annotation" else None)
    sim.kubectl.patch("Deployment", "web", {"spec": {"strategy": {"type": "Recreate"}}})
    sim.kubectl.apply(*[fixtures.pod_budget("web", maxUnavailable=0)] * (blocker == "pdb"))
    sim.kubectl.apply(steady(labels={"tier": "gold"}))
    settle(sim)
    assert kept_codes(sim) == ["pdb" if blocker == "pdb" else "do-not-disrupt"]
    sim.kubectl.apply(steady(labels={"tier": "gold"}, template={"terminationGracePeriod": "20m"}))
    wait(sim, lambda: stages(sim) == ["evicting"])
    sim.run(1100)
    assert events(sim, "Evicted") == []
    settle(sim)
    assert (old & set(names(sim)), len(ready(sim, "web"))) == (set(), 1)


def test_a_deleted_node_pool_keeps_its_nodes_until_it_is_retired_and_then_they_go_one_by_one(sim):
    old = running(sim)
    other = steady()
    other["metadata"]["name"] = "next"
    sim.kubectl.delete("NodePool", "default")
    sim.kubectl.apply(other)
    settle(sim)
    assert (set(names(sim)), kept_codes(sim)) == (old, ["nodepool-missing"] * 3)
    amend_policy(sim, retired_node_pools=("default",))
    assert max(settle(sim, lambda: len(draining(sim)))) == 1
    assert (old & set(names(sim)), len(ready(sim, "web"))) == (set(), 3)
