"""One namespace's selectors or DaemonSets do not keep nodes from another's pods."""

from itertools import product

import pytest

import nodesmith
from nodesmith.model.snapshot import Snapshot
from nodesmith.sandbox.fixtures import daemon_set, deployment
from nodesmith.sandbox.simulated.world import SimulatedWorld
from tests.support.objects import ZONE, node, node_pool, pod
from tests.support.planning import plan_of, refusal, sizes, through_files, warned
from tests.support.worlds import events, run_pods, start, wait

SIZE = "node.kubernetes.io/instance-type"
SMALL = ["D2s_v5", "D4s_v5", "D8s_v5", "E2s_v5", "E4s_v5"]


def picky():
    for index, (size, zone) in enumerate(product(SMALL, "123")):
        selector = {SIZE: f"Standard_{size}", ZONE: f"eastus-{zone}"}
        body = deployment(f"p{index}", 1, "10m", "1Mi", nodeSelector=selector)
        body["metadata"]["namespace"] = "picky"
        yield body


def with_slots(slots, *objects):
    key = "kubernetes.azure.com/agentpool"
    taken = (node(f"n{i}", labels={key: f"p{i}"}, unschedulable=True) for i in range(100 - slots))
    return plan_of(node_pool(), *taken, *objects, node_model="agent-pool")


def test_a_namespace_that_selects_many_pools_leaves_slots_to_the_others():
    plan = with_slots(12, *picky(), pod("big", "12"))
    assert len(plan["nodes"]) == 9
    assert "D16s_v5" in sizes(plan)
    code, reason = refusal(plan)
    assert code == "agent-pool-reserve"
    assert "namespace picky use or select 15 pools" in reason
    assert warned(plan, "room for 3 more agent pools", "picky")


def test_with_slots_to_spare_it_gets_every_pool_and_a_warning_only_near_the_end():
    plans = [with_slots(slots, *picky()) for slots in (18, 99)]
    assert [len(plan["nodes"]) for plan in plans] == [15, 15]
    assert [warned(plan, "more agent pools") for plan in plans] == [True, False]


@pytest.mark.parametrize("together", [True, False])
def test_the_loop_keeps_slots_however_the_pods_arrive(together, monkeypatch):
    monkeypatch.setattr("nodesmith.control.view.Snapshot", _with_fewer_slots())
    sim = start(SimulatedWorld())
    for body in picky():
        sim.kubectl.apply(body)
        for _ in range(0 if together else 12):
            sim.clock.sleep(10)
            sim.step()
    wait(sim, lambda: any("namespace picky" in text for text in events(sim, "FailedScheduling")))
    sim.kubectl.apply(pod("big", "20"))
    wait(sim, lambda: "big" in {p["metadata"]["name"] for p in sim.user_pods("Running")})


def _with_fewer_slots():
    return lambda free_pool_slots, **rest: Snapshot(free_pool_slots=free_pool_slots - 91, **rest)


@pytest.mark.parametrize("present", [[], [node("n")]])
def test_a_daemon_set_that_fits_nowhere_changes_nothing_but_the_warnings(present):
    objects = node_pool(), *present, deployment("web", 6, "1")
    plan, usual = plan_of(*objects, daemon_set("huge", "1000", "1Mi")), plan_of(*objects)
    assert (plan["nodes"], plan["existing"]) == (usual["nodes"], usual["existing"])
    assert warned(plan, "DaemonSet kube-system/huge", "1000 CPU", "sized without it")


def test_of_daemon_sets_that_do_not_fit_together_the_largest_is_left_out():
    plan = plan_of(node_pool(), daemon_set("a", "12", "1Mi"), daemon_set("b", "6", "1Mi"), pod("p"))
    assert sizes(plan) == ["D8s_v5"]
    assert warned(plan, "kube-system/a", "sized without it")


def test_a_daemon_set_that_sets_the_size_is_named_with_its_cost():
    plan = plan_of(node_pool(), daemon_set("fat", "1m", "40Gi"), pod("p"))
    assert sizes(plan) == ["E8s_v5"]
    assert warned(plan, "kube-system/fat", "E8s_v5 at $0.520", "D2s_v5 at $0.100")


@pytest.mark.parametrize(
    "objects",
    [
        [node_pool(), pod("p", nodeSelector={SIZE: "Standard_D2s_v5"})],
        [node_pool(), pod("p", memory="24Gi")],
        [node_pool(limits={"cpu": 4}), pod("p")],
        [node_pool(limits={"memory": "64Gi"}), deployment("w", 4, "3")],
    ],
)
def test_a_pod_gets_a_node_without_the_daemon_set_rather_than_none(objects):
    assert plan_of(*objects)["unschedulable"] == []
    assert plan_of(*objects, daemon_set("fat", "1m", "40Gi"))["unschedulable"] == []


def test_a_daemon_set_that_takes_the_room_on_the_only_size_is_named():
    plan = plan_of(node_pool(), daemon_set("fat", "6", "1Mi"), pod("p", "12"))
    assert "DaemonSet kube-system/fat takes the most, 6 CPU" in refusal(plan)[1]


@pytest.mark.parametrize(("cpu", "code"), [("1000", "fits-no-size"), ("20", "sets-size")])
def test_lint_names_such_a_daemon_set(cpu, code):
    found = through_files(nodesmith.lint, [node_pool(), daemon_set("d", cpu, "1Mi")])["findings"]
    assert f"daemonset-{code}" in {finding["code"] for finding in found}


def test_the_loop_buys_once_beside_a_daemon_set_that_fits_nowhere():
    sim = start(SimulatedWorld())
    sim.kubectl.apply(daemon_set("huge", "1000", "1Mi"), deployment("web", 3))
    run_pods(sim, 3)
    assert sim.cloud.vms_bought == 1
