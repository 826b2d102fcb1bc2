"""Empty nodes cost money and disturb no pod, so they go at any time."""

import pytest

from nodesmith.control.agenda import amend_agenda
from nodesmith.control.state import doubt_after, stored_state
from nodesmith.model.maintenance import Freeze, Maintenance
from tests.support.draining import SATURDAY, configure, names, pool
from tests.support.objects import node_pool, only_size
from tests.support.worlds import REMOVING, empty_node, make_pending, run_pods, skim, taints_on, wait

FROZEN = Maintenance(freezes=(Freeze("2026-01-01", "2026-01-31"),))


def kept(sim):
    return [each.code for each in sim.reports[-1].kept]


def test_an_empty_node_goes_outside_the_windows(sim):
    configure(sim, maintenance=SATURDAY)
    empty_node(sim)
    sim.run(300)
    assert names(sim) == []


@pytest.mark.parametrize(
    ("settings", "budget", "code"),
    [
        ({"maintenance": FROZEN}, "1", "window"),
        ({"maintenance": SATURDAY, "empty_nodes_wait_for_windows": True}, "1", "window"),
        ({"maintenance": SATURDAY, "paused": True}, "1", "paused"),
        ({"maintenance": SATURDAY}, "0", "budget"),
    ],
)
def test_a_freeze_the_pause_a_budget_and_the_policy_field_hold_it(sim, settings, budget, code):
    configure(sim, **settings)
    sim.kubectl.apply(pool(budget=budget))
    node = empty_node(sim)
    sim.run(300)
    assert (names(sim), kept(sim)) == ([node], [code])


def one_busy_and_one_empty(sim):
    sim.kubectl.apply(pool(only_size("D4s_v5"), policy="WhenEmpty"))
    make_pending(sim, replicas=2, cpu="3")
    run_pods(sim, 2)
    sim.kubectl.scale("web", 1)


def test_the_empty_nodes_of_a_deleted_node_pool_go_after_a_while(sim):
    one_busy_and_one_empty(sim)
    sim.kubectl.apply(node_pool("renamed"))
    sim.kubectl.delete("NodePool", "default")
    skim(sim, 540)
    assert (len(names(sim)), kept(sim)) == (2, ["nodepool-missing"])
    wait(sim, lambda: len(names(sim)) == 1)
    skim(sim, 1200)
    assert names(sim) == [sim.user_pods()[0]["spec"]["nodeName"]]


def test_a_node_pool_that_cannot_be_read_is_not_taken_for_deleted(sim):
    one_busy_and_one_empty(sim)
    sim.kubectl.patch("NodePool", "default", {"spec": {"limits": {"cpu": "many"}}})
    skim(sim, 1800)
    assert (len(names(sim)), kept(sim)) == (2, ["nodepool-missing"])


def test_a_node_that_stays_tainted_for_an_unanswered_deletion_counts_against_the_budget(sim):
    sim.kubectl.apply(pool(only_size("D4s_v5", "D8s_v5"), policy="WhenEmpty", budget="1"))
    for name, cpu in (("small", "3"), ("large", "7")):
        make_pending(sim, name, 1, cpu=cpu)
        run_pods(sim, len(sim.user_pods()))
    sim.kubectl.scale("small", 0)
    wait(sim, lambda: any(claim.phase == "removing" for claim in sim.claims()))
    stored = stored_state(sim.store, sim.cluster.id)
    state = stored.load()
    (claim,) = (claim for claim in state.claims() if claim.phase == "removing")
    claim.in_doubt = doubt_after(sim.clock.now())
    stored.save(state)
    amend_agenda(sim.store, sim.cluster.id, lambda a: a.bars.update({claim.node: claim.in_doubt}))
    sim.kubectl.scale("large", 0)
    sim.run(120)
    assert [name for name in names(sim) if REMOVING in taints_on(sim, name)] == [claim.node]
    assert (len(names(sim)), sorted(kept(sim))) == (2, ["budget", "drain-failed"])
