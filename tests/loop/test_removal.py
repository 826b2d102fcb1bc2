"""Which empty nodes go, and when."""

import pytest

from nodesmith.control.registry import Registry
from nodesmith.sandbox.pod_runner import STAY_PENDING
from tests.support.objects import node_pool, only_size, pod
from tests.support.worlds import (
    empty_node,
    make_pending,
    own_pools,
    own_vms,
    run_pods,
    skim,
    taints_on,
    wait,
    writes,
)

PROTECTED = {"karpenter.sh/do-not-disrupt": "true"}


def why_kept(world):
    return [kept.code for kept in world.reports[-1].kept]


def test_an_empty_node_and_then_its_pool_are_removed(quirky):
    empty_node(quirky)
    wait(quirky, lambda: not quirky.claims())
    assert (quirky.user_nodes(), own_vms(quirky), len(own_pools(quirky))) == ([], [], 1)
    wait(quirky, lambda: not own_pools(quirky))


def test_only_the_empty_node_of_a_pool_goes_and_by_name(sim):
    sim.kubectl.apply(node_pool("default", only_size("D8als_v6")))
    for running, name in enumerate(("a", "b", "c"), 1):
        make_pending(sim, name, 1, cpu="7")
        run_pods(sim, running)
    first, _, third = own_vms(sim)
    sim.kubectl.scale("b", 0)
    sim.run(900)
    assert own_vms(sim) == [first, third]
    assert len(writes(sim, "PUT")) == 3


def test_consolidate_after_is_waited_for_and_a_pod_restarts_the_wait(sim):
    sim.kubectl.apply(node_pool(disruption={"consolidateAfter": "10m"}))
    node = empty_node(sim)
    sim.run(500)
    sim.kubectl.scale("web", 1)
    sim.run(30)
    sim.kubectl.scale("web", 0)
    sim.run(580)
    assert (taints_on(sim, node), why_kept(sim)) == ([], ["consolidate-after"])
    sim.run(150)
    assert own_vms(sim) == []


@pytest.mark.parametrize(
    ("disruption", "code"),
    [
        ({"consolidateAfter": "Never"}, "consolidate-after"),
        ({"budgets": [{"nodes": "0"}]}, "budget"),
        ({"budgets": [{"nodes": "0", "schedule": "0 8 * * *", "duration": "12h"}]}, "budget"),
        ({"budgets": [{"nodes": "5", "schedule": "soon", "duration": "1h"}]}, "budget"),
    ],
)
def test_the_node_pool_can_keep_an_empty_node(sim, disruption, code):
    sim.kubectl.apply(node_pool(disruption=disruption))
    node = empty_node(sim)
    skim(sim, 1800)
    assert (own_vms(sim), taints_on(sim, node), why_kept(sim)) == ([node], [], [code])


def test_a_budget_lets_nodes_go_one_at_a_time(sim):
    sim.kubectl.apply(
        node_pool("default", only_size("D8als_v6"), disruption={"budgets": [{"nodes": "1"}]})
    )
    make_pending(sim, "web", 5, cpu="7")
    run_pods(sim, 5)
    sim.kubectl.scale("web", 0)
    marked = []
    wait(
        sim,
        lambda: marked.append(sum(c.phase == "removing" for c in sim.claims())) or not sim.claims(),
    )
    assert max(marked) == 1


@pytest.mark.parametrize(
    "key", ["karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/scale-down-disabled"]
)
def test_an_annotation_on_the_node_keeps_it(sim, key):
    node = empty_node(sim)
    sim.kubectl.patch("Node", node, {"metadata": {"annotations": {key: "true"}}})
    sim.run(900)
    assert (own_vms(sim), why_kept(sim)) == ([node], ["do-not-disrupt"])


@pytest.mark.parametrize(
    ("annotations", "kept_for"),
    [
        (PROTECTED, 7200),
        ({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}, 7200),
        ({"karpenter.sh/do-not-disrupt": "1h"}, 3000),
    ],
)
def test_a_protected_daemon_pod_keeps_its_node(sim, annotations, kept_for):
    node = empty_node(sim)
    daemon = sim.kubectl.all("Pod", f"spec.nodeName={node}")[0]["metadata"]["name"]
    sim.kubectl.patch("Pod", daemon, {"metadata": {"annotations": annotations}}, "kube-system")
    sim.run(kept_for)
    assert own_vms(sim) == [node]
    sim.run(900)
    assert own_vms(sim) == ([node] if kept_for > 3600 else [])


def test_a_bound_pod_that_is_still_pending_occupies_its_node(world):
    node = empty_node(world)
    world.kubectl.apply(pod("starting", annotations=PROTECTED | {STAY_PENDING: "1"}, nodeName=node))
    for _ in range(4):
        world.run(1)
    assert len(world.user_pods("Pending")) == 1
    assert (taints_on(world, node), world.claims()[0].phase) == ([], "ready")


def test_a_finished_pod_does_not_keep_its_node(sim):
    sim.kubectl.apply(pod("job", annotations=PROTECTED, nodeName=empty_node(sim)))
    sim.kubectl.set_status("Pod", "job", {"phase": "Succeeded"})
    wait(sim, lambda: not own_vms(sim))


def test_the_stop_switch_keeps_everything_and_still_adds_capacity(sim):
    node = empty_node(sim)
    Registry(sim.store).set_paused(sim.cluster.id, True)
    skim(sim, 1800)
    assert (own_vms(sim), taints_on(sim, node), why_kept(sim)) == ([node], [], ["paused"])
    make_pending(sim, "big", 1, cpu="12")
    run_pods(sim, 1)
    Registry(sim.store).set_paused(sim.cluster.id, False)
    wait(sim, lambda: node not in own_vms(sim))
    Registry(sim.store).set_paused(sim.cluster.id, True)
    skim(sim, 1800)
    assert writes(sim, "DELETE") == []


def test_other_peoples_nodes_are_never_touched_whatever_their_labels_say(sim):
    labels = {"karpenter.sh/nodepool": "default", "nodesmith.io/managed": "true"}
    theirs = sim.cloud.add_pool(
        sim.cluster, "ns0123456789", vmSize="Standard_D4s_v5", count=2, nodeLabels=labels
    )
    sim.cloud.add_pool(sim.cluster, "unused", vmSize="Standard_D4s_v5", count=0)
    skim(sim, 3600)
    assert (writes(sim), len(theirs.vms)) == ([], 2)
    assert not [path for _, path, _ in sim.arm.log if "/agentPools/" in path]


def test_removing_our_tag_takes_a_pool_back(sim):
    node = empty_node(sim)
    own_pools(sim)[0].properties["tags"].clear()
    skim(sim, 1800)
    assert (own_vms(sim), sim.claims(), taints_on(sim, node)) == ([node], [], [])
