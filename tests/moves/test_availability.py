"""Workloads stay up while their pods move."""

import pytest

from nodesmith.sandbox import fixtures
from nodesmith.sandbox.pod_runner import FAILS_ON, STARTS_IN, STOPS_IN
from tests.support.draining import (
    alerts,
    app,
    assert_nothing_left,
    draining,
    journal,
    kept,
    kept_codes,
    names,
    pods_of,
    pool,
    ready,
    review,
    settle,
    sizes,
    stages,
    wasteful,
)
from tests.support.objects import attachment
from tests.support.worlds import events, intercepted, own_vms, wait, writes

SLOW = {STARTS_IN: "40"}
NOT_BALANCED = "node.kubernetes.io/exclude-from-external-load-balancers"


def test_the_only_replica_serves_until_its_successor_does_and_its_deployment_is_not_touched(sim):
    wasteful(sim, 1, app("api", annotations=SLOW), fixtures.service("api"))
    deployment = sim.kubectl.get("Deployment", "api")

    def serving():
        endpoints = sim.kubectl.get("EndpointSlice", "api")["endpoints"]
        return sum(each["conditions"]["ready"] for each in endpoints)

    assert min(settle(sim, serving)) == 1
    assert (sizes(sim), len(pods_of(sim, "api"))) == (["D2als_v6"], 1)
    assert sim.kubectl.get("Deployment", "api") == deployment
    assert "Underutilized" in events(sim, "Evicted")[0]
    assert_nothing_left(sim)


def test_a_ready_successor_is_not_enough_until_the_service_has_it(sim):
    wasteful(sim, 1, app("api"), fixtures.service("api"))
    (old,) = (pod["metadata"]["name"] for pod in pods_of(sim, "api"))
    controllers = sim.clusters[sim.cluster.id]._controllers
    controllers._report_availability, report = lambda: None, controllers._report_availability
    wait(sim, lambda: len(ready(sim, "api")) == 2)
    sim.run(120)
    assert old in [pod["metadata"]["name"] for pod in ready(sim, "api")]
    assert "has no ready endpoint but" in next(iter(sim.agenda().drains.values())).waits_for
    report()
    wait(sim, lambda: len(pods_of(sim, "api")) == 1)


def test_of_replicas_that_share_a_node_one_always_works(sim):
    wasteful(sim, 1, app("web", 3, "500m", SLOW))
    assert min(settle(sim, lambda: len(ready(sim, "web")))) == 2
    assert sizes(sim) == ["D2as_v5"]


@pytest.mark.parametrize("with_pdb", [True, False])
def test_two_nodes_that_must_go_do_not_take_both_replicas_at_once(sim, with_pdb):
    budgets = [fixtures.pod_budget("ingress", maxUnavailable=1)] * with_pdb
    expiring = pool(template={"expireAfter": "2m"})
    old = wasteful(sim, 2, app("ingress", 2, annotations=SLOW), *budgets, then=expiring)
    wait(sim, lambda: sim.agenda().drains)
    assert len(sim.agenda().drains) == (1 if with_pdb else 2)
    seen = []
    wait(sim, lambda: seen.append(len(ready(sim, "ingress"))) or not set(old) & set(names(sim)))
    assert min(seen) == 1


def test_a_pdb_is_kept_across_all_the_nodes_of_a_move(sim):
    budget = fixtures.pod_budget("web", minAvailable=11)
    wasteful(sim, 3, app("web", 12, "500m", SLOW), budget)
    assert min(settle(sim, lambda: len(ready(sim, "web")))) == 11
    assert len(names(sim)) == 1


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"strategy": {"type": "Recreate"}}, "Recreate"),
        ({"strategy": {"rollingUpdate": {"maxSurge": 0}}}, "maxSurge: 0"),
        ({"kind": "StatefulSet"}, "StatefulSet"),
    ],
)
def test_where_a_second_copy_is_unsafe_the_plan_says_so_and_there_never_is_one(sim, fields, why):
    wasteful(sim, 1, app("db", annotations=SLOW, **fields))
    wait(sim, lambda: sim.agenda().drains)
    (restart,) = review(sim).plan["moves"][0]["restarts"]
    assert why in restart["reason"]
    assert max(settle(sim, lambda: len(ready(sim, "db")))) == 1
    assert sizes(sim) == ["D2als_v6"]


def test_a_setting_keeps_the_node_of_a_pod_that_would_restart(sim):
    before = wasteful(sim, 1, app("db", kind="StatefulSet"), only_replica="keep")
    settle(sim)
    assert (names(sim), kept_codes(sim)) == (before, ["only-replica"])


def test_a_successor_that_never_works_leaves_the_old_pod_in_its_replica_set(sim):
    fails = {FAILS_ON: "node.kubernetes.io/instance-type=Standard_D2als_v6"}
    before = wasteful(sim, 1, app("api", annotations=fails), drain_deadline="3m")
    (old,) = pods_of(sim, "api")
    assert min(settle(sim, lambda: len(ready(sim, "api")), quiet=200)) == 1
    (now,) = pods_of(sim, "api")
    assert [now["metadata"][key] for key in ("uid", "labels", "ownerReferences")] == [
        old["metadata"][key] for key in ("uid", "labels", "ownerReferences")
    ]
    assert "is not Ready" in alerts(sim)[0] and names(sim) == before
    assert_nothing_left(sim)


def test_a_node_is_deleted_only_after_its_pods_have_stopped_and_its_agents_are_left_running(sim):
    (node,) = wasteful(sim, 1, app("web", 2, "500m", {STOPS_IN: "90"}))

    def on_it():
        pods = sim.kubectl.all("Pod", f"spec.nodeName={node}")
        return sorted(
            p["metadata"]["namespace"] for p in pods if "deletionTimestamp" not in p["metadata"]
        ), len(pods)

    seen = []
    with intercepted(sim, "aks", "delete_machines", before=lambda: seen.append(on_it())):
        settle(sim)
    assert seen == [(["kube-system", "kube-system"], 2)]


@pytest.mark.parametrize("detaches", [True, False])
def test_a_deletion_waits_for_disks_to_detach_but_not_for_ever(sim, detaches):
    (node,) = wasteful(sim, 1, app("web", 2, "500m"))
    sim.kubectl.apply(attachment(node))
    wait(sim, lambda: stages(sim) == ["removing"])
    sim.run(200)
    assert writes(sim, "POST") == []
    if detaches:
        sim.kubectl.delete("VolumeAttachment", "a")
    sim.run(30 if detaches else 150)
    assert len(writes(sim, "POST")) == 1


def test_a_node_leaves_the_load_balancer_after_its_pods_and_well_before_its_machine_goes(sim):
    balanced = fixtures.service("web", type="LoadBalancer")
    (node,) = wasteful(sim, 1, app("web", 2, "500m"), balanced, load_balancer_delay="2m")
    wait(sim, lambda: NOT_BALANCED in sim.kubectl.get("Node", node)["metadata"]["labels"])
    assert node not in [pod["spec"]["nodeName"] for pod in sim.user_pods()]
    sim.run(110)
    assert writes(sim, "POST") == []
    wait(sim, lambda: node not in own_vms(sim))


def test_two_pdbs_over_one_pod_are_named_and_other_nodes_go_on(sim):
    both = [fixtures.pod_budget("big", name, maxUnavailable=1) for name in ("first", "second")]
    wasteful(sim, 2, app("big", cpu="6"), app("web", cpu="6"), *both)
    tainted = {name for each in settle(sim, lambda: draining(sim)) for name in each}
    ((name, verdict),) = kept(sim).items()
    assert "default/first and default/second" in verdict["reason"]
    assert (names(sim), len(tainted), name in tainted) == ([name], 1, False)


def test_a_pdb_that_allows_nothing_starts_no_drain(sim):
    wasteful(sim, 2, app("web", 2), fixtures.pod_budget("web", maxUnavailable=0))
    settle(sim)
    assert (kept_codes(sim), journal(sim, "drain-started")) == (["pdb", "pdb"], [])


def stuck_on_a_pdb(sim, **settings):
    before = wasteful(sim, 1, app("web", 2, "500m"), **settings)
    with intercepted(
        sim,
        "kubernetes",
        "evict",
        before=lambda: sim.kubectl.apply(fixtures.pod_budget("web", maxUnavailable=0)),
    ):
        wait(sim, lambda: stages(sim) == ["evicting"])
    return before


def test_a_drain_that_a_pdb_stops_undoes_itself_at_its_deadline_and_reports(sim):
    before = stuck_on_a_pdb(sim, drain_deadline="5m")
    sim.run(280)
    assert draining(sim) == before
    settle(sim, quiet=150)
    assert "deadline of 5m has passed while a PodDisruptionBudget" in alerts(sim)[0]
    assert (names(sim), len(ready(sim, "web"))) == (before, 2)
    assert_nothing_left(sim)


def test_pending_pods_get_nodes_while_a_drain_is_stuck(sim):
    stuck_on_a_pdb(sim)
    sim.kubectl.apply(app("burst", 80, "500m"))
    sim.run(180)
    assert (len(ready(sim, "burst")), stages(sim)) == (80, ["evicting"])
