"""A move that fails costs its own workload a pause, and nobody else."""

from nodesmith.control.agenda import amend_agenda
from nodesmith.sandbox.pod_runner import STAY_PENDING
from tests.support.draining import app, journal, names, node_of, settle, stages, wasteful
from tests.support.objects import manifest, pod
from tests.support.worlds import said, skim, wait


def in_namespace(sim, namespace, body):
    sim.kubectl.apply(manifest("v1", "Namespace", namespace))
    return body | {"metadata": body["metadata"] | {"namespace": namespace}}


def never_starts(name):
    return app(name, annotations={STAY_PENDING: "true"})


def test_a_deployment_whose_new_pods_never_start_keeps_only_its_own_node(sim):
    wasteful(sim, 3, app("bad"), app("web", 2), drain_deadline="2m")
    own = node_of(sim, "bad")
    others = set(names(sim)) - {own}
    sim.kubectl.apply(never_starts("bad"))
    settle(sim, quiet=300)
    assert (own in names(sim), others & set(names(sim)), said(sim, "resting")) == (True, set(), [])
    assert list(sim.agenda().held_workloads) == ["default/Deployment/bad"]


def test_it_is_tried_again_after_six_hours_and_then_left_for_a_day(sim):
    wasteful(sim, 1, app("bad"), drain_deadline="2m")
    sim.kubectl.apply(never_starts("bad"))
    for hours, tries in ((0, 1), (5, 1), (1, 2), (23, 2), (1, 3)):
        sim.clock.sleep(hours * 3600)
        settle(sim, quiet=200)
        assert len(journal(sim, "drain-called-off")) == tries


def test_consolidation_rests_once_pods_of_two_namespaces_have_failed(sim):
    wasteful(sim, 2, app("bad"), drain_deadline="2m")
    sim.kubectl.apply(in_namespace(sim, "other", app("worse")))
    wait(sim, lambda: len(sim.kubectl.all("Pod", "metadata.namespace=other")) == 1, with_app=False)
    sim.run(30, with_app=False)
    sim.kubectl.apply(never_starts("bad"), in_namespace(sim, "other", never_starts("worse")))
    settle(sim, quiet=300)
    assert "several namespaces" in said(sim, "resting")[0]


def fail_a_series_half_way(sim):
    (node,) = wasteful(sim, 1, app("web", 2))
    wait(sim, lambda: stages(sim) == ["tainted"])

    def after_a_first_move(agenda):
        (drain,) = agenda.drains.values()
        drain.moves_made = 1

    amend_agenda(sim.store, sim.cluster.id, after_a_first_move)
    new = set(names(sim)) - {node}
    sim.kubectl.apply(*(pod(f"on-{name}", "1", nodeName=name) for name in new))
    wait(sim, lambda: journal(sim, "drain-called-off"))
    assert "no longer fits" in journal(sim, "drain-called-off")[0]
    for name in new:
        sim.kubectl.delete("Pod", f"on-{name}")
    return node


def test_a_series_that_fails_half_way_is_not_planned_again(sim):
    node = fail_a_series_half_way(sim)
    skim(sim, 3600)
    assert (len(journal(sim, "drain-started")), names(sim)) == (1, [node])


def test_pods_that_only_found_no_room_are_not_a_second_namespace_that_fails(sim):
    node = fail_a_series_half_way(sim)
    skim(sim, 3600)
    sim.kubectl.patch("Node", node, {"spec": {"unschedulable": True}})
    sim.kubectl.apply(in_namespace(sim, "other", app("bad")), pod("large", "14"))
    wait(sim, lambda: len(sim.user_pods("Running")) == 4)
    sim.kubectl.apply(in_namespace(sim, "other", never_starts("bad")))
    sim.kubectl.delete("Pod", "large")
    wait(sim, lambda: "other/Deployment/bad" in sim.agenda().held_workloads)
    assert (len(sim.agenda().held_workloads), sim.agenda().rest) == (2, None)
