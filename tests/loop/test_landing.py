"""A tight plan has to come true under a scheduler that knows nothing of it."""

import pytest

from nodesmith.control.ports import KubernetesError
from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import (
    ZONE,
    apart,
    node_pool,
    only_size,
    require,
    spread,
    term,
    with_resources,
)
from tests.support.worlds import (
    Crash,
    crash,
    intercepted,
    make_pending,
    run_pods,
    said,
    state,
    taints_on,
    wait,
)

HELD = "nodesmith.io/held"
# Four nodes hold these only if each gets one of every kind.
SHAPES = {"small": "450m", "medium": "1000m", "large": "2050m"}


def tight(world, landing="tolerate"):
    world.register(landing=landing)
    world.kubectl.apply(node_pool("default", only_size("D4s_v5")))
    for name, cpu in SHAPES.items():
        make_pending(world, name, 4, cpu=cpu, memory="100Mi")


def held(world):
    names = (node["metadata"]["name"] for node in world.user_nodes())
    return [name for name in names if HELD in taints_on(world, name)]


def guided(world):
    tolerations = (t for pod in world.user_pods() for t in pod["spec"].get("tolerations", ()))
    return sum(toleration.get("key") == HELD for toleration in tolerations)


def nominated(world):
    return [pod for pod in world.user_pods("Pending") if pod["status"].get("nominatedNodeName")]


def hold_all_four(world, landing="tolerate"):
    """They are Ready, and the app has not seen that yet."""
    tight(world, landing)
    wait(world, lambda: len(held(world)) == 4)
    world.run(30, with_app=False)
    assert world.user_pods("Running") == []


@pytest.fixture
def unhurried(world, monkeypatch):
    """Nodes take as long to be Ready as the watch is sure to need on a busy machine."""
    monkeypatch.setattr(world.cloud.pace, "node_ready", max(world.cloud.pace.node_ready, 6))
    return world


def test_a_tight_plan_lands_in_one_round_and_leaves_no_hold(unhurried):
    tight(unhurried)
    run_pods(unhurried, 12)
    assert (unhurried.cloud.vms_bought, guided(unhurried)) == (4, 12)
    assert (held(unhurried), state(unhurried).guided) == ([], {})


def test_nominations_land_it_without_a_change_to_any_pods_spec(sim):
    """The real scheduler now and then overlooks one, which `make bench-landing` measures."""
    sim.cloud.pace.node_ready_varies = 60
    tight(sim, "nominate")
    run_pods(sim, 12)
    assert (sim.cloud.vms_bought, guided(sim)) == (4, 0)
    assert (held(sim), state(sim).guided) == ([], {})


def test_left_alone_the_scheduler_needs_a_second_round(sim):
    sim.cloud.pace.node_ready_varies = 60
    tight(sim, "none")
    run_pods(sim, 12)
    assert (sim.cloud.vms_bought > 4, guided(sim)) == (True, 0)


def test_nodes_that_come_up_far_apart_land_all_the_same(sim):
    sim.cloud.pace.node_ready_varies = 200
    tight(sim)
    run_pods(sim, 12)
    assert sim.cloud.vms_bought == 4


def test_spread_pods_land_on_the_real_scheduler_as_their_zones_come_up(real, monkeypatch):
    monkeypatch.setattr(real.cloud.pace, "node_ready", 6)
    monkeypatch.setattr(real.cloud.pace, "node_ready_varies", 5)
    zones = require(ZONE, "eastus-1", "eastus-2", "eastus-3")
    real.kubectl.apply(node_pool("default", only_size("D4s_v5"), zones))
    for name, replicas, cpu in (("a", 6, "1500m"), ("b", 12, "700m"), ("c", 18, "200m")):
        rules = {"topologySpreadConstraints": [spread(name)]}
        rules["affinity"] = apart(term(name)) if name == "a" else {}
        make_pending(real, name, replicas, cpu=cpu, memory="100Mi", **rules)
    run_pods(real, 36)
    assert real.cloud.vms_bought == 6


def test_the_watch_catches_nodes_that_the_timer_would_miss(sim):
    sim.cloud.pace.vm_joins, sim.cloud.pace.node_ready = 92, 5
    tight(sim)
    run_pods(sim, 12)
    assert (sim.cloud.vms_bought, guided(sim)) == (4, 12)


def test_a_missed_hold_costs_only_a_second_round(sim):
    tight(sim)
    sim.tick()
    sim.run(200, with_app=False)
    run_pods(sim, 12)
    assert (held(sim), guided(sim)) == ([], 0)


def test_one_kind_of_pod_is_left_to_the_scheduler(sim):
    make_pending(sim, "web", 30)
    run_pods(sim, 30)
    assert (sim.cloud.vms_bought > 1, guided(sim)) == (True, 0)


def test_a_node_that_waits_for_a_device_plugin_is_not_held(sim):
    for name, cpu in (("a", "1"), ("b", "2")):
        sim.kubectl.apply(with_resources(deployment(name, 1, cpu), limits={"nvidia.com/gpu": 1}))
    run_pods(sim, 2)
    assert guided(sim) == 0


def test_pods_that_were_replaced_meanwhile_take_their_places(sim):
    hold_all_four(sim)
    sim.kubectl.scale("large", 0)
    sim.run(5, with_app=False)
    make_pending(sim, "large", 4, cpu=SHAPES["large"], memory="100Mi")
    run_pods(sim, 12)
    assert (sim.cloud.vms_bought, guided(sim)) == (4, 12)


def test_a_node_whose_pods_have_gone_is_opened_and_then_removed(sim):
    hold_all_four(sim)
    for name in SHAPES:
        sim.kubectl.scale(name, 0)
    sim.run(20)
    assert held(sim) == []
    wait(sim, lambda: not sim.user_nodes())


@pytest.mark.parametrize("change", [{"mode": "observe"}, {"landing": "none"}])
def test_holds_are_lifted_when_the_policy_no_longer_wants_them(sim, change):
    hold_all_four(sim)
    sim.register(**change)
    sim.tick()
    assert (held(sim), guided(sim)) == ([], 0)


def test_holds_are_lifted_after_the_stored_state_is_lost(sim):
    hold_all_four(sim)
    name = f"clusters/{sim.cluster.id.key}/state.json"
    sim.store.write(name, b'{"version": 1, "data": {}}', sim.store.read(name).etag)
    sim.run(30)
    assert held(sim) == []


def test_a_hold_that_is_overdue_is_lifted_and_not_set_again(sim):
    sim.cloud.faults.nodes_never_ready = True
    tight(sim)
    wait(sim, lambda: len(held(sim)) == 4)
    sim.run(5 * 60 + 30)
    assert (held(sim), len(sim.user_nodes())) == ([], 4)


@pytest.mark.parametrize("landing", ["tolerate", "nominate"])
def test_after_a_crash_in_the_middle_every_pod_still_runs(sim, landing):
    hold_all_four(sim, landing)
    with intercepted(sim, "kubernetes", landing, after=crash), pytest.raises(Crash):
        sim.tick()
    run_pods(sim, 12)
    assert (held(sim), nominated(sim), state(sim).guided) == ([], [], {})


def test_where_pods_may_not_be_patched_the_node_is_opened_and_the_report_says_why(sim):
    hold_all_four(sim)

    def forbid():
        raise KubernetesError("pods is forbidden")

    with intercepted(sim, "kubernetes", "tolerate", before=forbid):
        assert sim.tick().outcome == "done"
    assert (len(held(sim)), "forbidden" in said(sim, "not-guided")[0]) == (3, True)
    run_pods(sim, 12)


def test_a_nomination_that_arrives_after_it_was_taken_back_is_taken_back_again(sim):
    hold_all_four(sim, "nominate")
    cordoned = held(sim)[0]
    sim.tick()
    sim.kubectl.patch("Node", cordoned, {"spec": {"unschedulable": True}})
    sim.run(15)
    late = nominated(sim)[0]["metadata"]["name"]
    wait(sim, lambda: not nominated(sim))
    sim.kubectl.set_status("Pod", late, {"nominatedNodeName": cordoned})
    run_pods(sim, 12)
    sim.run(30)
    assert state(sim).withdrawn == {}


def test_a_pod_that_we_nominated_counts_as_pending_and_is_released_in_time(sim):
    hold_all_four(sim, "nominate")
    cordoned = held(sim)[0]
    assert sim.tick().pending_pods == 12
    sim.kubectl.patch("Node", cordoned, {"spec": {"unschedulable": True}})
    sim.run(15)
    assert (len(nominated(sim)), sim.tick().pending_pods) == (3, 3)
    sim.run(120)
    assert nominated(sim) == []
    run_pods(sim, 12)
