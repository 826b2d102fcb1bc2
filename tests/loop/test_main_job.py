import random
from collections import Counter

from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import SKU, ZONE, node_pool, require, with_resources
from tests.support.worlds import (
    events,
    make_pending,
    own_pools,
    own_vms,
    run_pods,
    said,
    wait,
    writes,
)


def test_three_pods_get_one_node_and_scaling_to_zero_removes_it(world):
    make_pending(world, "web", 3, cpu="2")
    run_pods(world, 3)
    (node,) = world.user_nodes()
    assert node["metadata"]["labels"]["node.kubernetes.io/instance-type"] == "Standard_D8als_v6"
    assert {pod["spec"]["nodeName"] for pod in world.user_pods()} == {node["metadata"]["name"]}
    assert len(events(world, "Nominated")) == 3
    status = world.kubectl.get("NodePool", "default")["status"]
    assert (status["nodes"], status["resources"]["cpu"]) == (1, "8")

    world.kubectl.scale("web", 0)
    wait(world, lambda: not own_pools(world))
    assert (world.user_nodes(), world.claims(), world.cloud.vms_bought) == ([], [], 1)
    assert world.kubectl.get("NodePool", "default")["status"]["resources"] == {"nodes": "0"}
    assert all(report.outcome == "done" for report in world.reports)


def test_300_mixed_pods_all_get_to_run(world):
    taint = {"key": "gpu", "effect": "NoSchedule"}
    world.kubectl.apply(
        node_pool("gpu", require(SKU + "family", "N"), template={"taints": [taint]})
    )
    train = deployment("train", 4, "3", "8Gi", tolerations=[{"key": "gpu", "operator": "Exists"}])
    world.kubectl.apply(with_resources(train, limits={"nvidia.com/gpu": "1"}))
    choose = random.Random(7).choice
    selectors = [{}, {}, {}, {ZONE: "eastus-2"}, {SKU + "family": "E"}]
    for index, replicas in enumerate([2, 4, 6, 10, 12, 14, 20, 20, 28, 30, 40, 50, 60]):
        cpu = choose(["50m", "100m", "250m", "500m", "1", "2"])
        memory = choose(["128Mi", "512Mi", "1Gi", "3Gi", "6Gi"])
        world.kubectl.apply(
            deployment(f"w{index}", replicas, cpu, memory, nodeSelector=choose(selectors))
        )
    run_pods(world, 300)
    assert {claim.node for claim in world.claims()} == set(own_vms(world))


def test_a_claim_goes_from_launched_through_registered_to_ready(sim):
    make_pending(sim)
    seen = []

    def is_ready():
        seen.extend((claim.phase, claim.deadline is not None) for claim in sim.claims())
        return ("ready", False) in seen

    wait(sim, is_ready)
    assert list(dict.fromkeys(seen)) == [("launched", True), ("registered", True), ("ready", False)]


def test_capacity_in_flight_is_not_bought_again_however_tightly_it_is_packed(sim):
    for index, (cpu, memory) in enumerate([("2300m", "1Gi"), ("1700m", "5Gi"), ("900m", "7Gi")]):
        make_pending(sim, f"w{index}", 17, cpu=cpu, memory=memory)
    sim.tick()
    bought = sim.cloud.vms_bought
    sim.run(80)
    assert sim.cloud.vms_bought == bought > 1


def test_room_on_a_starting_node_is_used_for_later_pods(sim):
    make_pending(sim)
    sim.run(30)
    make_pending(sim, "small", 2, cpu="500m")
    run_pods(sim, 5)
    assert sim.cloud.vms_bought == 1


def test_more_of_the_same_grows_the_pool_that_is_there(sim):
    make_pending(sim)
    run_pods(sim, 3)
    make_pending(sim, "more")
    run_pods(sim, 6)
    assert [len(pool.vms) for pool in own_pools(sim)] == [2]


def test_a_busy_pool_gives_way_to_another_shape(sim):
    make_pending(sim)
    sim.tick()
    make_pending(sim, "more")
    sim.tick()
    assert sorted(pool.zone for pool in own_pools(sim)) == ["1", "2"]
    assert [status for _, _, status in writes(sim)] == [201, 201]


def test_a_pool_of_an_older_kubernetes_version_is_not_grown(sim):
    make_pending(sim)
    run_pods(sim, 3)
    sim.cluster.version = "1.35.0"
    make_pending(sim, "more")
    run_pods(sim, 6)
    assert [pool.properties["orchestratorVersion"] for pool in own_pools(sim)] == [
        "1.34.3",
        "1.35.0",
    ]


def test_an_idle_tick_makes_no_arm_call(world):
    world.tick()
    assert world.arm.log == [] or "Credential" in world.arm.log.pop()[1]
    make_pending(world)
    run_pods(world, 3)
    world.arm.log.clear()
    for _ in range(5):
        assert world.tick().outcome == "done"
    assert world.arm.log == []


def test_in_idle_hours_arm_is_only_asked_now_and_then_for_versions_and_images(sim):
    make_pending(sim)
    run_pods(sim, 3)
    sim.run(60)
    sim.arm.log.clear()
    sim.run(3 * 3600)
    asked = Counter((method, path.rpartition("/")[2]) for method, path, _ in sim.arm.log)
    assert asked.keys() == {("GET", "demo"), ("GET", "agentPools"), ("GET", "default")}
    assert asked["GET", "demo"] <= 18 and asked["GET", "default"] <= 3


def test_a_pod_that_nothing_can_help_is_told_once_and_costs_few_calls(sim):
    make_pending(sim, "huge", 1, cpu="500")
    sim.run(60)
    sim.arm.log.clear()
    sim.run(60)
    (told,) = events(sim, "FailedScheduling")
    assert "no size with 500 CPU" in told
    assert (sim.arm.log, writes(sim)) == ([], [])


def test_provision_buys_nothing_without_a_node_pool(sim):
    sim.kubectl.delete("NodePool", "default")
    make_pending(sim)
    sim.run(60)
    assert writes(sim) == []
    assert "no NodePool" in events(sim, "FailedScheduling")[0]


def test_a_faulty_node_pool_does_not_stop_the_others(sim):
    sim.kubectl.apply(node_pool("broken", limits={"cpu": "lots"}, weight=50))
    make_pending(sim)
    run_pods(sim, 3)
    assert any("NodePool broken: it is not used" in text for text in said(sim, "warning"))
