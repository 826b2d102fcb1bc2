"""An object that the API server accepts and nodesmith cannot read is set aside by name."""

import copy
import json
import random

import pytest

from nodesmith.adapters.files import built_in_catalog
from nodesmith.adapters.kube_rest import LISTS
from nodesmith.adapters.kubernetes import KubernetesCluster
from nodesmith.control.ports import KubernetesError
from nodesmith.disruption.pod_budgets import PodBudgets
from nodesmith.disruption.protection import occupant, protection
from nodesmith.disruption.replicas import Replicas
from nodesmith.errors import InputError
from nodesmith.manifests.bundle import Bundle, read_bundle
from nodesmith.manifests.documents import Source
from nodesmith.manifests.workloads import controller_of
from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.planner import make_plan
from nodesmith.rightsizing.subjects import subjects
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.simulated.clock import VirtualClock
from tests.support.objects import (
    apart,
    buffer,
    manifest,
    node,
    node_affinity,
    node_class,
    node_pool,
    pod,
    require,
    spread,
    term,
    with_resources,
)
from tests.support.worlds import make_pending, own_vms, run_pods, said, wait

NOW = VirtualClock().now()
HUGE, YEAR_ZERO = "1e3000", "0000-01-01T00:00:00Z"
ODD_VALUES = [HUGE, YEAR_ZERO, "-1", "", "x" * 300, "0" * 5000 + "5%", -1, 0, 2**31 - 1, 2**70]
ODD_VALUES += [None, True, 0.5, [], {}, [None], {"a": []}]


class Served:
    """Lists whatever it is given, which the simulated cluster's controllers could not stand."""

    def __init__(self, *bodies):
        self.bodies = bodies

    def request(self, method, path, body=None):
        address, _, query = path.partition("?")
        plural = address.rpartition("/")[2]
        kinds = [k for k, at in LISTS.items() if at.endswith(f"/{plural}")]
        kind = next(k for k in kinds if (k == "PodMetrics") == ("metrics" in address))
        items = [each for each in self.bodies if each["kind"] == kind]
        if "nodeName" in query:
            is_bound = "nodeName%3Dn" in query
            items = [each for each in items if (each["metadata"]["name"] != "waiting") == is_bound]
        return 200, json.dumps({"metadata": {}, "items": items}).encode()


def tenants(body, **metadata):
    return body | {"metadata": body["metadata"] | {"namespace": "tenant", **metadata}}


def running(owner="ReplicaSet"):
    status = {"phase": "Running", "startTime": "2026-01-01T00:00:00Z"}
    status["conditions"] = [{"type": "Ready", "status": "True"}]
    body = pod(
        "web-abc-1",
        "3",
        labels={"app": "web", "pod-template-hash": "abc"},
        annotations={"karpenter.sh/do-not-disrupt": "1m"},
        status=status,
        nodeName="n",
        affinity=apart(term("web")) | node_affinity([require("a", "1", operator="Gt")]),
        topologySpreadConstraints=[spread("web")],
        tolerations=[{"key": "a", "operator": "Exists", "effect": "NoSchedule"}],
        volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        priority=0,
        terminationGracePeriodSeconds=30,
    )
    body["spec"]["containers"][0]["env"] = [{"name": "PASSWORD", "value": "hunter2"}]
    owners = [{"kind": owner, "name": "web-abc", "controller": True}]
    return tenants(body, uid="1", ownerReferences=owners, creationTimestamp="2026-01-01T00:00:00Z")


def limit_range(**limit):
    return tenants(manifest("v1", "LimitRange", "web", spec={"limits": [limit]}))


def namespace():
    target = {"kind": "Deployment", "name": "web"}
    claim = {"accessModes": ["ReadWriteOnce"], "storageClassName": "default"}
    usage = [{"name": "main", "usage": {"cpu": "1"}}]
    endpoints = [{"conditions": {"ready": True}, "targetRef": {"name": "web-abc-1"}}]
    others = (
        fixtures.deployment("web", 1),
        fixtures.deployment("db", 1) | {"kind": "StatefulSet"},
        fixtures.job("batch", 60),
        fixtures.daemon_set("agent", "10m", "10Mi", nodeSelector={"nowhere": "x"}),
        fixtures.service("web", type="ClusterIP"),
        fixtures.pod_budget("other", minAvailable="50%"),
        buffer("web", percentage=100, limits={"cpu": "2"}),
        limit_range(type="Container", max={"cpu": "8"}),
        manifest("v1", "PersistentVolumeClaim", "data", spec=claim),
        manifest("v1", "HorizontalPodAutoscaler", "web", spec={"scaleTargetRef": target}),
        manifest("v1", "VerticalPodAutoscaler", "web", spec={"targetRef": target}),
        manifest("v1", "PodMetrics", "web-abc-1", containers=usage),
        manifest("v1", "EndpointSlice", "web", endpoints=endpoints),
    )
    return [running(), *map(tenants, others)]


def cluster(*bodies):
    waiting = pod("waiting", "2") | {"metadata": {"name": "waiting", "uid": "2"}}
    return KubernetesCluster(Served(node("n"), node_pool(), node_class(), waiting, *bodies))


def paths(value, path=()):
    own = value.items() if isinstance(value, dict) else enumerate(value)
    for key, inner in own:
        yield (*path, key)
        if isinstance(inner, dict | list):
            yield from paths(inner, (*path, key))


def damaged(body, path, value):
    owner = body = copy.deepcopy(body)
    for key in path[:-1]:
        owner = owner[key]
    owner[path[-1]] = value
    return body


def read_back(kubernetes):
    bundle, dump = Bundle(live=True), kubernetes.dump()
    assert "hunter2" not in json.dumps(dump)
    for body in dump:
        bundle.add_as_served(body["kind"], body)
    return bundle.objects()


@pytest.mark.parametrize("index", range(len(namespace())), ids=[b["kind"] for b in namespace()])
def test_whichever_field_is_damaged_others_are_planned_and_the_node_is_kept(index):
    chance, bodies, catalog = random.Random(index), namespace(), built_in_catalog()
    whole = bodies[index]
    # The server vouches for what an object is called, and for where a pod is.
    fixed = [("kind",), ("metadata",), ("metadata", "name"), ("metadata", "namespace")]
    fixed += [("spec",), ("spec", "nodeName")] * (index == 0)
    set_aside = 0
    for path in (path for path in paths(whole) if path not in fixed):
        for value in chance.sample(ODD_VALUES, 2):
            bodies[index] = damaged(whole, path, value)
            kubernetes, case = cluster(*bodies), (path, value)
            objects = kubernetes.objects(True, for_moves=True)
            plan = make_plan(Snapshot(objects, catalog)).to_json()
            placed = [key for each in plan["nodes"] + plan["existing"] for key in each["pods"]]
            assert "default/waiting" in placed, case
            stored = read_back(kubernetes)
            assert (stored.pods, stored.pod_budgets) == (objects.pods, objects.pod_budgets), case
            lists = (kubernetes.pods_on("n"), kubernetes.glance_at("n"), objects.pods)
            for pods in (*lists, kubernetes.pods_in("tenant")):
                own = occupant(p for p in pods if p.node == "n")
                assert own, case
                if own.unreadable:
                    assert protection(objects.nodes[0], [own], NOW).code == "unreadable", case
            inventory = kubernetes.inventory()
            list(subjects(inventory, inventory.objects()))
            assert len(kubernetes.services("tenant")) == len(kubernetes.ready_endpoints("tenant"))
            assert "hunter2" not in str(objects.warnings)
            set_aside += bool(inventory.unreadable)
    assert set_aside or whole["kind"] in ("Job", "EndpointSlice")


def unreadable_pod(owner="ReplicaSet"):
    return with_resources(running(owner), limits={"memory": HUGE})


def test_an_unreadable_pod_is_named_and_its_node_is_given_no_other_pod():
    kubernetes = cluster(unreadable_pod())
    for objects in (kubernetes.objects(), read_back(kubernetes)):
        assert [text for text in objects.warnings if text.startswith("Pod tenant/web-abc-1: ")]
        assert make_plan(Snapshot(objects, built_in_catalog())).to_json()["existing"] == []


def test_an_unreadable_daemon_set_pod_does_not_keep_every_node():
    objects = cluster(unreadable_pod("DaemonSet")).objects()
    assert objects.warnings and protection(objects.nodes[0], objects.pods, NOW) is None


def test_an_unreadable_budget_keeps_the_pods_of_its_namespace_alone():
    budget = tenants(fixtures.pod_budget("other", minAvailable="many"))
    objects = cluster(running(), budget).objects(True, for_moves=True)
    budgets = PodBudgets(objects.pod_budgets, objects.pods)
    assert [pod.key for pod in objects.pods if budgets.bar(pod)] == ["tenant/web-abc-1"]


def test_an_unreadable_deployment_or_job_waives_nothing():
    deployment = tenants(fixtures.deployment("web", 10**6 + 1))
    objects = cluster(running(), deployment).objects(True, for_moves=True)
    (own,) = (pod for pod in objects.pods if controller_of(pod).name == "web")
    assert "cannot be read" in Replicas(objects).surge_bar(own)
    job = tenants(fixtures.ignoring_disruption(fixtures.job("web-abc", 60)))
    for parallelism in (1, 10**6 + 1):
        job["spec"]["parallelism"] = parallelism
        assert cluster(running("Job"), job).pods_on("n")[0].runs_job == (parallelism > 1)


def test_a_volume_that_may_be_on_any_node_keeps_it():
    spec = {"claimRef": {"name": "data", "namespace": "tenant"}, "nodeAffinity": {"required": 1}}
    kubernetes = cluster(manifest("v1", "PersistentVolume", "disk", spec=spec))
    (found,) = kubernetes.with_local_volumes(kubernetes.objects().nodes)
    assert found.local_volumes == ("tenant/data",)


def test_an_unreadable_node_is_still_there_and_takes_no_pod():
    (found,) = KubernetesCluster(Served(node("n", memory=HUGE))).objects().nodes
    assert found.name == "n" and found.cordoned and "memory" in found.unreadable


def test_no_request_is_changed_beside_a_limit_range_that_cannot_be_read():
    for least, sized in (("1", 1), ("-1", 0)):
        bodies = tenants(fixtures.deployment("web", 1)), limit_range(type="Pod", min={"cpu": least})
        inventory = cluster(*bodies).inventory()
        assert len(list(subjects(inventory, inventory.objects()))) == sized


def test_a_namespace_cannot_flood_the_warnings():
    many = (tenants(limit_range(type="Pod", min={"cpu": "-1"}), name=f"r{i}") for i in range(500))
    assert len(cluster(*many, unreadable_pod() | {"kind": "Pod"}).objects().warnings) == 6


def test_one_namespaces_buffers_do_not_use_up_the_limit_of_all():
    greedy = [tenants(buffer("web", replicas=12_500), name=f"b{i}") for i in range(8)]
    web = fixtures.deployment("web", 1)
    objects = cluster(*greedy, tenants(web), web, buffer("web", replicas=2)).objects()
    assert sum(pod.namespace == "default" for pod in objects.headroom) == 2


def test_values_that_are_only_odd_are_read():
    daemon = tenants(fixtures.daemon_set("agent", "10m", "10Mi"))
    daemon["spec"]["template"]["metadata"]["creationTimestamp"] = YEAR_ZERO
    budget = tenants(fixtures.pod_budget("web", minAvailable="0000000000050%"))
    huge = with_resources(running(), limits={"memory": "1e102"})
    assert not cluster(daemon, budget, huge).inventory().unreadable


def test_nesting_too_deep_for_the_decoder_is_cut_off():
    class Deep(Served):
        def request(self, *arguments):
            status, data = super().request(*arguments)
            return status, data.replace(b'"DEEP"', b'{"f:[\\"":' * 5000 + b"{}" + b"}" * 5000)

    kubernetes = KubernetesCluster(Deep(tenants(running(), managedFields=[{"fieldsV1": "DEEP"}])))
    assert [pod.key for pod in kubernetes.objects().pods] == ["tenant/web-abc-1"]
    assert read_back(kubernetes).pods == kubernetes.objects().pods


def test_a_list_that_is_cut_short_still_fails_whole():
    class Short(Served):
        def request(self, *arguments):
            return 200, super().request(*arguments)[1][:-9]

    with pytest.raises(KubernetesError, match="not a whole list"):
        KubernetesCluster(Short(running())).objects()


def test_a_file_with_such_an_object_is_still_refused():
    with pytest.raises(InputError, match=r"in\.json:1: .*not a quantity"):
        read_bundle([Source("in.json", json.dumps(unreadable_pod()))])


def test_a_cluster_with_such_objects_goes_on_launching_and_removing(world):
    many = fixtures.deployment("odd", 0)
    many["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"memory": HUGE}
    waiting = with_resources(pod("odd", nodeSelector={"nowhere": "x"}), limits={"memory": HUGE})
    bodies = [
        tenants(each, namespace="kube-system", name="odd")
        for each in (
            *(many, waiting),
            limit_range(type="PersistentVolumeClaim", min={"storage": "-1"}),
            fixtures.pod_budget("odd", minAvailable="0" * 200 + "50%"),
        )
    ]
    try:
        world.kubectl.apply(*bodies)
        make_pending(world)
        run_pods(world, 3)
        world.kubectl.scale("web", 0)
        wait(world, lambda: not own_vms(world))
        named = world.app.ports.kubernetes(world.cluster.id).inventory().unreadable
        assert {each.kind for each in named} == {each["kind"] for each in bodies}
        assert "LimitRange kube-system/odd" in " ".join(said(world, "warning"))
    finally:
        for each in bodies:
            world.kubectl.delete(each["kind"], "odd", "kube-system", now=True)
