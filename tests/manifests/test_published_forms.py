"""Forms that guides publish and the CRDs refuse: each is converted, refused or explained."""

import pytest

import nodesmith
from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import (
    CAPACITY,
    SKU,
    ZONE,
    manifest,
    node,
    node_class,
    node_pool,
    pod,
    require,
    spread,
)
from tests.support.planning import plan_of, pods_by, refusal, through_files, warned


def pool_with(**disruption):
    pool = node_pool(disruption=disruption)
    del pool["spec"]["template"]["spec"]["expireAfter"]
    return pool


ONLY_TAINTS = node_pool() | {"spec": {"template": {"spec": {"taints": []}}}}
CONVERTED = [
    (pool_with(expireAfter="24h"), "spec.disruption.expireAfter", "template.spec.expireAfter: 24h"),
    (pool_with(consolidationPolicy="WhenUnderutilized"), "Policy", "`WhenEmptyOrUnderutilized`"),
    (pool_with(consolidationPolicy="WhenEmptyOrUnderUtilized"), "Policy", "OrUnderutilized`"),
    (pool_with(budgets=[{"nodes": 5}]), "budgets[0].nodes", 'nodes: "5"'),
    (pool_with(consolidateAfter="1d"), "spec.disruption.consolidateAfter", "`24h`"),
    (pool_with(budgets=[{"schedule": "@daily", "duration": "1d2h"}]), "[0].duration", "`26h`"),
    (ONLY_TAINTS, "spec.template.spec.nodeClassRef", "name: default"),
    (ONLY_TAINTS, "spec.template.spec.requirements", "requirements: []"),
    (node_pool("p", require(CAPACITY, "Spot")), "requirements[0].values", "['spot']"),
    (node_pool("p", require(SKU + "cpu", 4)), "requirements[0].values", "['4']"),
    (node_pool() | {"apiVersion": "karpenter.sh/v1beta1"}, "apiVersion", "karpenter.sh/v1`"),
    (node_class(imageVersion="202311.07.0"), "spec.imageVersion", "the image is not pinned"),
    (node_class(LocalDNS={}), "spec.LocalDNS", "`localDNS`"),
    (node_class(security={"encryptionatHost": True}), "encryptionatHost", "`encryptionAtHost`"),
    (node_class(gpu={"mode": "driver"}), "spec.gpu.mode", "`Driver`"),
    (node_class(linuxOSConfig={"vmSwappiness": 1}), "Config.vmSwappiness", "sysctls.vmSwappiness"),
]


@pytest.mark.parametrize(("body", "path", "form"), CONVERTED, ids=[each[1] for each in CONVERTED])
def test_a_near_miss_is_accepted_with_its_path_and_its_right_form(body, path, form):
    plan = plan_of(body, pod("p"))
    assert plan["nodes"]
    assert warned(plan, path, form), plan["warnings"]
    rewritten = through_files(nodesmith.convert, [body])["objects"]
    again = plan_of(*rewritten, pod("p"))
    assert again["nodes"] == plan["nodes"]
    assert not warned(again, "read as")


def test_a_corrected_setting_takes_effect():
    assert pods_by(
        plan_of(node_pool("p", require(CAPACITY, "Spot")), pod("p")), "capacityType"
    ) == {"spot": 1}
    plan = plan_of(node_class(MaxPods=10), deployment("w", 11, "1m", "1Mi"))
    assert len(plan["nodes"]) == 2


def aws(kind):
    return manifest("karpenter.k8s.aws/v1", kind, "default", spec={})


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (node_pool(disruption={"expireAfter": "1h"}), "it is 1h, and .*expireAfter is Never"),
        (
            pool_with(consolidationPolicy="WhenUnderutilized | WhenEmpty"),
            "none of .*Balanced.*WhenEmpty.*WhenEmptyOrUnderutilized",
        ),
        (pool_with(budgets=[{"reasons": ["Expired"]}]), "'Expired' is none of Drifted, Empty"),
        (aws("EC2NodeClass"), "AKSNodeClass"),
        (node_pool(template={"nodeClassRef": {"group": "karpenter.k8s.aws"}}), "AKSNodeClass"),
        (
            node_pool("p", require("karpenter.k8s.aws/instance-family", "m5")),
            "sku-series or sku-cpu",
        ),
        (aws("AWSNodeTemplate"), "NodePool"),
        (manifest("karpenter.sh/v1alpha5", "Provisioner", "p"), "NodePool"),
        ({"disruption": {"consolidateAfter": "0s"}}, "a fragment needs"),
        (
            "kind: Pod\nspec:\n  terms:\n  - weight: 1\n  preference: {}\n    a: 1",
            r":6:5.*indentation",
        ),
    ],
    ids=range(10),
)
def test_what_cannot_be_guessed_is_refused_with_its_line_and_cause(body, says):
    with pytest.raises(nodesmith.InputError, match=says) as caught:
        plan_of(body)
    assert caught.match(r"input\.yaml:\d+")


WEEKEND = [{"nodes": "50%", "schedule": "0 0 * * sat", "duration": "48h"}, {"nodes": "0"}]


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (node_class(imageFamily="AzureContainerLinux"), "not in the CRD"),
        (node_class(localDNS={"mode": "Required"}), "without both vnetDNSOverrides"),
        (
            node_pool("p", require(SKU + "name", "Standard_A1_v2", "Standard_D2s_v5")),
            "never offers",
        ),
        (node_pool("p", require("kubernetes.azure.com/cluster", "prod")), "node resource group"),
        (pool_with(budgets=WEEKEND), "the smallest budget wins"),
        (pool_with(budgets=WEEKEND), "in UTC, not local time"),
    ],
    ids=range(6),
)
def test_a_doubtful_form_is_accepted_with_a_warning(body, says):
    plan = plan_of(body, pod("p"))
    assert (len(plan["nodes"]), warned(plan, says)) == (1, True)


def test_a_pool_with_no_size_left_says_so():
    plan = plan_of(node_pool("p", require(SKU + "name", "Standard_A1_v2")), pod("p"))
    assert refusal(plan)[0] == "no-size"


@pytest.mark.parametrize(
    ("fields", "says"), [({}, "all 4 pod(s) run in that zone"), ({"minDomains": 3}, "1 of 4 pods")]
)
def test_one_zone_with_a_zonal_spread_is_explained_with_the_counts(fields, says):
    rules = {
        "nodeSelector": {ZONE: "eastus-1"},
        "topologySpreadConstraints": [spread("w", **fields)],
    }
    plan = plan_of(node_pool(), deployment("w", 4, "100m", **rules))
    assert (warned(plan, says), len(plan["unschedulable"])) == (True, 3 * bool(fields))


def test_a_node_whose_drain_has_no_deadline_is_flagged():
    leaving = node("n", labels={"karpenter.sh/nodepool": "default"})
    leaving["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    assert warned(plan_of(node_pool(), leaving), "Node n", "no terminationGracePeriod")


def test_a_pool_that_is_being_wound_down_gets_no_complaint():
    taint = {"key": "karpenter.azure.com/disable", "effect": "NoSchedule"}
    wound_down = node_pool(limits={"cpu": 0}, template={"taints": [taint]})
    del wound_down["spec"]["disruption"]
    assert plan_of(wound_down, node_class())["warnings"] == []
    assert through_files(nodesmith.lint, [wound_down, node_class()])["findings"] == []
