import pytest

from nodesmith.sandbox.fixtures import daemon_set, deployment
from tests.support.objects import (
    SKU,
    ZONE,
    node,
    node_affinity,
    node_class,
    node_pool,
    pod,
    require,
    with_resources,
)
from tests.support.planning import plan_of, pods_by, refusal, sizes, warned

GPU_TAINT = {"key": "gpu", "value": "true", "effect": "NoSchedule"}


@pytest.mark.parametrize(
    ("requirement", "size"),
    [
        (require(SKU + "family", "E"), "E2s_v5"),
        (require(SKU + "family", "D", "E", operator="NotIn"), "NC4as_T4_v3"),
        (require(SKU + "gpu-name", operator="Exists"), "NC4as_T4_v3"),
        (require(SKU + "gpu-name", operator="DoesNotExist"), "D2s_v5"),
        (require(SKU + "cpu", "4", operator="Gt"), "D8s_v5"),
        (require(SKU + "memory", "16384", operator="Lt"), "D2s_v5"),
        (require(SKU + "series", "NCas_v3"), "NC4as_T4_v3"),
        (require("beta.kubernetes.io/instance-type", "Standard_E4s_v5"), "E4s_v5"),
    ],
)
def test_a_requirement_means_the_same_on_a_pool_and_on_a_pod(requirement, size):
    assert sizes(plan_of(node_pool("p", requirement), pod("p"))) == [size]
    assert sizes(plan_of(node_pool(), pod("p", affinity=node_affinity([requirement])))) == [size]


def test_terms_are_alternatives_and_the_selector_applies_to_all():
    terms = node_affinity([require(SKU + "family", "X")], [require(SKU + "family", "E")])
    plan = plan_of(node_pool(), pod("p", affinity=terms, nodeSelector={ZONE: "eastus-3"}))
    assert (sizes(plan), pods_by(plan, "zone")) == (["E2s_v5"], {"eastus-3": 1})


def test_an_empty_term_matches_nothing():
    plan = plan_of(node_pool(), node("n"), pod("p", affinity=node_affinity([])))
    assert refusal(plan)[0] == "node-affinity"


def test_pods_that_need_different_zones_do_not_share_a_node():
    pods = (pod(f"p{z}", "100m", nodeSelector={ZONE: f"eastus-{z}"}) for z in (1, 2))
    assert pods_by(plan_of(node_pool(), *pods), "zone") == {"eastus-1": 1, "eastus-2": 1}


def test_a_custom_label_is_found_only_on_a_pool_that_sets_it():
    wanting = pod("p", nodeSelector={"team": "a"})
    plan = plan_of(node_pool("plain"), node_pool("team", labels={"team": "a"}), wanting)
    assert pods_by(plan, "nodePool") == {"team": 1}
    assert refusal(plan_of(node_pool("plain"), wanting)) == (
        "node-affinity",
        "NodePool plain has no node with team In [a], which the pod requires; "
        "add that label to the NodePool's template.",
    )


@pytest.mark.parametrize(
    "open_key", [require("team", "a", "b"), require("team", operator="Exists")]
)
def test_a_node_takes_one_value_of_a_label_that_its_pool_leaves_open(open_key):
    pods = (pod(f"{team}{i}", "100m", nodeSelector={"team": team}) for team in "ab" for i in "12")
    plan = plan_of(node_pool("p", open_key), *pods)
    assert sorted(new["pods"] for new in plan["nodes"]) == [
        ["default/a1", "default/a2"],
        ["default/b1", "default/b2"],
    ]


def test_a_pod_pinned_to_a_host_gets_no_new_node():
    pinned = pod("p", nodeSelector={"kubernetes.io/hostname": "gone"})
    assert refusal(plan_of(node_pool(), pinned))[0] == "node-affinity"


def test_a_preference_is_met_where_it_can_be_and_never_leaves_a_pod_out():
    wishes = [(9, require(ZONE, "mars-1")), (5, require(SKU + "family", "E"))]
    wishful = deployment("w", 2, "1500m", affinity=node_affinity(preferred=wishes))
    assert sizes(plan_of(node_pool(), wishful))[0].startswith("E")
    scarce = node_pool("e", require(SKU + "family", "E"), limits={"cpu": 2})
    plan = plan_of(scarce, node_pool("d", require(SKU + "family", "D")), wishful)
    assert pods_by(plan, "nodePool") == {"d": 1, "e": 1}


@pytest.mark.parametrize(
    ("toleration", "tolerated"),
    [
        ({"operator": "Exists"}, True),
        ({"key": "gpu", "operator": "Exists"}, True),
        ({"key": "gpu", "value": "true"}, True),
        ({"key": "gpu", "value": "false"}, False),
        ({"key": "gpu", "operator": "Exists", "effect": "NoExecute"}, False),
        ({"key": "other", "operator": "Exists"}, False),
    ],
)
def test_a_taint_keeps_out_pods_that_do_not_tolerate_it(toleration, tolerated):
    plan = plan_of(node_pool(template={"taints": [GPU_TAINT]}), pod("p", tolerations=[toleration]))
    assert bool(plan["nodes"]) == tolerated
    assert tolerated or "gpu=true:NoSchedule" in refusal(plan)[1]


def test_a_soft_taint_makes_a_pool_the_last_resort():
    soft = node_pool("soft", template={"taints": [GPU_TAINT | {"effect": "PreferNoSchedule"}]})
    dear = node_pool("dear", require(SKU + "family", "E"))
    assert pods_by(plan_of(soft, dear, pod("p")), "nodePool") == {"dear": 1}
    assert pods_by(plan_of(soft, pod("p")), "nodePool") == {"soft": 1}


def test_a_pod_too_large_is_told_the_most_there_is():
    assert refusal(plan_of(node_pool("p"), pod("p", "16"))) == (
        "resources",
        "NodePool p has no size with 16 CPU to spare after DaemonSets: the most is 15.74 CPU, "
        "on Standard_D16s_v5; request at most 15.74 CPU.",
    )


def test_every_pool_gives_its_reason_and_the_closest_comes_first():
    pools = [node_pool("a", template={"taints": [GPU_TAINT]}), node_pool("b", limits={"cpu": 0})]
    code, reason = refusal(plan_of(*pools, node_pool("c", replicas=1), pod("p")))
    assert code == "limit"
    assert [part.split()[0] for part in reason.split("NodePool ")[1:]] == ["b", "a", "c"]


def test_a_node_class_setting_rules_out_sizes_that_lack_it():
    arm = node_pool("p", require("kubernetes.io/arch", "arm64"))
    streaming = node_class(artifactStreaming={"enabled": True})
    assert "artifactStreaming" in refusal(plan_of(arm, streaming, pod("p")))[1]


def test_present_nodes_are_filled_before_any_is_bought():
    plan = plan_of(node_pool(), node("n"), pod("old", "1", nodeName="n"), deployment("w", 4, "1"))
    assert plan["existing"] == [{"name": "n", "pods": [f"default/w-{i}" for i in range(3)]}]
    assert [new["pods"] for new in plan["nodes"]] == [["default/w-3"]]


@pytest.mark.parametrize(
    "others",
    [
        [node("n", ready=False)],
        [node("n", unschedulable=True)],
        [node("n", taints=[GPU_TAINT])],
        [node("n", pods=1), pod("old", "1m", nodeName="n")],
        [node("n"), daemon_set("due", "3500m", "1Mi")],
        [node("n"), pod("preemptor", "3500m", status={"nominatedNodeName": "n"})],
    ],
)
def test_a_node_that_cannot_take_the_pod_is_passed_over(others):
    plan = plan_of(node_pool(), *others, pod("p"))
    assert (plan["existing"], len(plan["nodes"])) == ([], 1)


def test_a_finished_pod_holds_no_room():
    done = pod("done", "4", nodeName="n", status={"phase": "Succeeded"})
    assert plan_of(node_pool(), node("n"), done, pod("p", "4"))["nodes"] == []


def test_karpenters_launches_in_flight_count_as_capacity():
    claim = node("claim") | {"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim"}
    assert plan_of(node_pool(), claim, pod("p"))["existing"][0]["name"] == "claim"


@pytest.mark.parametrize(
    ("fields", "rule"),
    [
        ({"resourceClaims": [{"name": "c"}]}, "resource claims"),
        ({"runtimeClassName": "kata"}, "RuntimeClass kata"),
    ],
)
def test_a_rule_that_is_not_checked_gets_a_warning_that_names_the_pod(fields, rule):
    assert warned(plan_of(node_pool(), pod("odd", **fields)), rule, "default/odd")


def test_ordinary_pods_get_no_warning():
    ordinary = with_resources(pod("p", volumes=[{"emptyDir": {}}]), limits={"memory": "2Gi"})
    assert plan_of(node_pool(), node_class(), ordinary)["warnings"] == []
