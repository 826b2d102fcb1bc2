"""A label alone does not make a tenant's workload a provisioner that a migration must stop."""

import pytest

from nodesmith.sandbox import fixtures
from tests.support.migrating import Migration, check, run_workloads


def outline(plan):
    return [(step["id"], step["needsApproval"]) for step in plan["steps"]], plan["blockers"]


@pytest.mark.parametrize("goal", ["nap", "provision", "fixed"])
@pytest.mark.parametrize("name", ["karpenter", "cluster-autoscaler"])
def test_a_tenants_label_changes_no_step_and_blocks_nothing(shop, goal, name):
    before = outline(check(shop, to=goal))
    run_workloads(shop, fixtures.deployment(name, 1, "100m"))
    plan = check(shop, to=goal)
    assert outline(plan) == before
    assert any(f"ignored: default/{name}-" in each for each in plan["warnings"])


def test_nor_does_it_hide_that_nothing_scales(shop):
    run_workloads(shop, fixtures.deployment("karpenter", 1, "100m"))
    migration = Migration(shop, to="nap")
    migration.run_until(lambda status: status["steps"][0]["status"] == "running")
    migration.order("pause")
    assert "Nothing scales the cluster" in migration.settle("paused")["notScaling"]


def test_a_controller_in_kube_system_is_stopped(shop):
    controller = fixtures.deployment("cluster-autoscaler", 1, "100m")
    controller["metadata"]["namespace"] = "kube-system"
    shop.kubectl.apply(controller)
    shop.run(60, with_app=False)
    assert ("stop-cluster-autoscaler", False) in outline(check(shop, to="nap"))[0]
