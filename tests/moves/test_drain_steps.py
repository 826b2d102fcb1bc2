"""A drain's steps, beside other runs and when a part of them fails."""

from unittest.mock import patch

import pytest
from msgspec import structs

from nodesmith.adapters.kubernetes import KubernetesCluster
from nodesmith.control.agenda import Step, amend_agenda
from nodesmith.control.draining.orchestration import step
from nodesmith.control.draining.work import Work
from nodesmith.control.ports import KubernetesError, Superseded
from nodesmith.control.registry import Registry
from nodesmith.control.tick import visit
from nodesmith.disruption.layout import Layout
from nodesmith.sandbox.pod_runner import STARTS_IN
from nodesmith.sandbox.scenes import add_pool
from tests.moves.test_emergencies import notify, running
from tests.support.draining import (
    app,
    assert_nothing_left,
    configure,
    journal,
    settle,
    stages,
    wasteful,
)
from tests.support.objects import pod
from tests.support.worlds import events, skim, wait

SLOW = {STARTS_IN: "40"}


def test_a_node_that_another_move_is_filling_is_still_judged_by_its_pods(sim):
    (node,) = wasteful(sim, 1, app("web", 2))
    wait(sim, lambda: stages(sim) == ["tainted"])
    sim.kubectl.apply(pod("bare", "100m", nodeName=node))
    with patch("nodesmith.control.agenda.Drain.destinations", return_value={node}):
        amend_agenda(sim.store, sim.cluster.id, _add_an_idle_drain)
        wait(sim, lambda: journal(sim, "drain-called-off") or events(sim, "Evicted"))
    assert events(sim, "Evicted") == []
    assert "has no controller" in journal(sim, "drain-called-off")[0]


def _add_an_idle_drain(agenda):
    (drain,) = agenda.drains.values()
    move = Step(remove=["elsewhere"], launch=[], placement={})
    agenda.drains["other"] = structs.replace(drain, id="other", steps=[move])


def test_a_step_that_stalled_after_renewing_its_lease_does_not_take_the_drain_back(sim):
    wasteful(sim, 1, app("api", annotations=SLOW))
    wait(sim, lambda: stages(sim) == ["launching"])
    with visit(sim.app.ports, sim.app.settings, sim.cluster.id, "another-lease") as tick:
        (drain,) = tick.agenda.drains.values()
        stalled = Work(tick, drain)
        wait(sim, lambda: stages(sim) == ["evicting"])
        with patch.object(tick, "keep_lease"), pytest.raises(Superseded):
            stalled.save()
    assert stages(sim) == ["evicting"]


def test_the_orchestration_ends_when_the_policy_is_deleted(sim):
    wasteful(sim, 1, app("api", annotations=SLOW))
    wait(sim, lambda: stages(sim) == ["evicting"])
    assert sim.host.hub.running
    Registry(sim.store).remove(sim.cluster.id)
    sim.run(60)
    assert not sim.host.hub.running


def test_events_that_cannot_be_written_slow_no_eviction(sim):
    wasteful(sim, 1, *(app(name, 2) for name in "abc"))
    before = {each["metadata"]["uid"] for each in sim.user_pods()}
    with patch.object(KubernetesCluster, "tell", side_effect=KubernetesError("403")):
        wait(sim, lambda: sim.agenda().moved)
        assert len(sim.agenda().moved) == 3
        settle(sim)
    assert before.isdisjoint(each["metadata"]["uid"] for each in sim.user_pods())


def test_a_spot_notice_is_answered_while_another_drain_is_taking_a_step(sim):
    (vm,) = running(sim, 1, "spot")
    assert sim.store.lease(f"clusters/{sim.cluster.id.key}/drain-lease", 60)
    notify(sim, vm.name, "Preempt", 25)
    sim.tick()
    assert len(events(sim, "Evicted")) == 1


def test_a_pod_that_was_released_late_is_readopted_where_no_node_is_ours(sim):
    configure(sim, "observe")
    amend_agenda(sim.store, sim.cluster.id, lambda a: a.note(sim.clock.now(), "drain-undone", ""))
    add_pool(sim, "theirs", "D4s_v5", 1)
    sim.kubectl.apply(app("web"))
    wait(sim, lambda: sim.user_pods("Running"))
    (released,) = (each["metadata"] for each in sim.user_pods())
    mark = f"{int(sim.clock.now().timestamp())}.{released['labels']['pod-template-hash']}"
    own = {"pod-template-hash": None, "nodesmith.io/released": mark}
    sim.kubectl.patch("Pod", released["name"], {"metadata": {"labels": own}})
    skim(sim, 1200)
    assert len(sim.user_pods()) == 1
    assert_nothing_left(sim)


def test_a_second_look_that_outlasts_the_lease_keeps_it(sim, monkeypatch):
    wasteful(sim, 1, app("web", 2))
    wait(sim, lambda: stages(sim) == ["tainted"])
    rehouse, rivals = Layout.rehouse, []

    def slowly(*arguments, **options):
        monkeypatch.undo()
        for _ in range(6):
            sim.clock.sleep(15)
            rivals.append(sim.store.lease(f"clusters/{sim.cluster.id.key}/drain-lease", 60))
        return rehouse(*arguments, **options)

    monkeypatch.setattr(Layout, "rehouse", slowly)
    sim.clock.sleep(5)
    step(sim.app.ports, sim.app.settings, sim.cluster.id, next(iter(sim.agenda().drains)))
    assert (rivals, stages(sim)) == ([None] * 6, ["evicting"])
