"""Setting the requests of a Deployment that has opted in, and putting them back."""

import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from nodesmith.model.maintenance import Disruption
from nodesmith.model.policy import Rightsizing
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.metrics_server import USES
from nodesmith.sandbox.real.tools import programs
from tests.support.draining import PROTECTED, SATURDAY, alerts, app, journal, pods_of, ready
from tests.support.fleets import sample
from tests.support.in_process import asked, command
from tests.support.objects import with_resources
from tests.support.worlds import Crash, crash, intercepted, run_pods, wait

BEFORE = {
    "requests": {"cpu": "1500m", "memory": "1Gi"},
    "limits": {"cpu": "1500m", "memory": "1Gi"},
}


def workload(name="web", replicas=2, wish="apply", annotations=None, **fields):
    body = app(
        name, replicas, annotations={USES: "cpu=100m,memory=200Mi"} | (annotations or {}), **fields
    )
    body["metadata"]["annotations"] = {"nodesmith.io/rightsize": wish} if wish else {}
    return with_resources(body, **BEFORE)


def begin(world, *objects, mode="provision", history="10m", watch="1h", **spec):
    world.grant("provision", "rightsizing")
    world.kubectl.apply(*objects)
    run_pods(world, sum(each["spec"].get("replicas", 0) for each in objects))
    settings = Rightsizing(min_history=history, watch=watch)
    world.register(mode, rightsizing=settings, disruption=Disruption(), **spec)


def resources(world, name="web"):
    return world.kubectl.get("Deployment", name)["spec"]["template"]["spec"]["containers"][0][
        "resources"
    ]


def status(sim):
    return asked(sim, "rightsize")["clusters"][0]["workloads"][0]["status"]


def resized(sim):
    begin(sim, workload())
    sample(sim, 3)
    sim.run(200)
    assert resources(sim) != BEFORE


def use(world, text):
    for pod in pods_of(world, "web"):
        world.kubectl.patch(
            "Pod", pod["metadata"]["name"], {"metadata": {"annotations": {USES: text}}}
        )


def test_only_what_has_opted_in_is_changed_one_at_a_time_and_then_kept(sim):
    begin(sim, workload("a"), workload("b"), workload("c", wish=""), workload("d", wish="off"))
    sample(sim, 3)
    assert [resources(sim, name) == BEFORE for name in "abcd"] == [False, True, True, True]
    sim.run(200)
    sample(sim, 17)
    assert [resources(sim, name) == BEFORE for name in "abcd"] == [False, False, True, True]
    assert resources(sim, "a")["requests"] == resources(sim, "a")["limits"]
    assert (len(journal(sim, "resized")), len(journal(sim, "resize-kept")), alerts(sim)) == (
        2,
        2,
        [],
    )
    told = command(sim, "rightsize").out
    assert "default/Deployment/d" not in told
    assert "1500m -> 140m, limit too" in told
    assert "Requested and idle: 5.76 CPU (88%)" in told
    assert "Rolling out default/Deployment/a" in command(sim, "history", "--pod", "a").out


@pytest.mark.parametrize(
    ("objects", "spec", "why"),
    [
        ([workload()], {"mode": "observe"}, "observe mode"),
        ([workload()], {"paused": True}, "paused"),
        ([workload(annotations=PROTECTED)], {}, "do-not-disrupt"),
        ([workload(strategy={"type": "Recreate"})], {}, "Recreate"),
        ([workload(strategy={"rollingUpdate": {"maxUnavailable": "100%"}})], {}, "every pod"),
        (
            [workload(replicas=8), fixtures.pod_budget("web", maxUnavailable=1)],
            {},
            "PodDisruptionBudget",
        ),
        ([workload(kind="StatefulSet")], {}, "only a Deployment"),
        ([workload(wish="true")], {}, "should be apply or off"),
    ],
)
def test_what_holds_a_change_back_is_named(sim, objects, spec, why):
    begin(sim, *objects, **spec)
    sample(sim, 4)
    assert why in status(sim)
    assert journal(sim, "resized") == []


def test_it_waits_for_the_window(sim):
    sim.clock.sleep((datetime(2026, 1, 10, 0, 20, tzinfo=UTC) - sim.clock.now()).total_seconds())
    begin(sim, workload(), maintenance=SATURDAY)
    sample(sim, 6)
    assert (resources(sim), "no maintenance window is open" in status(sim)) == (BEFORE, True)
    sample(sim, 3)
    assert resources(sim) != BEFORE


@pytest.mark.parametrize(
    ("uses", "why"),
    [
        ("cpu=100m,memory=600Mi", "run out of memory"),
        ("cpu=140m,memory=200Mi", "lowered CPU limit"),
    ],
)
def test_a_workload_that_suffers_is_put_back_even_while_paused_and_then_left_alone(sim, uses, why):
    resized(sim)
    command(sim, "cluster", "pause", "demo")
    use(sim, uses)
    sample(sim, 2)
    assert resources(sim) == BEFORE
    assert why in alerts(sim)[0]
    command(sim, "cluster", "resume", "demo")
    sim.run(200)
    sample(sim, 6)
    assert (resources(sim), len(ready(sim, "web")), "left alone until" in status(sim)) == (
        BEFORE,
        2,
        True,
    )


def test_new_pods_that_never_become_ready_are_undone_while_the_old_ones_serve(sim):
    begin(sim, workload())
    slow = {"metadata": {"annotations": {"sandbox.nodesmith.io/stay-pending": "true"}}}
    sim.kubectl.patch("Deployment", "web", {"spec": {"template": slow}})
    sample(sim, 9)
    assert (resources(sim), len(ready(sim, "web"))) == (BEFORE, 2)
    assert "is not Ready" in alerts(sim)[0]


def test_somebody_elses_change_is_not_undone_or_fought(sim):
    resized(sim)
    theirs = with_resources(workload(), requests={"cpu": "1", "memory": "1Gi"})
    sim.kubectl.apply(theirs)
    sim.run(200)
    use(sim, "cpu=100m,memory=2Gi")
    sample(sim, 6)
    assert resources(sim)["requests"]["cpu"] == "1"
    assert "commit the patch" in status(sim)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_crash_around_the_write_changes_it_once_and_it_is_still_watched(sim, when):
    begin(sim, workload())
    with intercepted(sim, "kubernetes", "set_fields", **{when: crash}), pytest.raises(Crash):
        sample(sim, 4)
    sample(sim)
    sim.run(200)
    assert resources(sim)["requests"]["cpu"] == "140m"
    use(sim, "cpu=100m,memory=600Mi")
    sample(sim, 2)
    assert resources(sim) == BEFORE


def test_without_the_metrics_api_the_rest_goes_on_and_says_so(sim):
    api = sim.clusters[sim.cluster.id].api
    request = api.request
    api.request = lambda verb, path, *rest: (
        (503, b"") if "metrics.k8s" in path else request(verb, path, *rest)
    )
    sample(sim)
    assert "No usage was sampled" in command(sim, "rightsize").out
    assert asked(sim, "report")["usdPerHour"] == 0.192


@pytest.mark.usefixtures("sampling")
def test_on_real_parts_a_change_rolls_out_and_back_and_kubectl_takes_the_patch(real, tmp_path):
    begin(real, workload(), workload("other", 1, wish=""), history="10s")
    wait(real, lambda: "watched" in command(real, "rightsize").out)
    assert [
        p["spec"]["containers"][0]["resources"]["limits"]["cpu"] for p in ready(real, "web")
    ] == ["140m"] * 2
    command(real, "rightsize", "--patches", tmp_path)
    patch = (
        "patch",
        "deployment",
        "other",
        "--patch-file",
        tmp_path / "default_deployment_other.yaml",
    )
    subprocess.run(
        [programs() / "kubectl", "--kubeconfig", real.plane.kubeconfig, *patch], check=True
    )
    assert resources(real, "other") == resources(real)
    use(real, "cpu=100m,memory=600Mi")
    wait(real, lambda: resources(real) == BEFORE and len(ready(real, "web")) == 2)


def test_a_harmful_change_is_undone_while_azure_is_down(sim):
    resized(sim)
    sim.cloud.throttle.subscription_blocked_until = sim.clock.now() + timedelta(hours=2)
    sample(sim, 3)
    assert "the last sample failed" in command(sim, "rightsize").out
    use(sim, "cpu=100m,memory=600Mi")
    sample(sim, 2)
    assert resources(sim) == BEFORE
