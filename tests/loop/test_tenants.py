"""What one namespace can create must not stop launches or moves for another."""

from datetime import timedelta

import pytest

from nodesmith.control.rivals import find_provisioners
from nodesmith.sandbox.simulated.api_server import AsUser
from tests.support.draining import app, names, review, settle, sizes, wasteful
from tests.support.objects import manifest, pod
from tests.support.worlds import events, make_pending, run_pods, said, writes

RBAC = "rbac.authorization.k8s.io"
RELEASED = "nodesmith.io/released"


def tenants(body, namespace="tenant"):
    return body | {"metadata": body["metadata"] | {"namespace": namespace}}


def on_system_node(sim, name, labels, namespace="tenant", **fields):
    (system,) = {each["metadata"]["name"] for each in sim.kubectl.all("Node")} - {*names(sim)}
    return tenants(pod(name, "1m", "1Mi", labels=labels, nodeName=system, **fields), namespace)


def lease(renewed, name="karpenter-leader-election", namespace="tenant"):
    text = renewed if isinstance(renewed, str) else renewed.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return manifest("coordination.k8s.io/v1", "Lease", name, namespace, spec={"renewTime": text})


def rights(subject, verb="patch", resource="nodes", kind="ClusterRoleBinding"):
    rule = {"apiGroups": [""], "resources": [resource], "verbs": [verb]}
    role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "scaler"}
    namespace = "tenant" if kind == "RoleBinding" else None
    return (
        manifest(f"{RBAC}/v1", "ClusterRole", "scaler", rules=[rule]),
        manifest(f"{RBAC}/v1", kind, "scaler", namespace, roleRef=role, subjects=[subject]),
    )


def account(namespace="tenant"):
    return {"kind": "ServiceAccount", "name": "scaler", "namespace": namespace}


def refuse(monkeypatch, method, part):
    """Answers 403 to the app's requests with that in their path, and lists them."""
    refused, request = [], AsUser.request

    def guarded(self, verb, path, body=None):
        if verb == method and part in path:
            refused.append(path)
            return 403, b'{"message": "forbidden"}'
        return request(self, verb, path, body)

    monkeypatch.setattr(AsUser, "request", guarded)
    return refused


def launches(sim):
    make_pending(sim)
    assert sim.tick().outcome == "done"
    return bool(writes(sim))


def imitation(sim, namespace="tenant"):
    labels = {"app": "karpenter"}
    return (
        on_system_node(sim, "karpenter-0", labels, namespace, serviceAccountName="scaler"),
        lease(sim.clock.now(), namespace=namespace),
    )


@pytest.mark.parametrize(
    "granted",
    [
        (),
        rights(account(), kind="RoleBinding"),
        rights(account(), verb="list"),
        rights(account(), resource="pods"),
        rights(account("other")),
    ],
)
def test_a_tenants_imitation_of_karpenter_only_warns(sim, granted):
    sim.kubectl.apply(*imitation(sim), *granted)
    assert launches(sim)
    warnings = " ".join(said(sim, "warning"))
    assert "Pod tenant/karpenter-0" in warnings
    assert "Lease tenant/karpenter-leader-election" in warnings


@pytest.mark.parametrize("sign", [0, 1])
@pytest.mark.parametrize(
    "granted",
    [
        rights(account()),
        rights(account(), verb="update"),
        rights({"kind": "Group", "name": "system:serviceaccounts:tenant"}, "*", "*"),
        rights({"kind": "User", "name": "system:serviceaccount:tenant:scaler"}),
    ],
)
def test_a_provisioner_that_may_change_nodes_is_believed_in_any_namespace(sim, granted, sign):
    body = imitation(sim)[sign]
    sim.kubectl.apply(body, *granted)
    assert not launches(sim)
    assert f"{body['kind']} tenant/{body['metadata']['name']}" in said(sim, "other-provisioner")[0]


@pytest.mark.parametrize("sign", [0, 1])
def test_a_role_that_cannot_read_rights_believes_it_and_says_how_to_mend_that(
    sim, monkeypatch, sign
):
    refuse(monkeypatch, "GET", RBAC)
    sim.kubectl.apply(imitation(sim)[sign])
    assert not launches(sim)
    assert "nodesmith connect" in said(sim, "other-provisioner")[0]


def test_such_a_role_still_does_not_believe_a_mere_label(sim, monkeypatch):
    refuse(monkeypatch, "GET", RBAC)
    sim.kubectl.apply(on_system_node(sim, "web", {"app": "karpenter"}))
    assert launches(sim)


@pytest.mark.parametrize(
    "renewed", ["2099-01-01T00:00:00.000000Z", "0000-01-01T00:00:00.000000Z", "2026-01-05T09:00:00"]
)
def test_a_lease_with_an_impossible_time_counts_for_nothing(sim, renewed):
    sim.kubectl.apply(lease(renewed, namespace="kube-system"))
    assert launches(sim)


def test_a_tenants_lease_does_not_hide_the_real_one(sim):
    now = sim.clock.now()
    sim.kubectl.apply(lease(now, namespace="kube-system"), lease(now + timedelta(days=9)))
    found = find_provisioners(sim.app.ports.kubernetes(sim.cluster.id), now)
    assert [(each.namespace, each.is_believed) for each in found] == [("kube-system", True)]


@pytest.mark.parametrize(
    "labels",
    [
        {RELEASED: "1.-x"},
        {RELEASED: ""},
        {RELEASED: "soon.abc"},
        {RELEASED: "1.abc"},
        {RELEASED: "1.abc", "pod-template-hash": "def"},
        {"nodesmith.io/placeholder": "1.abc"},
    ],
)
@pytest.mark.parametrize("namespace", ["tenant", "nodesmith"])
def test_a_pod_with_a_label_of_ours_is_left_alone_and_moves_go_on(sim, labels, namespace):
    wasteful(sim, 1, app("web", 2))
    sim.kubectl.apply(on_system_node(sim, "odd", labels, namespace))
    settle(sim)
    assert "D16s_v5" not in sizes(sim) and not review(sim).failure
    metadata = sim.kubectl.get("Pod", "odd", namespace)["metadata"]
    assert metadata["labels"] == labels and "deletionTimestamp" not in metadata


def test_a_stray_pod_that_cannot_be_tidied_fails_alone(sim, monkeypatch):
    wasteful(sim, 1, app("web", 2))
    refused = refuse(monkeypatch, "GET", "namespaces/tenant/replicasets")
    sim.kubectl.apply(on_system_node(sim, "odd", {RELEASED: "1.abc"}))
    settle(sim)
    assert refused and "D16s_v5" not in sizes(sim) and not review(sim).failure


def test_refused_events_silence_neither_other_namespaces_nor_node_pool_status(sim, monkeypatch):
    make_pending(sim, "first", 1)
    run_pods(sim, 1)
    refused = refuse(monkeypatch, "POST", "namespaces/a-tenant/events")
    sim.kubectl.apply(*(tenants(pod(f"p{i}", "5000"), "a-tenant") for i in range(30)))
    sim.run(10, with_app=False)
    make_pending(sim, "huge", 1, cpu="4000")
    sim.kubectl.set_status("NodePool", "default", {"resources": None})
    sim.tick()
    assert len(events(sim, "FailedScheduling")) == 1
    assert sim.kubectl.get("NodePool", "default")["status"]["resources"]["nodes"] == "1"
    assert "a-tenant/p" in said(sim, "not-told")[0]
    sim.run(120)
    assert len(refused) == 30
