import pytest

from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import node, node_pool, pod
from tests.support.planning import plan_of, warned


def planned(*objects):
    plan = plan_of(node_pool(), *objects)
    return sorted(name for entry in plan["nodes"] + plan["existing"] for name in entry["pods"])


def workload(kind, name, status=None, **spec):
    body = deployment(name, 1, cpu="100m") | {"kind": kind, "status": status or {}}
    body["spec"] = {"template": body["spec"]["template"], **spec}
    return body | {"apiVersion": "batch/v1" if kind == "Job" else "apps/v1"}


def owned(body, kind, owner):
    body["metadata"]["ownerReferences"] = [{"kind": kind, "name": owner, "controller": True}]
    return body


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "ReplicaSet"])
def test_replica_i_of_workload_w_is_named_w_i(kind):
    assert planned(workload(kind, "w", replicas=2)) == ["default/w-0", "default/w-1"]
    assert planned(workload(kind, "w")) == ["default/w-0"]
    assert planned(workload(kind, "w", replicas=0)) == []


@pytest.mark.parametrize(
    ("spec", "status", "pods"),
    [
        ({}, {}, 1),
        ({"parallelism": 5}, {}, 5),
        ({"parallelism": 5, "completions": 2}, {}, 2),
        ({"parallelism": 5, "completions": 9}, {"succeeded": 6}, 3),
        ({"parallelism": 5, "suspend": True}, {}, 0),
        ({}, {"conditions": [{"type": "Failed", "status": "True"}]}, 0),
    ],
)
def test_a_job_runs_as_many_pods_at_once_as_it_has_work_for(spec, status, pods):
    assert len(planned(workload("Job", "j", status, **spec))) == pods


@pytest.mark.parametrize("with_replica_set", [True, False])
def test_a_dump_counts_a_deployment_and_its_pods_once(with_replica_set):
    hashed = {"pod-template-hash": "abc"}
    dump = [
        workload("Deployment", "web", replicas=3),
        node("n"),
        owned(pod("web-abc-x", labels=hashed, nodeName="n"), "ReplicaSet", "web-abc"),
        owned(pod("web-abc-y", labels=hashed), "ReplicaSet", "web-abc"),
    ]
    if with_replica_set:
        dump.append(owned(workload("ReplicaSet", "web-abc", replicas=3), "Deployment", "web"))
    assert planned(*dump) == ["default/web-0", "default/web-abc-y"]


def test_a_stateful_set_is_given_the_ordinals_that_it_lacks():
    running = owned(pod("db-1", nodeName="n"), "StatefulSet", "db")
    stateful = workload("StatefulSet", "db", replicas=3)
    assert planned(stateful, running, node("n")) == ["default/db-0", "default/db-2"]


def test_pods_that_are_not_waiting_for_a_node_get_none():
    gated = pod("gated", schedulingGates=[{"name": "queue"}])
    leaving = pod("leaving")
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    done = pod("done", status={"phase": "Succeeded"})
    assert planned(gated, leaving, done, owned(pod("agent"), "DaemonSet", "d")) == []
    assert warned(plan_of(gated), "scheduling gates", "default/gated")


def container(cpu, field="requests", **fields):
    return {"name": "c", "resources": {field: {"cpu": cpu}}, **fields}


@pytest.mark.parametrize(
    ("spec", "milli_cpu"),
    [
        ({"containers": [container("1"), container("500m")]}, 1500),
        ({"containers": [container("2", "limits")]}, 2000),
        ({"containers": [{"resources": {"requests": {"cpu": 0}, "limits": {"cpu": 2}}}]}, 0),
        ({"initContainers": [container("3")]}, 3000),
        ({"initContainers": [container("1", restartPolicy="Always"), container("2")]}, 3000),
        ({"initContainers": [container("2"), container("500m", restartPolicy="Always")]}, 2000),
        ({"overhead": {"cpu": "250m"}}, 1250),
        ({"resources": {"requests": {"cpu": "3"}}}, 3000),
        ({"resources": {"limits": {"cpu": "3"}}}, 1000),
        ({"containers": [{"name": "c"}], "resources": {"limits": {"cpu": "3"}}}, 3000),
    ],
)
def test_a_pod_is_charged_the_most_that_it_holds_at_once(spec, milli_cpu):
    (new,) = plan_of(node_pool(), pod("p", cpu="1", **spec))["nodes"]
    assert new["requested"]["milliCpu"] == milli_cpu
