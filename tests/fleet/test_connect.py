"""`connect`, `disconnect` and `doctor`."""

import hashlib
import json

import pytest
import yaml

from nodesmith.adapters import shipped
from nodesmith.control.draining.orchestration import DRAIN_LEASES
from nodesmith.control.registry import Registry
from nodesmith.model import labels
from nodesmith.model.taints import Taint
from nodesmith.sandbox import cluster_setup, fixtures, scenes
from nodesmith.sandbox.arm.authority import APP_PRINCIPAL
from nodesmith.sandbox.arm.replies import Reply
from nodesmith.sandbox.real.servers import serving
from nodesmith.sandbox.simulated.world import SimulatedWorld
from tests.support import migrating
from tests.support.draining import (
    SATURDAY,
    app,
    assert_nothing_left,
    configure,
    names,
    ready,
    stages,
    wasteful,
)
from tests.support.in_process import asked, command
from tests.support.objects import manifest
from tests.support.worlds import make_pending, own_vms, run_pods, taints_on, wait

SUBNET = (
    "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/net"
    "/providers/Microsoft.Network/virtualNetworks/main/subnets/nodes"
)


@pytest.fixture
def bare():
    """With no policy, no role and no CRD."""
    world = SimulatedWorld()
    for kind in ("AKSNodeClass", "CustomResourceDefinition"):
        for body in world.kubectl.all(kind):
            world.kubectl.delete(kind, body["metadata"]["name"])
    return world


@pytest.fixture
def crds(tmp_path):
    (tmp_path / "crds.yaml").write_text(yaml.safe_dump_all(cluster_setup.karpenter_crds(None)))
    return tmp_path


def connect(world, *flags, **options):
    return command(world, "connect", world.cluster.id, *flags, **options)


def everything(world):
    kinds = ("ClusterRole", "ClusterRoleBinding", "NodePool", "CustomResourceDefinition")
    authority, policies = world.arm.authority, world.app.ports.store.names("policies/")
    kubernetes = world.operator.ports.kubernetes(world.cluster.id)
    in_azure = [*authority.definitions, *authority.assignments, *["nap"] * world.cluster.nap]
    return [
        *in_azure,
        *policies,
        *(b["metadata"]["name"] for k in kinds for b in kubernetes.read_all(k)),
    ]


def bound(world):
    names = (body["metadata"]["name"] for body in world.kubectl.all("ClusterRoleBinding"))
    return sorted(
        name.removeprefix("nodesmith-") for name in names if name.startswith("nodesmith-")
    )


def mode(world):
    return Registry(world.app.ports.store).policy(world.cluster.id).spec.mode


def troubles(world, expect=1):
    findings = asked(world, "doctor", expect=expect)["findings"]
    assert all(each["fix"] for each in findings if each["status"] in ("failed", "warning"))
    return {each["check"]: each for each in findings[::-1] if each["status"] != "ok"}


def test_nothing_changes_in_a_dry_run_or_without_a_yes(bare, crds):
    flags = ("--crds", crds, "--default-nodepools")
    listed = connect(bare, *flags, "--dry-run").out
    for typed in ("n\n", ""):
        refused = connect(bare, *flags, typed=typed, expect=1)
        assert (refused.out, refused.err.count("[y/N]")) == (listed, 1)
    assert everything(bare) == []
    connect(bare, *flags, typed="y\n")
    assert len(everything(bare)) + 1 == len(
        listed.splitlines()[1:]
    )  # The one more is a node class.
    assert connect(bare, *flags).out.startswith("demo: nothing to change.")


def test_a_new_cluster_is_observed_and_the_app_could_change_nothing_in_it(bare):
    connect(bare, "--yes")
    make_pending(bare)
    bare.run(30)
    assert (mode(bare), troubles(bare, expect=0)) == ("observe", {})
    assert asked(bare, "report")["clusters"][0]["pendingPods"] == 3
    bare.kubectl.apply(*cluster_setup.karpenter_crds(None), fixtures.NODE_CLASS, fixtures.NODE_POOL)
    Registry(bare.store).apply(fixtures.policy(bare.cluster.id, "provision"))
    bare.run(30)
    found = troubles(bare)
    assert bare.cloud.vms_bought == 0
    assert "agentPools/write" in found["azure-roles"]["message"]
    assert "patch nodes" in found["rbac"]["message"]
    command(bare, *found["rbac"]["fix"].split("`")[1].split()[1:], "--yes")
    run_pods(bare, 3)
    assert (bound(bare), troubles(bare, expect=0)) == (["provision"], {})


def test_the_default_nodepools_serve_pods_in_a_subnet_of_ones_own(bare, crds):
    bare.cluster.pools["system"].properties["vnetSubnetID"] = SUBNET
    told = connect(bare, "--mode", "provision", "--crds", crds, "--default-nodepools", "-y").out
    assert f"Assign nodesmith subnet to the app's identity on {SUBNET}" in told
    make_pending(bare)
    run_pods(bare, 3)
    assert [body["metadata"]["name"] for body in bare.kubectl.all("NodePool")] == ["default"]


def test_upstreams_crds_are_installed_only_with_their_checksums(bare, monkeypatch):
    files = {
        f"{body['metadata']['name']}.yaml": json.dumps(body)
        for body in cluster_setup.karpenter_crds(None)
    }
    sums = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in files.items()}
    monkeypatch.setattr(shipped, "CRD_CHECKSUMS", sums)
    with serving(
        lambda _, url, *__: Reply(200, files[url[1:]], {"Content-Type": "text/yaml"})
    ) as url:
        monkeypatch.setattr(shipped, "CRD_SOURCE", url)
        files[last := max(files)] += " "
        assert "pinned checksum" in connect(bare, "--install-crds", "-y", expect=1).err
        assert not bare.kubectl.all("CustomResourceDefinition")
        files[last] = files[last].strip()
        connect(bare, "--install-crds", "-y")
    installed = bare.kubectl.get("CustomResourceDefinition", "nodepools.karpenter.sh")
    assert installed["spec"] == json.loads(files["nodepools.karpenter.sh.yaml"])["spec"]


def test_nap_is_turned_on_only_where_nothing_else_scales(bare):
    scenes.add_pool(bare, "old", "D4s_v5", 2, **scenes.autoscaled())
    assert "migrate check" in connect(bare, "--enable-nap", "-y", expect=1).err
    assert everything(bare) == []
    bare.cluster.pools["old"].properties["enableAutoScaling"] = False
    connect(bare, "--enable-nap", "--mode", "provision", "-y", expect=2)
    connect(bare, "--enable-nap", "-y")
    assert (bare.cluster.nap, mode(bare), len(bare.cluster.pools["old"].vms)) == (
        True,
        "observe",
        2,
    )
    crd = bare.kubectl.get("CustomResourceDefinition", "nodepools.karpenter.sh")
    assert crd["metadata"]["annotations"]["meta.helm.sh/release-name"].startswith("aks-managed")


def test_many_clusters_are_one_question_and_share_their_roles(bare):
    other = bare.add_cluster("other")
    bare.arm.authority.definitions.clear()
    bare.arm.authority.assignments.clear()
    flags = ("--subscription", bare.cluster.id.subscription)
    done = command(bare, "connect", "sandbox/demo", "sandbox/other", *flags, typed="yes\n")
    assert (done.err.count("[y/N]"), done.out.count("Create the custom role")) == (1, 2)
    assert Registry(bare.store).clusters() == [bare.cluster.id, other.in_azure.id]
    command(bare, "disconnect", "demo", "-y")
    bare.run(30)
    assert "azure-roles" not in troubles(bare, expect=0)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["new"], "GROUP/NAME"),
        (["a/b"], "--subscription"),
        (["/subscriptions/x/y"], "not the resource id"),
        (["demo", "--name", "no spaces"], "--name takes"),
        (["demo", "--crds", "examples/shop.yaml"], "no CustomResourceDefinition"),
    ],
)
def test_bad_input_is_named(sim, arguments, said):
    assert said in command(sim, "connect", *arguments, expect=2).err


def test_going_back_to_observe_keeps_the_policy_and_then_sheds_the_old_role(sim):
    configure(sim, maintenance=SATURDAY, paused=True)
    assert "provision role stays" in connect(sim, "--mode", "observe", "--migrations", "-y").out
    spec = Registry(sim.store).policy(sim.cluster.id).spec
    assert (spec.mode, spec.paused, spec.maintenance) == ("observe", True, SATURDAY)
    connect(sim, "-y")
    assert bound(sim) == ["migrations", "observe"]
    connect(sim, "--no-migrations", "-y")
    assert (bound(sim), sim.kubectl.all("RoleBinding")) == (["observe"], [])


@pytest.mark.parametrize("stage", ["launching", "evicting"])
def test_disconnecting_in_the_middle_of_a_drain_keeps_every_node_and_leaves_no_mark(sim, stage):
    wasteful(sim, 1, app("web", 1, annotations={"sandbox.nodesmith.io/starts-in": "90"}))
    wait(sim, lambda: stages(sim) == [stage] and len(own_vms(sim)) == 2)
    machines = own_vms(sim)
    assert "2 node(s) stay" in command(sim, "disconnect", "demo", "-y").out
    sim.run(900)
    assert_nothing_left(sim)
    assert (own_vms(sim), len(names(sim)), len(ready(sim, "web"))) == (machines, 2, 1)
    assert (bound(sim), sim.arm.authority.assignments, sim.store.names("policies/")) == ([], {}, [])
    assert "is being disconnected" in command(sim, "history", sim.cluster.id).out


@pytest.mark.parametrize("lease", DRAIN_LEASES)
def test_disconnecting_waits_for_a_drain_step_that_is_at_work(sim, lease):
    sim.store.lease(f"clusters/{sim.cluster.id.key}/{lease}", 600)
    assert "still at work" in command(sim, "disconnect", "demo", "-y", expect=1).err
    assert bound(sim) == ["provision"]


def test_disconnecting_lifts_every_timed_taint_and_no_other(sim):
    make_pending(sim)
    run_pods(sim, 3)
    (claim,) = sim.claims()
    kubernetes = sim.operator.ports.kubernetes(sim.cluster.id)
    for key in (*labels.TIMED_TAINTS, "example.org/theirs"):
        kubernetes.set_taint(claim.node, key, Taint(key=key, effect="NoSchedule"))
    assert "nodesmith.io/waiting" in taints_on(sim, claim.node)
    command(sim, "disconnect", "demo", "-y")
    assert taints_on(sim, claim.node) == ["example.org/theirs"]


def test_disconnecting_takes_our_budgets_off_naps_nodepools(sim):
    sim.cluster.nap = True
    before = sim.kubectl.get("NodePool", "default")["spec"]
    configure(sim, "assist", maintenance=SATURDAY)
    wait(sim, lambda: sim.kubectl.get("NodePool", "default")["spec"] != before)
    command(sim, "disconnect", "demo", "-y")
    assert sim.kubectl.get("NodePool", "default")["spec"] == before


def test_a_migration_has_to_end_first_and_a_cluster_that_is_gone_can_be_forgotten(sim):
    scenes.add_pool(migrating.blank(sim), "old", "D4s_v5", 1, **scenes.autoscaled())
    migrating.Migration(sim, to="fixed")
    assert (
        "finish, cancel or roll it back" in command(sim, "disconnect", "demo", "-y", expect=1).err
    )
    del sim.cloud.clusters[sim.cluster.id]
    sim.clusters[sim.cluster.id].api.request = None
    command(sim, "disconnect", "demo", "--force", "-y")
    assert Registry(sim.store).clusters() == []


def test_the_doctor_names_a_silent_loop_used_up_quota_a_rival_and_too_much_power(sim):
    assert list(troubles(sim)) == ["samples", "loop"]
    sim.run(30)
    sim.cloud.quota["cores"] = 4
    scenes.add_pool(sim, "old", "D4s_v5", 0, **scenes.autoscaled())
    rbac = "rbac.authorization.k8s.io/v1"
    all_of_it = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}
    binding = {"roleRef": {"name": "admin"}, "subjects": [{"name": APP_PRINCIPAL}]}
    sim.kubectl.apply(
        manifest(rbac, "ClusterRole", "admin", rules=[all_of_it]),
        manifest(rbac, "ClusterRoleBinding", "admin", **binding),
    )
    for definition in sim.arm.authority.definitions.values():
        definition["properties"]["permissions"] = [{"actions": ["*"]}]
    sim.clock.sleep(600)
    found = {check: each["message"] for check, each in troubles(sim).items()}
    assert found == {
        "quota": "NodePool default can launch nothing: there is no quota left for cores.",
        "mode": "The cluster autoscaler is on for agent pool old, so nothing is launched.",
        "rbac": "The app may read every Secret, which it never needs.",
        "azure-roles": "The app could delete the cluster.",
        "loop": "The loop last ran at 2026-01-05 09:00 UTC.",
    }


def test_a_role_from_before_jobs_were_read_still_launches_and_connect_renews_it(world):
    def may_list_jobs():
        access = {"verb": "list", "group": "batch", "resource": "jobs"}
        return world.operator.ports.kubernetes(world.cluster.id).allows(APP_PRINCIPAL, access)

    rules = world.kubectl.get("ClusterRole", "nodesmith-provision")["rules"]
    older = [rule for rule in rules if rule["resources"] != ["jobs"]]
    world.kubectl.patch("ClusterRole", "nodesmith-provision", {"rules": older})
    wait(world, lambda: not may_list_jobs(), with_app=False)
    make_pending(world)
    run_pods(world, 3)
    found = troubles(world)["rbac"]
    assert found["message"] == "The app may not list jobs."
    told = command(world, *found["fix"].split("`")[1].split()[1:], "-y").out
    assert "Update ClusterRole nodesmith-provision" in told
    wait(world, may_list_jobs, with_app=False)


def test_the_doctor_names_an_unreadable_policy(sim):
    (name,) = sim.store.names("policies/")
    sim.store.write(name, b"{", sim.store.read(name).etag)
    assert name in troubles(sim)["policy"]["message"]


@pytest.mark.usefixtures("sampling")
def test_on_real_parts_each_role_is_enough_and_observe_can_write_nothing(real):
    command(real, "disconnect", "sandbox", "-y")
    connect(real, "-y")
    real.roles = {"observe"}
    make_pending(real)
    wait(real, lambda: any(report.plan for report in real.reports))
    wait(real, lambda: asked(real, "report")["clusters"][0]["pendingPods"] == 3)
    assert troubles(real, expect=0) == {}
    roles, kubernetes = shipped.shipped_roles(), real.operator.ports.kubernetes(real.cluster.id)
    others = (each for role in roles.roles for each in roles.accesses(role))
    writes = [each for each in others if each["verb"] not in ("get", "list")]
    assert writes and not any(kubernetes.allows(APP_PRINCIPAL, each) for each in writes)
    connect(real, "--mode", "provision", "--migrations", "--rightsizing", "-y")
    real.roles = {"provision", "migrations", "rightsizing"}
    run_pods(real, 3)
    assert (bound(real), troubles(real, expect=0)) == (sorted(real.roles), {})
