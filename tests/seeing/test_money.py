"""Cost now, reachable and saved; metrics; and the lines that alerts look for."""

import json
import logging
from datetime import UTC, datetime, timedelta

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from nodesmith.adapters.outlets import export
from nodesmith.control.books.ledger import Ledger, Sample
from nodesmith.control.books.metrics import HELP
from nodesmith.control.settings import Settings
from nodesmith.model.policy import Prices
from nodesmith.sandbox import fixtures, scenes
from nodesmith.sandbox.arm.replies import Reply
from nodesmith.sandbox.real.servers import serving
from nodesmith.sandbox.simulated.world import SETTINGS, SimulatedWorld
from tests.support import migrating
from tests.support.draining import PROTECTED, app, pool, settle, wasteful
from tests.support.fleets import join, sample
from tests.support.in_process import asked, command
from tests.support.objects import node_pool, only_size
from tests.support.worlds import make_pending, run_pods, start

START, HOUR = datetime(2026, 1, 1, tzinfo=UTC), timedelta(hours=1)


def cluster_of(sim):
    return asked(sim, "report", "demo")["clusters"][0]


def scraped(sim):
    families = text_string_to_metric_families(sim.ask("GET", "metrics").body)
    return [each for family in families for each in family.samples]


def value(samples, name, **labels):
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def ledger_of(*hours, own=0.0):
    """Each hour's cost and demand, and whether nodesmith has acted."""
    ledger = Ledger()
    for number, (cost, demand, has_acted) in enumerate([*hours, hours[-1]]):
        ledger.record(Sample(START + HOUR * number, cost, cost, demand, own), has_acted, HOUR)
    return ledger


@pytest.mark.parametrize(
    ("later", "saved"),
    [
        ([(6, 5, True)] * 3, 12),
        # Half the demand on half the nodes is no saving.
        ([(5, 2.5, True)] * 3, 0),
        # Old and new nodes overlap for an hour.
        ([(16, 5, True), (6, 5, True), (6, 5, True)], 2),
        ([(12, 5, True)], -2),
        ([(3, 5, False)], 0),
    ],
)
def test_a_saving_is_against_the_clusters_own_past_and_net_of_everything(later, saved):
    hours = [(10, 5, False)] * 2 + later
    assert ledger_of(*hours).total.saved_usd == pytest.approx(saved)
    assert ledger_of(*hours, own=0.1).total.saved_usd == pytest.approx(saved - 0.1 * len(hours))


def test_no_saving_is_claimed_from_a_baseline_of_seconds():
    ledger = Ledger()
    ledger.record(Sample(START, 7, 7, 1, 0), False, HOUR)
    for hours in range(3):
        ledger.record(Sample(START + timedelta(seconds=12) + HOUR * hours, 5, 5, 4, 0), True, HOUR)
    assert (ledger.total.usd > 10, ledger.total.saved_usd) == (True, 0)


def test_a_saving_that_is_stored_against_such_a_baseline_is_taken_back(sim, tmp_path):
    sample(sim, 2)
    name, at = f"clusters/{sim.cluster.id.key}/ledger.json", sim.clock.now().isoformat()
    period = {"start": at, "hours": 1, "usd": 3, "baselineUsd": 10}
    baseline = {"hours": 12 / 3600, "usd": 0.007, "demandUsd": 0.001, "fixedAt": at}
    data = {"periods": [period], "total": period, "baseline": baseline}
    blob = json.dumps({"version": 1, "data": data}).encode()
    sim.store.write(name, blob, sim.store.read(name).etag)
    assert cluster_of(sim)["savings"]["savedUsd"] == 0
    assert [each.value for each in scraped(sim) if each.name == "nodesmith_saved_usd"] == [0]
    told = command(sim, "report", "--to", tmp_path / "page.html").out
    assert told.splitlines()[1].split()[3:] == ["unknown", "3.00", "0.00", "unknown"]
    assert "No saving is claimed" in told
    assert "No saving is claimed" in (tmp_path / "page.html").read_text()


def test_time_without_samples_is_left_out_and_old_hours_become_days():
    ledger = ledger_of(*[(1, 1, False)] * 24 * 10)
    assert (len(ledger.periods), sum(p.usd for p in ledger.periods)) == (3 + 7 * 24, 240)
    ledger.record(Sample(START + HOUR * 1000, 1, 1, 1, 0), False, HOUR)
    assert ledger.total.hours == 241


def test_the_reachable_cost_follows_a_change_of_the_rules(sim):
    wasteful(sim, 2, app("web", 4, "500m"), then=pool(only_size("D16s_v5")))
    sim.register("observe")
    sample(sim, 2)
    narrow = cluster_of(sim)["reachableUsdPerHour"]
    sim.kubectl.apply(pool())
    sample(sim)
    assert cluster_of(sim)["reachableUsdPerHour"] < narrow / 2


def test_a_cluster_that_the_autoscaler_runs_shows_what_is_reachable_with_no_nodepool(sim):
    sim.kubectl.delete("NodePool", "default")
    sim.grant()
    sim.register("observe", prices=Prices(discount_percent=50))
    scenes.three_pools(sim, starts_in=0)
    sim.kubectl.apply(app("pinned", annotations=PROTECTED, nodeSelector={"tier": "data"}))
    sample(sim, 2)
    cluster = cluster_of(sim)
    assert cluster["usdPerHour"] == pytest.approx((0.192 + 4 * 0.384 + 2 * 0.504 + 2 * 0.338) / 2)
    assert 0.096 + 0.252 < cluster["reachableUsdPerHour"] < cluster["usdPerHour"] / 2
    assert sum("do-not-disrupt" in node["reason"] for node in cluster["nodes"]) == 1
    assert (cluster["problems"], sim.cloud.vms_bought) == ([], 0)


def test_what_consolidation_saves_shows_in_the_report_and_in_the_metrics(sim):
    wasteful(sim, 2, app("web", 4, "500m"))
    sim.register("observe")
    sim.store.delete(f"clusters/{sim.cluster.id.key}/ledger.json")
    sample(sim, 13)
    before = cluster_of(sim)
    assert 0 > before["savings"]["savedUsd"] == pytest.approx(-before["savings"]["ownUsd"], 1e-3)
    sim.register("provision", disruption=migrating.Disruption(min_node_age="0s"))
    settle(sim)
    sample(sim)
    earlier = cluster_of(sim)["savings"]
    sample(sim, 12)
    after, samples = cluster_of(sim), scraped(sim)
    assert after["usdPerHour"] == pytest.approx(before["reachableUsdPerHour"])
    own, saved = (after["savings"][key] - earlier[key] for key in ("ownUsd", "savedUsd"))
    assert saved == pytest.approx(before["usdPerHour"] - after["usdPerHour"] - own, rel=0.02)
    assert value(samples, "nodesmith_saved_usd") == pytest.approx(
        after["savings"]["savedUsd"], abs=1e-4
    )
    assert (
        value(samples, "karpenter_nodeclaims_created_total", nodepool="default")
        == sim.cloud.vms_bought
    )
    assert value(samples, "karpenter_nodeclaims_terminated_total") == sim.cloud.vms_bought - len(
        sim.claims()
    )
    assert value(samples, "karpenter_nodeclaims_disrupted_total", reason="underutilized") >= 2
    assert value(samples, "nodesmith_evictions_total") >= 4
    cpu = {"resource_type": "cpu", "nodepool": "default"}
    assert value(samples, "karpenter_nodes_total_pod_requests", **cpu) == pytest.approx(
        2 + 0.31 * len(sim.claims())
    )
    assert value(samples, "karpenter_nodepools_usage", **cpu) == 4


def test_metrics_need_a_reader_and_one_unreadable_cluster_hides_no_other(sim):
    broken = join(sim, "broken").in_azure.id
    sim.run(15)
    name = f"policies/{broken.key}.json"
    sim.store.write(name, b"{", sim.store.read(name).etag)
    assert sim.ask("GET", "metrics", authorization="").status == 401
    assert sim.ask("GET", "metrics", authorization=f"Bearer {sim.tenant.token([])}").status == 403
    assert value(scraped(sim), "nodesmith_cluster_info", mode="provision") == 1
    assert [bool(each["problems"]) for each in asked(sim, "report")["clusters"]] == [True, False]


def test_the_same_metrics_reach_an_opentelemetry_collector():
    sim = start(SimulatedWorld(settings=Settings(**vars(SETTINGS) | {"otlp_url": "https://x"})))
    make_pending(sim)
    run_pods(sim, 3)
    sim.exported.clear()
    sample(sim)
    received = []

    def collector(method, url, headers, body):
        received.append((url, ExportMetricsServiceRequest.FromString(body)))
        return Reply(200)

    with serving(collector) as url:
        export(Settings(otlp_url=url), sim.exported)
    ((path, request),) = received
    metrics = {m.name: m for m in request.resource_metrics[0].scope_metrics[0].metrics}
    assert (path, {*metrics}) == ("/v1/metrics", {each.name for each in scraped(sim)})
    assert metrics["karpenter_nodeclaims_created_total"].sum.is_monotonic
    assert metrics["nodesmith_cost_usd_per_hour"].gauge.data_points[0].as_double == 0.514
    assert {*metrics} <= {*HELP}


def signals(caplog):
    found = {record.getMessage().split()[0] for record in caplog.records}
    caplog.clear()
    return sorted(each for each in found if each.startswith("["))


def test_each_alert_has_its_line_and_one_bad_run_wakes_nobody(sim, caplog):
    caplog.set_level(logging.INFO, "nodesmith")
    sim.kubectl.apply(node_pool(limits={"cpu": "1"}))
    make_pending(sim)
    sample(sim, 2)
    assert signals(caplog) == ["[loop-alive]"]
    sample(sim, 2)
    assert "limit" in caplog.records[-1].getMessage()
    assert signals(caplog) == ["[loop-alive]", "[pods-stuck]"]
    sim.grant()
    sample(sim)
    assert signals(caplog) == ["[loop-alive]"]
    sample(sim)
    assert signals(caplog) == ["[loop-stopped]"]
    assert "forbidden" in cluster_of(sim)["problems"][0]


def test_a_halted_migration_has_its_line(sim, caplog):
    migrating.blank(sim).kubectl.apply(fixtures.NODE_POOL)
    sim.cloud.faults.failed_updates = 100
    migrating.Migration(sim, to="nap").settle("halted")
    assert signals(caplog) == ["[migration-halted]"]
    assert value(scraped(sim), "nodesmith_migration", state="halted") == 1
