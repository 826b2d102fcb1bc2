import json
import re

import pytest
import yaml

import nodesmith
from nodesmith.model.merging import merged
from nodesmith.sandbox import fixtures
from tests.support.command import answer
from tests.support.command import nodesmith as command
from tests.support.draining import PROTECTED, app
from tests.support.migrating import check, run_workloads
from tests.support.reference_data import ROOT

EXAMPLE = ROOT / "examples/aks.json"
KUBENET = json.loads(EXAMPLE.read_text())
SYSTEM, APPS = KUBENET["agentPoolProfiles"]
OVERLAY = {
    "networkProfile": {
        "networkPlugin": "azure",
        "networkPluginMode": "overlay",
        "networkPolicy": None,
    }
}
SUBNET = "/subscriptions/0/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/v/subnets/s"
NAP_STEPS = [
    "disable-autoscaler-apps",
    "enable-nap",
    "verify-nap",
    "apply-nodepools",
    "drain-apps",
    "delete-apps",
]


@pytest.fixture
def preflight(tmp_path):
    def run(*patches, objects=(), to="nap", **flags):
        cluster = KUBENET
        for patch in patches:
            cluster = merged(cluster, patch)
        (tmp_path / "aks.json").write_text(json.dumps(cluster))
        (tmp_path / "objects.yaml").write_text(yaml.safe_dump_all(objects))
        files = [tmp_path / "objects.yaml"] * bool(objects)
        return nodesmith.check_migration(tmp_path / "aks.json", files, to=to, **flags)

    return run


def apps(**settings):
    return {"agentPoolProfiles": [SYSTEM, APPS | settings]}


def network(**settings):
    return {"networkProfile": settings}


def ids(plan):
    return [step["id"] for step in plan["steps"]]


def codes(plan, key="blockers"):
    return sorted({each["code"] for each in plan[key]})


def test_the_command_keeps_to_its_contract():
    flags = ("migrate", "check", "--cluster-file", EXAMPLE, "--to", "nap")
    plan = answer(*flags, "--cilium")
    assert ids(plan) == ["remove-network-policy", "move-to-overlay", "move-to-cilium", *NAP_STEPS]
    assert [step["id"] for step in plan["steps"] if step["irreversible"]] == [
        "move-to-overlay",
        "move-to-cilium",
        "delete-apps",
    ]
    assert {"quota", "pdb", "version"} <= set(codes(plan, "unchecked")) and not plan["blockers"]
    assert plan == nodesmith.check_migration(EXAMPLE, to="nap", cilium=True)
    assert "Fix: Ask for Cilium too" in command(*flags, expect=1).stdout
    assert "Invalid enum value 'moon'" in command(*flags[:-1], "moon", expect=2).stderr


def test_arms_body_gives_the_same_plan_as_azs(preflight, tmp_path):
    text = (
        json.dumps(KUBENET)
        .replace("SizeGb", "SizeGB")
        .replace("osSku", "osSKU")
        .replace("Rbac", "RBAC")
    )
    properties = json.loads(text)
    own = {key: properties.pop(key) for key in ("name", "location", "identity", "resourceGroup")}
    (tmp_path / "arm.json").write_text(json.dumps(own | {"properties": properties}), "utf-16")
    assert nodesmith.check_migration(tmp_path / "arm.json", to="nap") == preflight()


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"name": 3}', "[{}, {}]", "{", "kind: Pod"])
def test_a_file_that_is_no_cluster_is_named(tmp_path, text):
    (tmp_path / "aks.json").write_text(text)
    with pytest.raises(nodesmith.InputError, match=r"aks\.json"):
        nodesmith.check_migration(tmp_path / "aks.json", to="nap")


def test_a_half_migrated_cluster_goes_on_from_where_it_is(preflight):
    assert ids(preflight(OVERLAY)) == NAP_STEPS
    assert ids(preflight(OVERLAY, cilium=True)) == ["move-to-cilium", *NAP_STEPS]
    nap = {"nodeProvisioningProfile": {"mode": "Auto"}}
    fixed = apps(enableAutoScaling=False, count=0)
    assert ids(preflight(OVERLAY, nap, fixed))[-1:] == ["delete-apps"]
    assert ids(preflight(OVERLAY, nap, {"agentPoolProfiles": [SYSTEM]})) == []


@pytest.mark.parametrize(
    ("patches", "expected"),
    [
        ([{"identity": {"type": "SystemAssigned"}}], ["identity"]),
        ([OVERLAY, {"identity": {"type": "SystemAssigned"}}], []),
        ([OVERLAY, {"identity": None}], ["identity"]),
        (
            [OVERLAY, {"servicePrincipalProfile": {"clientId": "msi"}, "windowsProfile": {"a": 1}}],
            [],
        ),
        ([{"currentKubernetesVersion": "1.26.6"}], ["version"]),
        ([apps(osType="Windows")], ["windows"]),
        ([apps(podSubnetId="/a/subnet")], ["network"]),
        ([network(ipFamilies=["IPv4", "IPv6"])], ["network"]),
        ([network(loadBalancerSku="Basic")], ["network"]),
        ([network(podCidr="10.244.0.0/22")], ["network"]),
        ([network(podCidr="10.0.0.0/8")], ["network"]),
        ([OVERLAY, {"nodeProvisioningProfile": {"mode": "Auto"}}], ["network"]),
        ([{"enableRbac": False}], ["rbac"]),
        ([{"powerState": {"code": "Stopped"}, "identity": None}], ["cluster-stopped", "identity"]),
    ],
)
def test_each_setting_that_aks_would_refuse_is_a_blocker_with_a_fix(preflight, patches, expected):
    plan = preflight(*patches, cilium=True)
    assert codes(plan) == expected and all(each["fix"] for each in plan["blockers"])


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([app("a", 2), fixtures.pod_budget("a", minAvailable=1)], []),
        ([app("a", 2), fixtures.pod_budget("a", minAvailable=2)], ["pdb"]),
        ([app("a", 2), fixtures.pod_budget("a", maxUnavailable=0)], ["pdb"]),
        ([app("a", nodeSelector={"kubernetes.azure.com/agentpool": "apps"})], ["pinned-pod"]),
        ([app("a", nodeSelector={"team": "nobody"})], ["no-room"]),
        ([app("a", cpu="500")], ["no-room"]),
        ([app("a", annotations=PROTECTED)], ["do-not-disrupt"]),
    ],
)
def test_so_is_each_workload_that_could_not_move(preflight, objects, expected):
    assert codes(preflight(OVERLAY, objects=objects)) == expected


def test_a_proposed_nodepool_stands_in_for_its_agent_pool(preflight, tmp_path):
    own = apps(
        nodeLabels={"team": "a"},
        nodeTaints=["team=a:NoSchedule"],
        osSku="AzureLinux",
        vnetSubnetId=SUBNET,
    )
    pods = app("a", 8, nodeSelector={"team": "a"}, tolerations=[{"key": "team", "value": "a"}])
    plan = preflight(OVERLAY, own, objects=[pods])
    node_class, node_pool = (body["spec"] for body in plan["proposed"])
    assert (node_class["imageFamily"], node_class["vnetSubnetID"]) == ("AzureLinux", SUBNET)
    assert node_pool["limits"] == {"cpu": "96"}
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all([*plan["proposed"], pods]))
    bought = nodesmith.plan(tmp_path / "all.yaml")
    system, old = 2 * 0.192, 6 * 0.384
    assert not bought["unschedulable"]
    assert list(plan["cost"].values()) == pytest.approx(
        [system + old, system + bought["usdPerHour"]]
    )


def test_pods_of_other_nodes_say_nothing_of_the_cost_afterwards():
    plan = nodesmith.check_migration(EXAMPLE, ROOT / "examples/running.yaml", to="nap")
    assert plan["cost"]["afterUsdPerHour"] is None and {"cost", "pods"} < {
        *codes(plan, "unchecked")
    }


def test_written_nodepools_are_created_in_place_of_the_proposed(preflight):
    plan = preflight(
        OVERLAY, objects=list(map(yaml.safe_load, [fixtures.NODE_CLASS, fixtures.NODE_POOL]))
    )
    assert "Create NodePools default" in [step["title"] for step in plan["steps"]]


def test_each_change_is_spelt_for_az_terraform_and_bicep(preflight):
    steps = {
        step["id"]: step for step in preflight({"resourceGroup": "a (b)"}, cilium=True)["steps"]
    }
    assert steps["move-to-cilium"]["commands"] == [
        "az aks update --resource-group 'a (b)' --name shop "
        "--network-dataplane cilium --network-policy cilium"
    ]
    off = steps["disable-autoscaler-apps"]["changes"]
    assert [(each["before"], each["terraform"], each["bicep"]) for each in off[::2]] == [
        (True, "body.properties.enableAutoScaling = false", "properties.enableAutoScaling: false"),
        (12, "remove body.properties.maxCount", "remove properties.maxCount"),
    ]
    assert (
        steps["enable-nap"]["changes"][0]["bicep"]
        == "properties.nodeProvisioningProfile.mode: 'Auto'"
    )


def test_a_live_cluster_also_shows_its_quota_features_and_bare_pods(shop):
    assert codes(check(shop, to="nap"), "unchecked") == ["version"]
    assert codes(check(shop, to="nap", sideBySide=True)) == ["feature", "toleration"]
    (few,) = check(shop, to="pool", pools=["old"], target="new", count=1)["blockers"]
    assert few["reason"].endswith("1 node(s) of new are too few.")
    shop.cloud.quota["cores"] = 17
    assert codes(check(shop, to="nap")) == ["quota"]
    (short,) = check(shop, to="pool", pools=["old"], target="new", count=3)["blockers"]
    assert re.search("need 12 vCPUs .* has 1 free", short["reason"])
    shop.kubectl.apply(
        {"kind": "Pod", "metadata": {"name": "bare"}, "spec": fixtures.pod_spec("1m", memory="1Mi")}
    )
    run_workloads(shop)
    assert "bare-pod" in codes(check(shop, to="nap"))


def crowd_and_node_pool():
    """Pods that one small node would hold, if it took 250. The AKSNodeClass sets no maxPods."""
    node_pool, node_class = map(yaml.safe_load, (fixtures.NODE_POOL, fixtures.NODE_CLASS))
    node_class["spec"].pop("maxPods", None)
    return [app("crowd", 200, "1m", memory="1Mi"), node_pool, node_class]


def test_new_nodes_hold_as_many_pods_as_the_network_will_allow(preflight):
    def cost(*patches, **flags):
        plan = preflight(*patches, objects=crowd_and_node_pool(), **flags)
        return plan["cost"]["afterUsdPerHour"]

    flat = network(networkPlugin="azure", networkPolicy=None)
    assert cost(flat) > cost(OVERLAY)
    # A kubenet cluster is on the overlay by the time that NAP launches anything.
    assert cost(network(networkPolicy=None)) == cost(OVERLAY)


def test_so_they_do_in_a_live_cluster(shop):
    run_workloads(shop, app("crowd", 60, "1m", memory="1Mi"))
    request = {"to": "nap", "manifests": crowd_and_node_pool()[1:]}
    shop.kubectl.delete("AKSNodeClass", "default")
    on_overlay = check(shop, **request)["cost"]["afterUsdPerHour"]
    del shop.cluster.network["networkPluginMode"], shop.cluster.network["podCidr"]
    assert check(shop, **request)["cost"]["afterUsdPerHour"] > on_overlay
