import pytest

from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import (
    CAPACITY,
    SPOT_TOLERATION,
    ZONE,
    node,
    node_class,
    node_pool,
    only_size,
    pod,
    require,
)
from tests.support.planning import plan_of, pods_by, refusal, sizes, warned

MIB = 2**20


def in_agent_pools(*objects):
    return plan_of(*objects, node_model="agent-pool")


@pytest.mark.parametrize(
    ("size", "milli_cpu", "memory"),
    [
        ("D2s_v5", 1900, 5_226_731_929),
        ("D4s_v5", 3860, 12_313_637_683),
        ("D8s_v5", 7820, 27_174_266_470),
    ],
)
def test_nap_nodes_have_the_allocatable_that_karpenter_forecasts(size, milli_cpu, memory):
    (new,) = plan_of(node_pool("p", only_size(size)), pod("p"))["nodes"]
    assert new["allocatable"] == {"milliCpu": milli_cpu, "memoryBytes": memory, "pods": 250}


@pytest.mark.parametrize(("max_pods", "reserved_mib"), [(30, 650), (110, 2250), (250, 4096)])
def test_agent_pool_nodes_reserve_memory_by_max_pods(max_pods, reserved_mib):
    objects = [node_pool("p", only_size("D4s_v5")), node_class(maxPods=max_pods), pod("p")]
    (new,) = in_agent_pools(*objects)["nodes"]
    assert new["allocatable"]["memoryBytes"] == 15_891_378_995 - (reserved_mib + 100) * MIB


def test_allocatable_is_learnt_from_a_real_node_of_the_same_size():
    labels = {
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "Standard_D4s_v5",
        "kubernetes.azure.com/agentpool": "old",
    }
    small = node("n", "3860m", "9Gi", labels, pods=250, unschedulable=True)
    objects = [node_pool(), pod("p", "3", "10Gi")]
    assert sizes(in_agent_pools(*objects)) == ["D4s_v5"]
    assert sizes(in_agent_pools(*objects, small)) == ["E4s_v5"]


def test_spot_agent_pools_take_only_pods_with_aks_toleration():
    spot = node_pool("p", require(CAPACITY, "spot"))
    assert pods_by(plan_of(spot, pod("p")), "capacityType") == {"spot": 1}
    code, reason = refusal(in_agent_pools(spot, pod("p")))
    assert code == "spot-taint"
    assert "add a toleration for kubernetes.azure.com/scalesetpriority=spot:NoSchedule" in reason
    assert in_agent_pools(spot, pod("p", tolerations=[SPOT_TOLERATION]))["nodes"]


def test_a_pod_that_misses_out_on_spot_is_told_the_fix():
    plan = in_agent_pools(node_pool("p", require(CAPACITY, "spot", "on-demand")), pod("p"))
    assert pods_by(plan, "capacityType") == {"on-demand": 1}
    assert warned(plan, "add a toleration", "default/p")


def test_startup_taints_do_not_block_and_agent_pools_say_that_they_lack_them():
    pool = node_pool(template={"startupTaints": [{"key": "agent", "effect": "NoSchedule"}]})
    assert not warned(plan_of(pool, pod("p")), "startupTaints")
    plan = in_agent_pools(pool, pod("p"))
    assert plan["nodes"]
    assert warned(plan, "startupTaints", "agent:NoSchedule", "remove them")


def test_only_as_many_shapes_are_planned_as_there_are_pool_slots():
    taken = (
        node(f"n{i}", labels={"kubernetes.azure.com/agentpool": f"p{i}"}, unschedulable=True)
        for i in range(98)
    )
    apart = (deployment(f"w{z}", 2, "9", nodeSelector={ZONE: f"eastus-{z}"}) for z in "123")
    plan = in_agent_pools(node_pool(), *taken, *apart)
    assert (len(plan["nodes"]), len(pods_by(plan, "zone"))) == (4, 2)
    assert refusal(plan)[0] == "agent-pool-limit"


def test_a_policy_among_the_files_brings_its_ceilings():
    cluster = f"/subscriptions/{'0' * 36}/resourceGroups/g/providers/Microsoft.ContainerService"
    policy = {
        "apiVersion": "nodesmith.io/v1",
        "kind": "ClusterPolicy",
        "metadata": {"name": "c"},
        "spec": {"clusterId": f"{cluster}/managedClusters/c", "ceilings": {"usdPerHour": 0.6}},
    }
    plan = in_agent_pools(node_pool(), policy, deployment("w", 5, "3500m"))
    assert (plan["usdPerHour"], refusal(plan)[0]) == (0.6, "ceiling")
