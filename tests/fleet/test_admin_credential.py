"""Clusters without Entra, for which AKS hands out only an administrator's credential."""

from dataclasses import replace

import pytest

from nodesmith.api import app
from nodesmith.control.ports import KubernetesError
from nodesmith.control.registry import Registry
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.arm.authority import APP_PRINCIPAL
from nodesmith.sandbox.simulated.world import SimulatedWorld
from tests.support.command import answer, nodesmith
from tests.support.in_process import asked, command
from tests.support.worlds import container_of, make_pending, run_pods, wait

FLAG = "--allow-admin-credential"


@pytest.fixture
def unconnected():
    world = SimulatedWorld()
    world.cluster.entra = False
    return world


@pytest.fixture
def without_entra(real, monkeypatch):
    """The app starts anew, since it keeps its way to a cluster in memory."""
    with monkeypatch.context() as patch:
        patch.setattr(real.cluster, "entra", False)
        for name, value in real.operator_environment.items():
            patch.setenv(name, value)
        real.restart_app()
        yield real
    real.restart_app()


def finding(findings, check, status):
    return next(f for f in findings["findings"] if (f["check"], f["status"]) == (check, status))


@pytest.mark.parametrize("flag", ["--yes", "--dry-run"])
def test_connect_names_every_such_cluster_and_changes_none(unconnected, flag):
    world = unconnected
    with_entra, second = (world.add_cluster(name).in_azure for name in ("modern", "second"))
    second.entra = False
    for cluster in (world.cluster, second):
        world.clusters[cluster.id].api.request = None  # Not even a read takes the credential.
    done = command(world, "connect", with_entra.id, world.cluster.id, second.id, flag, expect=1)
    assert all(said in done.err for said in ("demo:", "second:", FLAG, "--enable-aad"))
    assert "modern" not in done.err
    assert {method for method, *_ in world.arm.log} == {"GET"}
    assert Registry(world.store).clusters() == []


def test_the_flag_connects_it_and_the_doctor_goes_on_warning(unconnected):
    told = command(unconnected, "connect", unconnected.cluster.id, FLAG, "-y").out
    assert "still holds" in told
    unconnected.run(30)
    findings = asked(unconnected, "doctor")
    assert "still holds" in finding(findings, "azure", "warning")["message"]
    assert "observe" in finding(findings, "rbac", "ok")["message"]


def test_the_doctors_fix_for_a_missing_role_works_as_typed(unconnected):
    world = unconnected
    command(world, "connect", world.cluster.id, FLAG, "-y")
    world.kubectl.apply(fixtures.NODE_POOL)
    Registry(world.store).apply(fixtures.policy(world.cluster.id, "provision"))
    fix = finding(asked(world, "doctor", expect=1), "rbac", "failed")["fix"]
    command(world, *fix.split("`")[1].split()[1:], "-y")
    make_pending(world)
    run_pods(world, 3)
    assert "provision" in finding(asked(world, "doctor"), "rbac", "ok")["message"]


def test_without_rbac_nobody_is_told_that_a_role_narrows_the_app(unconnected):
    world = unconnected
    world.cluster.rbac = False
    refusal = command(world, "connect", world.cluster.id, "-y", expect=1).err
    told = command(world, "connect", world.cluster.id, FLAG, "-y").out
    world.run(30)
    findings = asked(world, "doctor")
    for text in (refusal, told, finding(findings, "azure", "warning")["message"]):
        assert "RBAC is off" in text
        assert "impersonat" not in text
    assert "rbac" not in {each["check"] for each in findings["findings"]}


def test_on_real_parts_the_api_server_holds_the_app_to_its_role(without_entra):
    real = without_entra
    kubernetes = real.app.ports.kubernetes(real.cluster.id)
    node = real.kubectl.all("Node")[0]["metadata"]["name"]

    def attempt(act):
        try:
            act()
        except KubernetesError as error:
            return str(error)
        return ""

    def label():
        kubernetes.patch("Node", node, {"metadata": {"labels": {"example.org/none": None}}})

    nodesmith("disconnect", "sandbox", "-y")
    real.roles = set()
    assert FLAG in nodesmith("connect", real.cluster.id, "-y", expect=1).stderr
    nodesmith("connect", real.cluster.id, FLAG, "-y")
    real.roles = {"observe"}
    wait(real, lambda: not attempt(lambda: kubernetes.read("Node", node)), with_app=False)
    assert f'User "{APP_PRINCIPAL}" cannot patch resource "nodes"' in attempt(label)
    assert "cannot get resource" in attempt(lambda: kubernetes.read("ClusterRole", "admin"))
    make_pending(real)
    wait(real, lambda: any(report.plan for report in real.reports))

    nodesmith("connect", "sandbox", "--mode", "provision", FLAG, "-y")
    real.roles = {"provision"}
    run_pods(real, 3)
    assert attempt(label) == ""
    blobs = container_of(real)
    stored = b"".join(blobs.download_blob(name).readall() for name in blobs.list_blob_names())
    assert real.plane.admin_token.encode() not in stored


def test_on_real_parts_an_app_with_no_role_is_refused_and_names_the_fix(without_entra):
    real = without_entra
    real.kubectl.delete("ClusterRoleBinding", "nodesmith-provision")
    make_pending(real)
    fix = f"`nodesmith connect sandbox {FLAG}`"
    try:
        wait(real, lambda: real.reports)
        assert fix in str(real.reports[-1])
        assert fix in "".join(str(each) for each in answer("reconcile", expect=1)["runs"])
        assert fix in finding(answer("doctor", expect=1), "rbac", "failed")["fix"]
        assert real.cloud.vms_bought == 0
    finally:
        nodesmith("connect", "sandbox", FLAG, "-y")
    run_pods(real, 3)


def test_on_real_parts_an_app_that_does_not_know_its_user_sends_nothing(without_entra):
    real = without_entra
    ports = app.connect(replace(real.app.settings, principal_id="")).ports
    for _ in range(2):
        with pytest.raises(KubernetesError, match="NODESMITH_PRINCIPAL_ID"):
            ports.kubernetes(real.cluster.id).read_all("Node")


def test_on_real_parts_the_user_is_spelled_as_connect_binds_it(without_entra):
    real = without_entra
    shouted = "ABCDEF00-3333-3333-3333-333333333333"
    ports = app.connect(replace(real.app.settings, principal_id=shouted)).ports
    with pytest.raises(KubernetesError, match=f'User "{shouted.lower()}" cannot list'):
        ports.kubernetes(real.cluster.id).read_all("Node")
