"""A cluster for each playbook. Each sets its scene, migrates with `go`, and checks the outcome."""

import yaml

from nodesmith.control.registry import Registry
from nodesmith.sandbox import fixtures, scenes
from nodesmith.sandbox.nap_add_on import helm_ownership
from nodesmith.sandbox.real.world import RealWorld
from tests.support.migrating import (
    Migration,
    assert_tidy,
    availability,
    blank,
    check,
    counts,
    hosts,
    run_workloads,
    web,
)
from tests.support.worlds import wait

CRD = "CustomResourceDefinition"
CAS_BLOCK, NAP_BLOCK = (
    {"key": f"autoscaling.azure.com/{side}-block", "operator": "Exists"} for side in ("cas", "nap")
)
# As its chart grants them. Without them, a pod outside kube-system is not taken for Karpenter.
KARPENTERS_RIGHTS = """
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: karpenter}
rules: [{apiGroups: [""], resources: [nodes], verbs: [patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: karpenter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: karpenter}
subjects: [{kind: ServiceAccount, name: karpenter, namespace: default}]
"""
NODE_CLAIM = """
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: default-abcde, labels: {karpenter.sh/nodepool: default}}
spec:
  nodeClassRef: {group: karpenter.azure.com, kind: AKSNodeClass, name: default}
  requirements: []
"""


def uids(world, *kinds):
    return {body["metadata"]["uid"] for kind in kinds for body in world.kubectl.all(kind)}


def settings(world, pool):
    return world.cluster.pools[pool].properties


def mode(world):
    return Registry(world.app.ports.store).policy(world.cluster.id).spec.mode


def one_pool(world, count=2, **own):
    scenes.add_pool(world, "old", "D4s_v5", count, **scenes.autoscaled() | own)

    def are_ready():
        ready = (n["status"]["conditions"][0]["status"] == "True" for n in world.user_nodes())
        return sum(ready) == count and not any(
            "node.kubernetes.io" in t["key"]
            for n in world.user_nodes()
            for t in n["spec"].get("taints", ())
        )

    wait(world, are_ready, with_app=False)


def karpenters_nodes(world, count):
    world.kubectl.apply(fixtures.NODE_POOL)
    for _ in range(count):
        world.nap.launch(yaml.safe_load(fixtures.NODE_POOL), "Standard_D4s_v5")


def autoscaler_to_nap(world, go):
    scenes.three_pools(world, starts_in=1 if isinstance(world, RealWorld) else 10)
    assert go(to="nap", waveSize=2) == [["delete-general", "delete-memory", "delete-batch"]]
    assert (world.cluster.nap, list(world.cluster.pools)) == (True, ["system"])
    assert [host for app in scenes.SERVICES for host in hosts(world, app)] == ["nap"] * scenes.PODS


def side_by_side(world, go):
    world.cloud.features.add("AllowClusterAutoscalerAndNAP")
    one_pool(world)
    run_workloads(world, *web(tolerations=[CAS_BLOCK]))

    def while_both_run(steps):
        if steps == ["move-workloads"]:
            assert world.cluster.nap and settings(world, "old")["enableAutoScaling"]
            world.kubectl.apply(fixtures.deployment("new", 1, "1", tolerations=[NAP_BLOCK]))
            wait(world, lambda: hosts(world, "new") == ["nap"], with_app=False)
            assert hosts(world) == ["old"] * 4

    approved = go(to="nap", sideBySide=True, before_approval=while_both_run)
    assert (approved, hosts(world)) == ([["move-workloads"], ["delete-old"]], ["nap"] * 4)
    assert not world.kubectl.get("NodePool", "old")["spec"]["template"]["spec"].get("taints")


def kubenet_to_nap(world, go):
    cluster = world.cluster
    del cluster.network["networkPluginMode"]
    cluster.network |= {"networkPlugin": "kubenet", "networkPolicy": "calico"}
    cluster.identity = "UserAssigned"
    one_pool(world, 1)
    run_workloads(world, *web(2))
    reimages = ["remove-network-policy", "move-to-overlay", "move-to-cilium"]
    assert go(to="nap", cilium=True) == [reimages, ["delete-old"]]
    assert (cluster.network["networkPluginMode"], cluster.network["networkDataplane"]) == (
        "overlay",
        "cilium",
    )
    assert (cluster.nap, hosts(world)) == (True, ["nap"] * 2)


def karpenter_to_nap(world, go):
    kubectl = world.kubectl
    for crd in kubectl.all(CRD):
        kubectl.patch(CRD, crd["metadata"]["name"], helm_ownership("karpenter-crd"))
    karpenters_nodes(world, 1)
    kubectl.apply(NODE_CLAIM)
    on_system = {"tolerations": [{"operator": "Exists"}], "nodeSelector": {"agentpool": "system"}}
    kubectl.apply(KARPENTERS_RIGHTS)
    run_workloads(world, *web(2), fixtures.deployment("karpenter", 1, "100m", **on_system))
    before = uids(world, CRD, "NodeClaim", "NodePool", "Node")
    pods = {p["metadata"]["uid"] for p in world.user_pods() if "web" in p["metadata"]["name"]}
    assert go(to="nap") == [["disown-crds", "stop-karpenter", "enable-nap"]]
    assert (world.cluster.nap, world.cluster.default_node_pools) == (True, "None")
    assert uids(world, CRD, "NodeClaim", "NodePool", "Node") == before
    assert {pod["metadata"]["uid"] for pod in world.user_pods()} == pods
    kubectl.delete("ClusterRoleBinding", "karpenter")  # The real control plane is used again.


def nap_off(world, go):
    karpenters_nodes(world, 2)
    run_workloads(world, *web())
    world.cluster.nap = True
    assert go(to="fixed") == []
    assert (world.cluster.nap, world.cluster.nap_claims) == (False, {})
    assert [host[:2] for host in hosts(world)] == ["fx"] * 4
    assert not world.kubectl.get("NodePool", "default")["spec"].get("limits")


def pool_to_pool(world, go):
    one_pool(world, nodeLabels={"team": "shop"}, tags={"owner": "shop"})
    run_workloads(world, *web(nodeSelector={"team": "shop"}))
    approved = go(to="pool", pools=["old"], target="new", vmSize="Standard_D8as_v5")
    assert (approved, counts(world), hosts(world)) == ([["delete-old"]], {"new": 1}, ["new"] * 4)
    new = settings(world, "new")
    assert (new["tags"], new["enableAutoScaling"], new["maxCount"]) == ({"owner": "shop"}, True, 5)


def provision_and_back(world, go):
    one_pool(world)
    run_workloads(world, *web())
    before = uids(world, "Node")
    assert (go(to="provision"), mode(world)) == ([], "provision")
    world.kubectl.apply(fixtures.deployment("large", 1, "6"))
    wait(world, lambda: len(world.user_pods("Running")) == 5)
    (own,) = counts(world).keys() - {"old"}
    nodes = uids(world, "Node")
    assert (go(to="autoscaler"), mode(world)) == ([], "observe")
    assert before < nodes == uids(world, "Node")
    assert all(settings(world, pool)["enableAutoScaling"] for pool in ("old", own))
    assert not settings(world, own).get("tags")


PLAYBOOKS = [
    autoscaler_to_nap,
    side_by_side,
    kubenet_to_nap,
    karpenter_to_nap,
    nap_off,
    pool_to_pool,
    provision_and_back,
]


def play(playbook, world, watch=None):
    watch = watch or availability(world)

    def go(before_approval=lambda steps: None, **request):
        migration = Migration(world, request["to"], **request)
        approved = migration.finish(watch, before_approval)
        assert_tidy(world)
        if request["to"] != "pool":  # Its source is gone.
            assert check(world, **request)["steps"] == []
        return approved

    playbook(blank(world), go)
