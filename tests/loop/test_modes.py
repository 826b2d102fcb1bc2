"""What the policy and other provisioners allow."""

import pytest

from nodesmith.control.ports import Blob
from nodesmith.control.report import last_decision
from tests.support.events import rolled
from tests.support.objects import pod
from tests.support.worlds import (
    Crash,
    crash,
    events,
    intercepted,
    make_pending,
    run_pods,
    said,
    wait,
    writes,
)


def versions(world):
    kinds = ("Pod", "Node", "NodePool", "AKSNodeClass", "NodeClaim", "Deployment")
    bodies = (body["metadata"] for kind in kinds for body in world.kubectl.all(kind))
    return {metadata["uid"]: metadata["resourceVersion"] for metadata in bodies}


def test_observe_changes_nothing_and_says_what_it_would_do(world):
    world.register("observe")
    idle = world.cloud.add_pool(world.cluster, "idle", vmSize="Standard_D2s_v5")
    wait(world, lambda: len(world.kubectl.all("Pod", "status.phase=Running")) == 4, with_app=False)
    make_pending(world)
    world.run(3, with_app=False)
    before, etag = versions(world), idle.etag

    world.host.deliver(rolled(world))
    for _ in range(3):
        report = world.tick()
    assert (versions(world), idle.etag, writes(world)) == (before, etag, [])
    assert events(world, "Nominated") == events(world, "FailedScheduling") == []
    assert [node["vmSize"] for node in report.plan["nodes"]] == ["Standard_D8als_v6"]
    assert said(world, "would-launch")[-1] == "Would launch 1 node(s) for 3 pod(s), $0.322/h"
    assert said(world, "would-remove")[-1].endswith("is empty; removing it would save $0.096/h")


def test_observes_last_decision_outlives_idle_runs(sim):
    sim.register("observe")
    sim.kubectl.delete("NodePool", "default")
    make_pending(sim)
    sim.tick()
    sim.kubectl.scale("web", 0)
    sim.run(60)
    plan = last_decision(sim.store, sim.cluster.id).load().plan
    assert (plan["usdPerHour"], sim.reports[-1].plan) == (0.322, None)
    assert "assuming NAP's" in plan["warnings"][0]


@pytest.mark.parametrize("blob", ["policies/{}.json", "clusters/{}/state.json"])
@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"{", "unreadable"),
        (b'{"version": 1, "data": 7}', "unreadable"),
        (b'{"version": 2, "data": {}}', "newer"),
    ],
)
def test_an_unreadable_policy_or_state_means_no_changes(sim, blob, content, says):
    name = blob.format(sim.cluster.id.key)
    sim.store.blobs[name] = Blob(content, "1")
    make_pending(sim)
    report = sim.tick()
    assert (report.outcome, sim.arm.log, sim.store.read(name).data) == ("failed", [], content)
    assert says in report.notices[0].message


def test_a_cluster_without_a_policy_is_left_alone(sim):
    sim.store.blobs.clear()
    make_pending(sim)
    sim.host.deliver(rolled(sim))
    sim.run(60)
    assert (sim.arm.log, sim.store.blobs) == ([], {})


def turn_on_nap(world):
    world.cluster.nap = True


def add_autoscaled_pool(world):
    world.cloud.add_pool(
        world.cluster, "old", vmSize="Standard_D2s_v5", count=0, enableAutoScaling=True
    )


def run_cluster_autoscaler(world):
    system = world.kubectl.all("Node")[0]["metadata"]["name"]
    labels = {"app.kubernetes.io/name": "cluster-autoscaler"}
    body = pod("autoscaler", labels=labels, nodeName=system)
    body["metadata"]["namespace"] = "kube-system"
    world.kubectl.apply(body)


def elect_karpenter(world):
    renewed = world.clock.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    metadata = {"name": "karpenter-leader-election", "namespace": "kube-system"}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}
    world.kubectl.apply(lease | {"spec": {"renewTime": renewed}})


@pytest.mark.parametrize(
    ("start_rival", "named"),
    [
        (turn_on_nap, "(NAP) is on"),
        (add_autoscaled_pool, "autoscaler is on for agent pool old"),
        (run_cluster_autoscaler, "self-hosted cluster autoscaler"),
        (elect_karpenter, "Karpenter is running"),
    ],
)
def test_beside_another_provisioner_nothing_is_launched_and_it_says_why(world, start_rival, named):
    start_rival(world)
    make_pending(world)
    world.tick()
    assert writes(world) == []
    assert named in said(world, "other-provisioner")[0]
    assert [named in text for text in events(world, "FailedScheduling")] == [True] * 3
    assert "resources" not in world.kubectl.get("NodePool", "default").get("status", {})


def test_a_rival_that_the_cached_facts_do_not_know_is_seen_before_the_launch(sim):
    sim.host.deliver(rolled(sim))
    turn_on_nap(sim)
    make_pending(sim)
    sim.run(60)
    assert writes(sim) == []


def test_a_stored_intent_is_not_sent_once_a_rival_has_started(sim):
    make_pending(sim)
    with intercepted(sim, "aks", "put_pool", before=crash), pytest.raises(Crash):
        sim.tick()
    turn_on_nap(sim)
    sim.run(60)
    assert (writes(sim), sim.claims()) == ([], [])


def test_the_lease_of_a_karpenter_that_has_gone_does_not_block_for_ever(sim):
    elect_karpenter(sim)
    make_pending(sim)
    run_pods(sim, 3)
