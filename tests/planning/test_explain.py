from functools import partial

import pytest
import yaml

import nodesmith
from nodesmith.sandbox.fixtures import deployment
from tests.support import command
from tests.support.objects import (
    SKU,
    ZONE,
    node,
    node_affinity,
    node_pool,
    only_size,
    pod,
    require,
    with_resources,
)
from tests.support.planning import CATALOG, plan_of, refusal, through_files


def explain(name, *objects, catalog=CATALOG, **options):
    return through_files(partial(nodesmith.explain, name), objects, catalog, **options)


def test_a_limit_is_given_with_its_numbers_and_the_least_that_would_do():
    batch = node_pool("batch", only_size("D8s_v5", "D16s_v5"), limits={"cpu": 100})
    full = node("n", "96", labels={"karpenter.sh/nodepool": "batch"}, unschedulable=True)
    answer = explain("p", batch, full, pod("p"))
    assert answer["reason"] == (
        "NodePool batch is at 96 of its 100 CPU limit, and the smallest size that fits has 8; "
        "raise spec.limits.cpu to 104."
    )
    assert (answer["code"], answer["reason"]) == refusal(plan_of(batch, full, pod("p")))
    batch["spec"]["limits"]["cpu"] = 104
    assert explain("p", batch, full, pod("p"))["outcome"] == "new-node"


def test_quota_is_given_with_what_to_ask_for():
    catalog = (
        "name,family,vcpus,memory_gib,usd_per_hour,family_vcpus_free\nStandard_D8s_v5,dsv5,8,32,1,6"
    )
    reason = explain("p", node_pool(), pod("p"), catalog=catalog)["reason"]
    assert "has 6 vCPUs of dsv5 quota left" in reason
    assert "ask Azure for 2 more" in reason


@pytest.mark.parametrize(
    ("waiting", "fix"),
    [
        (pod("p", nodeSelector={ZONE: "eastus-3"}), f"allow {ZONE} eastus-3 in its requirements"),
        (pod("p", nodeSelector={ZONE: "eastus3"}), "the catalogue has eastus-3, and not that"),
        (pod("p", nodeSelector={"team": "paymnts"}), "check the spelling against payments"),
        (pod("p", "6"), f"allow {SKU}cpu 8 in its requirements, and a Standard_D8s_v5 would"),
        (with_resources(pod("p"), limits={"example.com/fpga": 1}), "a node pool of your own"),
        (
            pod("p", affinity=node_affinity([require("accelerator", "gpu")])),
            "request nvidia.com/gpu",
        ),
        (pod("p", nodeSelector={"kubernetes.io/os": "windows"}), "only Linux nodes"),
        (pod("p", os={"name": "windows"}), "only Linux nodes"),
    ],
)
def test_the_reason_ends_with_the_smallest_fix(waiting, fix):
    requirements = require(ZONE, "eastus-1"), require(SKU + "cpu", "2", "4")
    pool = node_pool("p", *requirements, labels={"team": "payments"})
    assert fix in explain("p", pool, waiting)["reason"]


@pytest.mark.parametrize(
    ("name", "outcome", "says"),
    [
        ("web-0", "existing-node", "It fits on n"),
        ("default/web-1", "new-node", "It gets a Standard_D4s_v5 (on-demand, zone eastus-1)"),
        ("pod/old", "not-pending", "It is on n already"),
        ("gated", "not-pending", "scheduling gates"),
    ],
)
def test_a_pod_that_is_not_blocked_is_told_what_it_gets(name, outcome, says):
    pods = pod("old", "1m", nodeName="n"), pod("gated", schedulingGates=[{"name": "queue"}])
    answer = explain(name, node_pool(), node("n"), deployment("web", 2, "3"), *pods)
    assert (answer["outcome"], says in answer["reason"]) == (outcome, True)


def test_a_name_that_fits_no_pod_or_several_is_refused_with_help():
    twins = [pod("p") | {"metadata": {"name": "p", "namespace": name}} for name in "ab"]
    with pytest.raises(nodesmith.InputError, match="name one of a/p, b/p"):
        explain("p", *twins)
    assert explain("p", *twins, namespace="b")["pod"] == "b/p"
    with pytest.raises(nodesmith.InputError, match=r"did you mean default/web-0\?"):
        explain("web", deployment("web", 2))


def test_the_command_prints_a_line_for_each_node_pool():
    text = yaml.safe_dump_all(
        [node_pool("a", limits={"cpu": 0}), node_pool("b", replicas=1), pod("p")]
    )
    lines = command.nodesmith("explain", "p", "-f", "-", input=text).stdout.splitlines()
    assert [line.split()[:2] for line in lines] == [
        ["default/p", "gets"],
        ["NodePool", "a"],
        ["NodePool", "b"],
    ]
    assert "give -f or --kubeconfig" in command.nodesmith("explain", "p", expect=2).stderr
