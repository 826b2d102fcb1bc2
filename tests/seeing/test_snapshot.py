"""`nodesmith snapshot`: no secret in it, and the same decisions from it."""

import json
from pathlib import Path

import pytest
import yaml

from nodesmith.sandbox import fixtures
from tests.support.draining import SATURDAY, app, review, wasteful
from tests.support.in_process import asked, command
from tests.support.objects import SKU, manifest, node_pool, require
from tests.support.worlds import make_pending, wait


@pytest.fixture
def saved(tmp_path):
    return tmp_path / "snapshot.json"


def test_it_holds_no_secret_and_plans_as_the_loop_did(world, saved):
    web = fixtures.annotated(fixtures.deployment("web", 3), {"vault/token": "hunter2"})
    secrets = {"env": [{"name": "A", "value": "hunter2"}], "args": ["--password=hunter2"]}
    web["spec"]["template"]["spec"]["containers"][0] |= secrets
    web["metadata"]["annotations"] = {
        "kubectl.kubernetes.io/last-applied-configuration": "{} hunter2"
    }
    parameters = {"skuName": "Premium_LRS", "key": "hunter2"}
    storage = manifest(
        "storage.k8s.io/v1", "StorageClass", "s", provisioner="x", parameters=parameters
    )
    pool = node_pool()
    pool["metadata"]["annotations"] = {"note": "hunter2"}
    world.register("observe")
    world.kubectl.apply(web, storage, pool)
    wait(world, lambda: world.reports and world.reports[-1].pending_pods == 3)
    command(world, "snapshot", "--to", saved)
    world.kubectl.delete("StorageClass", "s")
    assert "hunter2" not in saved.read_text()
    assert "Premium_LRS" in saved.read_text()
    replayed, decided = asked(world, "plan", "-f", saved), world.reports[-1].plan
    assert replayed["nodes"] == decided["nodes"] != []


def test_it_knows_quota_and_launches_in_flight_and_previews_a_fix(sim, saved, tmp_path):
    sim.kubectl.apply(node_pool("default", require(SKU + "family", "D")))
    make_pending(sim)
    sim.run(15)
    for size in (size for size in sim.cloud.sizes.values() if size.name.startswith("Standard_D")):
        sim.cloud.quota[size.family] = 0
    make_pending(sim, "batch", 2, cpu="6")
    sim.run(45)
    command(sim, "snapshot", "demo", "--to", saved)
    plan = asked(sim, "plan", "-f", saved)
    assert (plan["nodes"], len(plan["existing"][0]["pods"])) == ([], 3)
    assert plan["unschedulable"] == sim.reports[-1].plan["unschedulable"] != []
    wider = tmp_path / "wider.yaml"
    wider.write_text(yaml.safe_dump(node_pool("default", require(SKU + "family", "D", "F"))))
    preview = asked(sim, "plan", "-f", saved, "-f", wider)
    assert (preview["unschedulable"], preview["nodes"][0]["vmSize"][:10]) == ([], "Standard_F")


def test_moves_are_replayed_under_the_policy_and_at_the_time_that_it_was_taken(sim, saved):
    wasteful(sim, 2, app("web", 4, "500m"), maintenance=SATURDAY)
    sim.run(30)
    command(sim, "snapshot", "--to", saved)
    assert asked(sim, "consolidate", "-f", saved)["moves"] == review(sim).plan["moves"] != []


def test_one_of_version_1_still_replays(sim):
    """Never edit the sample."""
    sample = Path(__file__).with_name("snapshot-v1.json")
    (node,) = asked(sim, "plan", "-f", sample)["nodes"]
    assert (node["vmSize"], node["pods"]) == ("Standard_D32s_v5", ["default/batch-13"])
    assert len(asked(sim, "consolidate", "-f", sample)["moves"]) == 2
    assert "Sat 2026-01-10 01:00" in command(sim, "windows", "-f", sample).out


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"version": 2}, "from a newer nodesmith"),
        ({"takenAt": "soon"}, "takenAt"),
        ({"objects": [{"kind": "Pod"}]}, "objects[0]"),
        ({"objects": [{"kind": "Secret"}]}, "no kind Secret"),
        (
            {
                "sizes": [
                    {
                        "name": "Standard_D2_v5",
                        "family": "",
                        "vcpus": 0,
                        "memoryGib": 1,
                        "usdPerHour": 1,
                    }
                ]
            },
            "cannot be",
        ),
    ],
)
def test_a_damaged_one_is_refused_with_the_place(sim, saved, change, said):
    saved.write_text(json.dumps(json.loads(command(sim, "snapshot", "--to", "-").out) | change))
    assert said in command(sim, "plan", "-f", saved, expect=2).err
