"""Azure takes a spot VM back, and its pool goes on counting it."""

import pytest

from nodesmith.control.arm_errors import ArmError
from nodesmith.sandbox.arm.behaviour import Quirks
from nodesmith.sandbox.simulated.world import SimulatedWorld
from tests.support.objects import CAPACITY, SPOT_TOLERATION, ZONE, node_pool, only_size, require
from tests.support.worlds import (
    Crash,
    crash,
    intercepted,
    make_pending,
    own_pools,
    own_vms,
    run_pods,
    skim,
    start,
    state,
    wait,
)

ON_SPOT = {"cpu": "3", "tolerations": [SPOT_TOLERATION]}


@pytest.fixture
def spot():
    sim = start(SimulatedWorld(Quirks(eviction_keeps_count=True, nodes_outlive_vms=True)))
    one_shape = (only_size("D4s_v5"), require(CAPACITY, "spot"), require(ZONE, "eastus-1"))
    sim.kubectl.apply(node_pool("default", *one_shape))
    make_pending(sim, "web", 1, **ON_SPOT)
    return sim


def take_back(sim):
    (pool,) = own_pools(sim)
    sim.cloud.evict(pool, pool.vms[0])
    return pool


def test_the_pool_is_deleted_once_it_has_long_been_empty(spot):
    run_pods(spot, 1)
    spot.kubectl.delete("Deployment", "web")
    take_back(spot)
    skim(spot, 3600)
    assert own_pools(spot) == []


def test_the_next_launch_does_not_buy_the_lost_vm_as_well(spot):
    run_pods(spot, 1)
    spot.kubectl.delete("Deployment", "web")
    take_back(spot)
    spot.run(90, with_app=False)
    make_pending(spot, "api", 1, **ON_SPOT)
    wait(spot, lambda: own_vms(spot))
    assert spot.cloud.vms_bought == 2


def test_a_vm_that_is_taken_before_it_joins_is_bought_again_once(spot):
    wait(spot, lambda: own_vms(spot))
    take_back(spot)
    run_pods(spot, 1)
    skim(spot, 1800)
    assert (spot.cloud.vms_bought, [claim.phase for claim in spot.claims()]) == (2, ["ready"])


def crash_at_the_put(sim, moment):
    with intercepted(sim, "aks", "put_pool", **{moment: crash}), pytest.raises(Crash):
        sim.tick()


@pytest.mark.parametrize("keeps_count", [True, False])
@pytest.mark.parametrize("taken", [1, 2])
def test_a_launch_that_is_sent_again_does_not_buy_lost_vms_as_well(spot, taken, keeps_count):
    spot.cloud.quirks.eviction_keeps_count = keeps_count
    spot.kubectl.scale("web", 3)
    spot.run(15, with_app=False)
    run_pods(spot, 3)
    make_pending(spot, "api", 1, **ON_SPOT)
    crash_at_the_put(spot, "before")
    spot.kubectl.delete("Deployment", "web")
    for _ in range(taken):
        pool = take_back(spot)
    spot.clock.sleep(61)
    kept = list(pool.vms)
    spot.tick()
    assert spot.cloud.vms_bought <= 4
    assert pool.vms[: len(kept)] == kept


def test_a_pool_is_not_grown_while_the_node_of_a_lost_vm_is_still_ready(spot):
    run_pods(spot, 1)
    make_pending(spot, "api", 1, **ON_SPOT)
    take_back(spot)
    spot.tick()
    assert spot.cloud.vms_bought == 1
    run_pods(spot, 2)
    assert spot.cloud.vms_bought == 3


def test_a_launch_counts_though_its_vm_has_gone_before_any_run_saw_it(spot):
    spot.cloud.quirks.eviction_keeps_count = False
    crash_at_the_put(spot, "after")
    take_back(spot)
    spot.clock.sleep(61)
    run_pods(spot, 1)
    assert len(state(spot).launches) == spot.cloud.vms_bought == 2


def test_a_launch_counts_though_its_repeat_is_refused_since_the_first_put_may_yet_arrive(spot):
    def throttle():
        raise ArmError(429, {"error": {"message": "too many requests"}})

    crash_at_the_put(spot, "before")
    spot.clock.sleep(61)
    with intercepted(spot, "aks", "put_pool", before=throttle):
        spot.tick()
    assert (len(spot.claims()), len(state(spot).launches)) == (1, 2)
