"""Static NodePools, and headroom."""

from tests.support.draining import (
    PROTECTED,
    app,
    configure,
    names,
    node_of,
    pool,
    ready,
    settle,
    sizes,
    wasteful,
)
from tests.support.objects import buffer, only_size
from tests.support.worlds import said


def test_a_static_pool_holds_its_replicas_whatever_the_demand(sim):
    configure(sim)
    sim.kubectl.apply(pool(replicas=3), app("big", cpu="8"))
    settle(sim, quiet=400)
    assert (sizes(sim), sim.cloud.vms_bought, ready(sim, "big")) == (["D2als_v6"] * 3, 3, [])


def test_a_static_pool_shrinks_by_the_nodes_that_are_easiest_to_do_without(sim):
    configure(sim)
    sim.kubectl.apply(pool(replicas=3))
    settle(sim)
    sim.kubectl.apply(app("kept", cpu="500m", annotations=PROTECTED), app("web", cpu="500m"))
    sim.run(30)
    node = node_of(sim, "kept")
    sim.kubectl.apply(pool(replicas=1))
    assert min(settle(sim, lambda: len(ready(sim, "web")))) == 1
    assert (names(sim), sim.cloud.vms_bought) == ([node], 3)


def test_a_static_pool_drifts_one_for_one(sim):
    configure(sim)
    sim.kubectl.apply(pool(replicas=2), app("web", cpu="1"))
    settle(sim)
    old = set(names(sim))
    sim.kubectl.apply(pool(replicas=2, labels={"tier": "gold"}))
    assert min(settle(sim, lambda: len(names(sim)), quiet=200)) == 2
    assert (old & set(names(sim)), len(names(sim)), sim.cloud.vms_bought) == (set(), 2, 4)


def test_a_limit_that_keeps_a_static_pool_short_is_reported(sim):
    configure(sim)
    sim.kubectl.apply(pool(replicas=3, limits={"nodes": "2"}))
    settle(sim)
    assert len(names(sim)) == 2 and "limit of 2 nodes" in said(sim, "static-short")[0]


def test_headroom_is_bought_kept_used_at_once_and_bought_again(sim):
    configure(sim)
    sim.kubectl.apply(pool(only_size("D4s_v5")), app("web", 1, "3"), buffer("web", replicas=1))
    settle(sim, quiet=400)
    assert (len(names(sim)), [kept.code for kept in sim.reports[-1].kept]) == (2, ["headroom"])
    sim.kubectl.scale("web", 2)
    sim.run(15)
    assert len(ready(sim, "web")) == 2
    settle(sim)
    assert (len(names(sim)), sim.cloud.vms_bought) == (3, 3)
    sim.kubectl.delete("CapacityBuffer", "web")
    settle(sim)
    assert len(names(sim)) == 2


def test_consolidation_leaves_room_for_the_headroom(sim):
    wasteful(sim, 1, app("web", 2), buffer("web", percentage=200))
    settle(sim, quiet=600)
    assert (sizes(sim), sim.cloud.vms_bought) == (["D4als_v6"] * 2, 3)
