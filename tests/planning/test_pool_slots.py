"""Under the agent-pool model, each new shape takes one of a hundred pools."""

import pytest

from benchmarks.generated import generate
from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import ZONE, node, node_pool, only_size, pod, with_resources
from tests.support.planning import CATALOG, plan_of, refusal, sizes

AGENT_POOL = "kubernetes.azure.com/agentpool"


def plan_with_pools(*objects, **options):
    return plan_of(*objects, node_model="agent-pool", **options)


def pool_of(size, zone="eastus-2"):
    """A full node of NodePool `default`."""
    labels = {
        AGENT_POOL: "ours",
        "karpenter.sh/nodepool": "default",
        "node.kubernetes.io/instance-type": f"Standard_{size}",
        ZONE: zone,
    }
    return node("full", labels=labels, unschedulable=True)


def all_but(slots):
    return [
        node(f"n{i}", labels={AGENT_POOL: f"p{i}"}, unschedulable=True) for i in range(100 - slots)
    ]


def shapes(plan):
    return {
        (new["nodePool"], new["vmSize"], new["zone"], new["capacityType"]) for new in plan["nodes"]
    }


def test_an_equal_shape_that_has_a_pool_is_taken():
    plan = plan_with_pools(node_pool(), pool_of("D8s_v5"), deployment("w", 4, "3500m"))
    assert shapes(plan) == {("default", "Standard_D8s_v5", "eastus-2", "on-demand")}


@pytest.mark.parametrize(
    ("price", "replicas", "size"),
    [(0.195, 1, "D4s_v5"), (0.185, 1, "D4as_v5"), (0.195, 5, "D4as_v5")],
)
def test_a_new_pool_has_to_save_a_cent_an_hour_on_all_its_nodes(price, replicas, size):
    catalog = CATALOG + f"Standard_D4as_v5,dasv5,4,16,amd64,0,,1 2 3,{price},"
    plan = plan_with_pools(
        node_pool(), pool_of("D4s_v5"), deployment("w", replicas, "3500m"), catalog=catalog
    )
    assert sizes(plan) == [size] * replicas


def test_under_nap_the_smallest_saving_counts():
    catalog = CATALOG + "Standard_D4as_v5,dasv5,4,16,amd64,0,,1 2 3,0.199,"
    assert sizes(plan_of(node_pool(), pool_of("D4s_v5"), pod("p", "3"), catalog=catalog)) == [
        "D4as_v5"
    ]


def test_equal_nodes_are_spread_over_zones_only_while_slots_are_plentiful():
    plans = (plan_with_pools(node_pool(), *all_but(n), deployment("w", 6, "15")) for n in (90, 20))
    assert [len(shapes(plan)) for plan in plans] == [3, 1]


@pytest.mark.parametrize("slots", [2, 3])
def test_with_few_slots_every_pod_is_placed_for_little_more(slots):
    objects = generate("mixed", pods=600)
    plan = plan_with_pools(*objects, *all_but(slots), catalog=None)
    assert (plan["unschedulable"], len(shapes(plan)) <= slots) == ([], True)
    assert plan["gap"] < 0.05


def test_the_last_slot_goes_to_the_size_that_is_best_for_all_the_pods():
    workloads = [each for each in generate("mixed", pods=200) if each["kind"] != "NodePool"]
    names = ["D64as_v5", "D64als_v6", "E64as_v5", "D32as_v5", "E32as_v5"]

    def cost(*allowed):
        pool = node_pool("p", only_size(*allowed))
        return plan_with_pools(pool, *workloads, *all_but(1), catalog=None)["usdPerHour"]

    assert cost(*names) == min(filter(None, map(cost, names)))


def test_a_slot_is_kept_for_the_pods_that_need_a_shape_of_their_own():
    gpu = with_resources(pod("train"), limits={"nvidia.com/gpu": 1})
    mixed = deployment("lean", 70, "1900m"), deployment("hungry", 70, "500m", "7Gi")
    plan = plan_with_pools(node_pool(), *all_but(2), *mixed, gpu)
    assert (plan["unschedulable"], len(shapes(plan))) == ([], 2)


def test_with_no_slot_left_the_reason_says_so():
    assert refusal(plan_with_pools(node_pool(), *all_but(0), pod("p")))[0] == "agent-pool-limit"
