"""What a plan makes of CapacityBuffers and static NodePools."""

import pytest

from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import buffer, manifest, node_pool, only_size
from tests.support.planning import plan_of, warned


def headroom(plan):
    return sum("-buffer-" in pod for node in plan["nodes"] for pod in node["pods"])


@pytest.mark.parametrize(
    ("spec", "pods"),
    [
        ({"replicas": 3}, 3),
        ({"replicas": 0}, 0),
        ({"percentage": 25}, 3),
        ({"replicas": 1, "percentage": 50}, 5),
        ({"limits": {"cpu": "4500m"}}, 4),
        ({"replicas": 9, "limits": {"memory": "2Gi"}}, 2),
    ],
)
def test_the_larger_of_replicas_and_percentage_counts_up_to_the_limits(spec, pods):
    plan = plan_of(node_pool(), deployment("web", 10, "1"), buffer("web", **spec))
    assert headroom(plan) == pods


def test_a_pod_template_can_be_the_pattern():
    template = deployment("web", 1, "1")["spec"]["template"]
    own = buffer("web") | {"spec": {"podTemplateRef": {"name": "big"}, "replicas": 2}}
    plan = plan_of(node_pool(), manifest("v1", "PodTemplate", "big", template=template), own)
    assert headroom(plan) == 2


@pytest.mark.parametrize(
    ("spec", "says"),
    [
        ({}, "it needs replicas"),
        ({"replicas": 10**9}, "the limit is 16,384"),
        ({"replicas": 1, "provisioningStrategy": "standby"}, "the only provisioningStrategy"),
        ({"replicas": 1, "podTemplateRef": {"name": "web"}}, "one of podTemplateRef and"),
        ({"replicas": 1, "scalableRef": {"kind": "Deployment", "name": "wb"}}, "wb was not found"),
    ],
)
def test_one_that_cannot_be_followed_is_warned_of_and_the_pods_are_still_planned(spec, says):
    plan = plan_of(node_pool(), deployment("web", 1, "1"), buffer("web", **spec))
    assert (headroom(plan), len(plan["nodes"])) == (0, 1) and warned(plan, says)


def test_the_nodes_of_a_static_pool_are_priced_beside_the_plan():
    plan = plan_of(node_pool("fixed", only_size("D8s_v5"), replicas=3))
    assert plan["nodes"] == [] and warned(plan, "fixed also gets 3 node(s) for $1.200")
