"""`nodesmith explain` with no name: one answer for all who are paged about Pending pods."""

import yaml

from nodesmith.control.report import Report, last_run
from nodesmith.sandbox import fixtures
from tests.support.in_process import asked, command
from tests.support.objects import SKU, ZONE, manifest, node_pool, require
from tests.support.worlds import make_pending, wait


def test_pods_are_grouped_by_their_answer_and_the_blocked_come_first(sim):
    sim.register("observe")
    sim.kubectl.apply(node_pool("default", require(SKU + "family", "D")))
    make_pending(sim, "web", 3)
    make_pending(sim, "far", 2, nodeSelector={ZONE: "westus-1"})
    sim.run(30)
    blocked, served = asked(sim, "explain")["pending"]
    assert (blocked["code"], len(blocked["pods"])) == ("node-affinity", 2)
    assert (served["outcome"], len(served["pods"])) == ("new-node", 3)
    assert "observe mode" in served["reason"]
    printed = command(sim, "explain").out
    assert printed.startswith("5 pods pending at the last run")
    assert printed.count("No node for default/far") == 1
    assert asked(sim, "explain", "-n", "other")["pending"] == []


def test_one_answer_has_the_quota_the_sold_out_zone_and_the_disk(sim):
    sim.kubectl.apply(node_pool("default", require(SKU + "series", "Ds_v5", "Es_v5")))
    sim.cloud.faults.sold_out.add(("*", "2"))
    sim.cloud.quota[sim.cloud.sizes["Standard_D2s_v5"].family] = 0
    zonal = {"matchExpressions": [require(ZONE, "eastus-2")]}
    disk = {"nodeAffinity": {"required": {"nodeSelectorTerms": [zonal]}}}
    sim.kubectl.apply(manifest("v1", "PersistentVolume", "disk", spec=disk))
    bound = {"metadata": {"name": "data", "namespace": "default"}, "spec": {"volumeName": "disk"}}
    sim.kubectl.apply(manifest("v1", "PersistentVolumeClaim", "data") | bound)
    mount = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    make_pending(sim, "db", 1, volumes=[mount])
    wait(sim, lambda: sim.reports and (sim.reports[-1].plan or {}).get("unschedulable"))
    (group,) = asked(sim, "explain")["pending"]
    for part in ("0 vCPUs of standarddsv5family", "eastus-2 is sold out", "ties it to eastus-2"):
        assert part in group["reason"]


def test_it_reads_files_too(sim, tmp_path):
    manifests = tmp_path / "all.yaml"
    manifests.write_text(
        yaml.safe_dump_all([node_pool(limits={"cpu": 0}), fixtures.deployment("web", 4)])
    )
    (group,) = asked(sim, "explain", "-f", manifests)["pending"]
    assert (group["code"], len(group["pods"])) == ("limit", 4)


def test_a_run_that_failed_or_made_no_plan_is_not_taken_for_nothing_pending(sim):
    stored = last_run(sim.store, sim.cluster.id)
    stored.replace(Report(cluster="demo", at=sim.clock.now(), pending_pods=4))
    assert "no plan for 4 more pods" in command(sim, "explain").out
    sim.store.write(f"clusters/{sim.cluster.id.key}/state.json", b"{", None)
    assert sim.tick().outcome == "failed"
    assert "state.json is unreadable" in command(sim, "explain", expect=1).err
