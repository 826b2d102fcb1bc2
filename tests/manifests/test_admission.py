"""What a pod comes to ask for, once the API server and the kubelet have had their say."""

import pytest

from nodesmith.sandbox.fixtures import daemon_set, deployment
from tests.support.objects import SKU, manifest, node, node_pool, only_size, pod
from tests.support.planning import loads, plan_of, sizes, warned


def limit_range(namespace="default", **fields):
    spec = {"limits": [{"type": "Container", **fields}]}
    return manifest("v1", "LimitRange", "defaults", namespace, spec=spec)


def bare(body, **resources):
    spec = body["spec"].get("template", body)["spec"]
    spec["containers"][0]["resources"] = resources
    return body


def milli_cpu(*objects):
    (new,) = plan_of(node_pool(), *objects)["nodes"]
    return new["requested"]["milliCpu"]


@pytest.mark.parametrize(
    ("fields", "own", "expected"),
    [
        ({"defaultRequest": {"cpu": "1"}, "default": {"cpu": "2"}}, {}, 1000),
        ({"default": {"cpu": "2"}, "max": {"cpu": "3"}}, {}, 2000),
        ({"max": {"cpu": "3"}, "min": {"cpu": "1"}}, {}, 3000),
        ({"min": {"cpu": "1"}}, {}, 1000),
        ({"defaultRequest": {"cpu": "1"}}, {"limits": {"cpu": "3"}}, 3000),
        ({"defaultRequest": {"cpu": "1"}}, {"requests": {"cpu": "0"}}, 0),
        ({"defaultRequest": {"cpu": "1"}, "namespace": "other"}, {}, 0),
    ],
)
def test_a_limit_range_fills_in_what_a_container_leaves_out(fields, own, expected):
    assert milli_cpu(bare(deployment("w", 1), **own), limit_range(**fields)) == expected


def test_a_limit_range_reaches_daemon_sets_but_not_pods_that_exist_already():
    admitted = bare(pod("p"))
    admitted["metadata"]["uid"] = "1"
    ranges = [limit_range(name, default={"cpu": "1"}) for name in ("default", "kube-system")]
    assert milli_cpu(admitted, bare(daemon_set("d", "0", "0")), *ranges) == 1000


def test_a_daemon_set_takes_what_its_newest_pod_does_and_is_missed_if_only_pods_show_it():
    pods = []
    for day, cpu in ((1, "900m"), (2, "500m")):
        owner = [{"kind": "DaemonSet", "name": "agent"}]
        own = pod(f"d{day}", cpu, nodeName="n", status={"startTime": f"2026-01-0{day}T00:00:00Z"})
        own["metadata"] |= {"namespace": "kube-system", "ownerReferences": owner}
        pods.append(own)
    assert milli_cpu(daemon_set("agent", "100m", "1Mi"), *pods, pod("p", "1")) == 1500
    assert warned(plan_of(*pods, pod("p")), "keep no room", "kube-system/agent")


def test_a_runtime_class_adds_its_overhead_and_its_selector():
    fields = {
        "overhead": {"podFixed": {"cpu": "250m"}},
        "scheduling": {"nodeSelector": {SKU + "family": "E"}},
    }
    kata = manifest("node.k8s.io/v1", "RuntimeClass", "kata", **fields)
    plan = plan_of(node_pool(), kata, pod("p", runtimeClassName="kata"))
    assert (sizes(plan), plan["nodes"][0]["requested"]["milliCpu"]) == (["E2s_v5"], 1250)
    assert not warned(plan, "RuntimeClass")


def test_a_priority_class_decides_who_gets_the_last_node():
    urgent = manifest("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=10)
    workloads = deployment("a", 1, "3"), deployment("b", 1, "2", priorityClassName="urgent")
    pool = node_pool("p", only_size("D4s_v5"), limits={"nodes": 1})
    assert loads(plan_of(pool, urgent, *workloads)) == ["b"]


@pytest.mark.parametrize(
    ("desired", "held", "reason", "room_left"),
    [("1", "3", "", False), ("3", "1", "Deferred", False), ("3", "1", "Infeasible", True)],
)
def test_a_pod_that_is_being_resized_holds_the_larger_amount(desired, held, reason, room_left):
    status = {
        "containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": held}}}],
        "conditions": [{"type": "PodResizePending", "reason": reason}],
    }
    resized = pod("old", desired, nodeName="n", status=status)
    assert bool(plan_of(node_pool(), node("n"), resized, pod("p", "2"))["existing"]) == room_left
