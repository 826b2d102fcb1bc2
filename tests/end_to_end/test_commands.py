"""The `nodesmith` command in a process of its own, against the real parts."""

import json
import subprocess

import yaml

from nodesmith.sandbox.fixtures import deployment
from tests.support.command import COMMAND, answer, nodesmith
from tests.support.reference_data import ROOT
from tests.support.worlds import container_of, make_pending, run_pods, wait, writes

POLICY = ROOT / "examples/policy.yaml"


def test_a_cluster_is_registered_paused_and_resumed(real):
    container_of(real).delete_container()
    assert "no cluster is registered" in nodesmith("reconcile", expect=2).stderr
    applied = nodesmith("cluster", "apply", "-f", POLICY).stdout
    assert applied.startswith("sandbox: observe\n  Registered.\n")
    nodesmith("cluster", "pause", "sandbox")
    assert "paused" in nodesmith("cluster", "apply", "-f", POLICY).stdout
    nodesmith("cluster", "resume", str(real.cluster.id))
    (listed,) = answer("cluster", "list")["clusters"]
    assert (listed["name"], listed["mode"], listed["paused"]) == ("sandbox", "observe", False)
    assert "no cluster 'x' is registered" in nodesmith("cluster", "show", "x", expect=2).stderr


def test_reconcile_launches_and_claims_lists_it(real):
    make_pending(real)
    assert "Launching 1 x Standard_D8als_v6" in nodesmith("reconcile").stdout
    assert [claim["phase"] for claim in answer("claims")["claims"]] == ["launched"]
    run_pods(real, 3)
    row = nodesmith("claims", "sandbox").stdout.splitlines()[1].split()
    assert row[:5] == ["sandbox", "default-1", "ready", "Standard_D8als_v6", "eastus-1"]
    assert answer("cluster", "show", "sandbox")["lastDecision"]["actions"]


def test_a_run_that_is_killed_at_its_arm_call_buys_once(real, monkeypatch):
    make_pending(real)
    put_pool = real.cloud.put_pool

    def kill_the_caller(*arguments):
        process.kill()
        return put_pool(*arguments)

    monkeypatch.setattr(real.cloud, "put_pool", kill_the_caller)
    process = subprocess.Popen([*COMMAND, "reconcile"])
    assert process.wait(120) == -9
    run_pods(real, 3)
    assert (real.cloud.vms_bought, len(writes(real)), len(real.claims())) == (1, 1, 1)


def test_a_fetched_catalogue_plans_for_a_live_cluster_and_for_a_what_if(real, tmp_path):
    catalog = tmp_path / "eastus.csv"
    nodesmith("catalog", "fetch", "--region", "East US", "-o", catalog)
    make_pending(real)
    live = ("plan", "--kubeconfig", real.plane.kubeconfig, "--catalog", catalog)
    plan = answer(*live)
    assert (plan["nodeModel"], plan["warnings"], plan["usdPerHour"]) == ("agent-pool", [], 0.322)
    run_pods(real, 3)
    scaled = answer(*live, "-f", "-", input=yaml.safe_dump(deployment("web", 5)))
    assert sum(len(node["pods"]) for node in scaled["nodes"]) == 2
    assert len(real.user_pods()) == 3


def test_no_credential_and_no_pod_environment_is_stored_or_printed(real, monkeypatch):
    monkeypatch.setattr(real.cluster, "entra", False)
    web = deployment("web", 3)
    web["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "A", "value": "hunter2"}]
    real.kubectl.apply(web)
    wait(real, lambda: all(p["status"].get("conditions") for p in real.user_pods()), with_app=False)
    wait(real, lambda: len(real.user_pods()) == 3, with_app=False)
    done = nodesmith("reconcile", "-o", "json")
    assert json.loads(done.stdout)["runs"][0]["actions"]
    blobs = container_of(real)
    stored = [blobs.download_blob(name).readall().decode() for name in blobs.list_blob_names()]
    everything = "".join([*stored, done.stdout, done.stderr])
    for secret in ("hunter2", real.plane.admin_token, real.plane.app_token):
        assert secret not in everything


def test_a_cluster_that_refuses_us_is_a_message_and_exit_1(real, tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text(real.plane.kubeconfig_for({"token": "expired"}))
    assert "Unauthorized" in nodesmith("plan", "--kubeconfig", kubeconfig, expect=1).stderr
