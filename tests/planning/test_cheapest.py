"""The optimiser against exhaustive search, and against its own bound on larger inputs."""

import itertools
import random
from functools import cache
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.generated import generate
from benchmarks.suite import BUILT_IN_CATALOG, rows_of
from benchmarks.validity import faults
from nodesmith.provisioning.packing import exhaustive, packer, puzzle, solver
from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import (
    CAPACITY,
    HOST,
    SKU,
    apart,
    node,
    node_pool,
    only_size,
    pod,
    require,
    spread,
    term,
)
from tests.support.planning import CATALOG, plan_of, pods_by, sizes

SIZES = {row["name"]: row for row in rows_of(BUILT_IN_CATALOG)}
# Price, and room in millicores and in MiB, of the D and E sizes of CATALOG under NAP's formulas.
ROOM = [
    *((0.1, 1900, 4984), (0.2, 3860, 11743), (0.4, 7820, 25915), (0.8, 15740, 54260)),
    *((0.13, 1900, 11743), (0.26, 3860, 25915), (0.52, 7820, 54260)),
]


def optimum(workloads):
    """Tries every load of every node."""

    @cache
    def price(load):
        cpu, memory = (sum(n * w[i] for n, w in zip(load, workloads, strict=True)) for i in (1, 2))
        if any(n > 1 and w[3] for n, w in zip(load, workloads, strict=True)):
            return float("inf")
        return min((p for p, c, m in ROOM if cpu <= c and memory <= m), default=float("inf"))

    @cache
    def best(left):
        loads = filter(any, itertools.product(*(range(n + 1) for n in left)))
        rests = ((load, tuple(a - b for a, b in zip(left, load, strict=True))) for load in loads)
        return min((price(load) + best(rest) for load, rest in rests), default=0)

    return best(tuple(w[0] for w in workloads))


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(
            st.integers(1, 4),
            st.sampled_from([100, 450, 900, 1300, 2100, 3300, 5000]),
            st.sampled_from([100, 1500, 4000, 9000, 20000]),
            st.sampled_from([False, False, True]),
        ),
        min_size=1,
        max_size=3,
    )
)
def test_a_small_plan_is_the_cheapest_there_is_and_its_bound_holds(workloads):
    bodies = [
        deployment(f"w{i}", n, f"{cpu}m", f"{mi}Mi", affinity=apart(term(f"w{i}")) if alone else {})
        for i, (n, cpu, mi, alone) in enumerate(workloads)
    ]
    plan = plan_of(node_pool("p", require(SKU + "family", "D", "E")), *bodies)
    assert plan["usdPerHour"] == pytest.approx(optimum(workloads))
    assert plan["gap"] == 0

    # The methods for larger inputs, on the same.
    with mock.patch.object(exhaustive, "_MOST_LOADS", 0):
        plan = plan_of(node_pool("p", require(SKU + "family", "D", "E")), *bodies)
    assert plan["lowerBoundUsdPerHour"] - 1e-6 <= optimum(workloads) <= plan["usdPerHour"] + 1e-6
    assert plan["lowerBoundUsdPerHour"] > 0.6 * plan["usdPerHour"]


@pytest.mark.parametrize(
    ("name", "pods", "widest_gap"),
    [
        *(("services", 300, 0.02), ("mixed", 1000, 0.015), ("gpus", 500, 0.015)),
        *(("spread-out", 700, 0.04), ("small-nodes", 500, 0.07), ("spot-first", 800, 0.03)),
        *(("every-rule", 1000, 0.05), ("large", 4000, 0.03)),
    ],
)
def test_larger_plans_are_valid_near_their_bound_and_the_same_in_any_order(name, pods, widest_gap):
    objects = generate(name, seed=1, pods=pods)
    plan = plan_of(*objects, catalog=None)
    assert list(faults(objects, plan, SIZES)) == []
    assert 0 <= plan["gap"] <= widest_gap
    assert plan["gap"] == pytest.approx(
        1 - plan["lowerBoundUsdPerHour"] / plan["usdPerHour"], abs=1e-6
    )
    random.Random(0).shuffle(objects)
    assert plan_of(*objects, catalog=None) == plan


@pytest.mark.parametrize("name", ["spread-out", "spot-first", "every-rule"])
@pytest.mark.parametrize(
    "starved", [{(solver, "_MOST_ITERATIONS")}, {(packer, "_STEPS"), (packer, "_STEPS_PER_POD")}]
)
def test_without_the_solver_or_without_work_to_spend_the_plan_is_still_valid(
    name, starved, monkeypatch
):
    objects = generate(name, pods=600)
    best = plan_of(*objects, catalog=None)
    for module, constant in starved:
        monkeypatch.setattr(module, constant, 0)
    plan = plan_of(*objects, catalog=None)
    assert list(faults(objects, plan, SIZES)) == []
    assert plan["lowerBoundUsdPerHour"] <= best["usdPerHour"] <= plan["usdPerHour"]
    # A few nodes under many caps are where the greedy plan can be the better one anyway.
    assert best["usdPerHour"] < plan["usdPerHour"] or name == "spread-out"


def test_many_node_pools_are_pruned_block_by_block_to_the_same_plan(monkeypatch):
    objects = generate("large", pods=600)
    plan = plan_of(*objects, catalog=None)
    monkeypatch.setattr(puzzle, "_BLOCK", 50)
    assert plan_of(*objects, catalog=None) == plan


def test_a_cheap_pool_with_a_limit_gets_the_pods_that_gain_most_there():
    spot = node_pool("spot", require(CAPACITY, "spot"), weight=10, limits={"cpu": 8})
    hungry, lean = deployment("hungry", 2, "3500m", "24Gi"), deployment("lean", 2, "3600m", "2Gi")
    plan = plan_of(spot, node_pool("rest"), hungry, lean)
    on_spot = [name for new in plan["nodes"] if new["nodePool"] == "spot" for name in new["pods"]]
    assert sorted(on_spot) == ["default/hungry-0", "default/hungry-1"]


def test_a_dear_pool_of_higher_weight_is_still_filled_to_its_limit():
    dear = node_pool("dear", only_size("NC4as_T4_v3"), weight=10, limits={"cpu": 400})
    cheap = node_pool("cheap", require(CAPACITY, "spot"))
    plan = plan_of(dear, cheap, deployment("w", 150, "3"))
    assert pods_by(plan, "nodePool") == {"dear": 100, "cheap": 50}


def test_the_bound_is_of_the_pods_that_need_new_nodes():
    plan = plan_of(node_pool(), node("n"), deployment("w", 3, "3"), pod("huge", "500"))
    assert (plan["usdPerHour"], plan["lowerBoundUsdPerHour"], plan["gap"]) == (0.4, 0.4, 0)


def test_the_bound_holds_where_a_limit_makes_a_spread_double_up():
    spreading = deployment("w", 4, "100m", topologySpreadConstraints=[spread("w", HOST)])
    plan = plan_of(node_pool(limits={"nodes": 2}), spreading)
    assert (plan["unschedulable"], plan["usdPerHour"], plan["lowerBoundUsdPerHour"]) == (
        [],
        0.2,
        0.1,
    )


def test_the_gap_includes_what_weights_cost():
    dear = node_pool("dear", require(SKU + "family", "E"), weight=10)
    plan = plan_of(dear, node_pool("cheap"), pod("p"))
    assert (plan["usdPerHour"], plan["lowerBoundUsdPerHour"]) == (0.13, 0.1)


@pytest.mark.parametrize("replicas", [1, 300])
def test_between_equal_prices_the_newer_series_is_taken(replicas):
    twins = [f"Standard_D4s_v{v},dsv{v},4,16,amd64,0,,1 2 3,0.2,0.04" for v in (3, 6, 4)]
    plan = plan_of(
        node_pool(), deployment("w", replicas, "3500m"), catalog=CATALOG + "\n".join(twins)
    )
    assert set(sizes(plan)) == {"D4s_v6"}


@pytest.mark.parametrize("replicas", [2, 4, 400])
def test_between_equal_costs_the_smaller_nodes_are_taken(replicas):
    assert sizes(plan_of(node_pool(), deployment("w", replicas, "3500m"))) == ["D4s_v5"] * replicas


def test_a_saving_of_a_tenth_of_a_cent_outweighs_both_of_those():
    older = "Standard_D8s_v3,dsv3,8,32,amd64,0,,1 2 3,0.399,0.08"
    plan = plan_of(node_pool(), deployment("w", 2, "3500m"), catalog=CATALOG + older)
    assert sizes(plan) == ["D8s_v3"]


def test_each_workload_is_spread_over_the_nodes_that_it_shares_with_its_like():
    plan = plan_of(node_pool("p", only_size("D4s_v5")), *(deployment(n, 3, "1900m") for n in "ab"))
    assert all(len({name[8] for name in new["pods"]}) == 2 for new in plan["nodes"])
