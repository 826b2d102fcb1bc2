"""`nodesmith history`, its retention, and the same entries as CloudEvents."""

import dataclasses
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from azure.core.messaging import CloudEvent

from nodesmith.api.app import App
from nodesmith.api.history import period
from nodesmith.errors import NodesmithError
from nodesmith.sandbox import fixtures, scenes
from nodesmith.sandbox.host import LocalHost
from tests.support import migrating
from tests.support.draining import SATURDAY, app, pods_of, settle, wasteful
from tests.support.events import rolled
from tests.support.fleets import sample
from tests.support.in_process import asked, command
from tests.support.worlds import Crash, make_pending, run_pods

DAY = 86400


def codes(sim, *flags):
    return [entry["code"] for entry in asked(sim, "history", *flags)["entries"]]


def published(sim, kind=""):
    return [each for each in sim.arm.published if each["type"].startswith(f"io.nodesmith.{kind}")]


def test_it_says_why_a_pod_restarted_days_ago_by_its_old_name_its_new_one_or_its_workload(sim):
    budget = fixtures.pod_budget("web", maxUnavailable=1)
    (node,) = wasteful(
        sim, 1, app("web", 2, "500m"), app("web-api", 2, "100m"), budget, maintenance=SATURDAY
    )
    old = pods_of(sim, "web")[0]["metadata"]["name"]
    sim.clock.sleep((datetime(2026, 1, 10, 1, tzinfo=UTC) - sim.clock.now()).total_seconds())
    settle(sim)
    sim.clock.sleep(3 * DAY)
    new = pods_of(sim, "web")[0]["metadata"]["name"]
    for name in (old, f"default/{new}", "web", "default/deployment/web"):
        entries = asked(sim, "history", "--pod", name, "--on", "saturday")["entries"]
        assert (entries[0]["code"], entries[-1]["code"]) == ("drain-started", "drain-done")
        assert all("default/Deployment/web" in e["pods"].values() for e in entries[1:-1])
    told = command(sim, "history", "--pod", old, "--on", "sat", "--time-zone", "Asia/Tokyo").out
    for part in (
        f"JST  Evicted 2 pod(s) from {node}",
        "(Underutilized) saves $0.682 an hour",
        "Allowed by the window that was open until Sat 2026-01-10 05:00 GMT",
        "Allowed by NodePool default's budget (nodes: 100%), which let 1 of 1 node(s) go",
        "Allowed by PodDisruptionBudget default/web, which allowed 1 eviction(s)",
    ):
        assert part in told
    assert codes(sim, "--pod", "web", "--on", "sunday") == codes(sim, "--pod", "other/web") == []
    assert codes(sim, "--node", node, "--since", "4d")[-2:] in (
        ["removed", "drain-done"],
        ["drain-done", "removed"],
    )
    latest = asked(sim, "history", "--limit", "2")
    assert (len(latest["entries"]), latest["hasMore"]) == (2, True)


def test_where_nodesmith_restarted_nothing_it_names_what_may_have(sim):
    event = rolled(sim) | {"eventTime": f"{sim.clock.now():%Y-%m-%dT%H:%M:%SZ}"}
    sim.host.deliver(event | {"eventType": "Microsoft.ContainerService.NodePoolRollingStarted"})
    told = command(sim, "history", "--pod", "web").out
    assert "nodesmith restarted no pod of web" in told
    assert "roll" in told.partition("These may have:")[2]


def test_observe_records_what_it_would_do_once(sim):
    sim.register("observe")
    make_pending(sim)
    sim.run(120)
    assert codes(sim) == ["would-launch"]


def test_a_migration_is_published_line_by_line_and_forgotten_with_the_rest(sim):
    scenes.add_pool(migrating.blank(sim), "old", "D4s_v5", 1, **scenes.autoscaled())
    migration = migrating.Migration(sim, to="fixed")
    migration.finish()
    sim.run(30)
    events = published(sim, "migration.")
    assert [each["data"]["message"] for each in events] == migration.journal()
    assert {(e["source"], e["subject"]) for e in events} == {(str(sim.cluster.id), migration.path)}
    assert "sandbox-runbook" in events[0]["data"]["by"]
    for days, is_kept in ((89, True), (2, False)):
        sim.clock.sleep(days * DAY)
        sample(sim)
        assert bool(codes(sim, "--since", "200d")) is is_kept
        assert (sim.ask("GET", migration.path).status == 200) is is_kept


def test_events_wait_while_event_grid_is_down_and_the_history_does_not(sim):
    def refuse(events):
        raise NodesmithError("down")

    host = sim.host
    sim.host = LocalHost(
        App(sim.app.settings, dataclasses.replace(sim.app.ports, publish=refuse)), host.hub
    )
    make_pending(sim)
    run_pods(sim, 3)
    sim.run(15)
    assert (sim.agenda().unfiled, published(sim)) == ([], [])
    sim.host = host
    sim.run(75)
    assert [e["id"] for e in published(sim)] == [e["id"] for e in asked(sim, "history")["entries"]]


@pytest.mark.parametrize("blob", ["history/", "books.json", "agenda.json"])
def test_a_crash_while_filing_loses_nothing_and_counts_nothing_twice(sim, monkeypatch, blob):
    sim.run(15)
    make_pending(sim)
    sim.tick()
    write = sim.store.write

    def write_and_die(name, *arguments):
        etag = write(name, *arguments)
        if blob in name:
            raise Crash
        return etag

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(sim.store, "write", write_and_die)
        sim.app.on_bookkeeping(sim.app.on_timer()[0])
    sim.run(30)
    assert (codes(sim), len(published(sim))) == (["launched"], 1)
    assert 'created_total{cluster="demo",nodepool="default"} 1.0' in sim.ask("GET", "metrics").body


def test_a_day_is_the_askers_own_even_when_the_clocks_change():
    now = datetime(2026, 3, 31, 3, tzinfo=UTC)
    first, last = period("sunday", "", "", ZoneInfo("Europe/London"), now)
    assert first == datetime(2026, 3, 29, tzinfo=UTC)
    assert (last - first).total_seconds() == 23 * 3600
    assert period("today", "", "", ZoneInfo("America/New_York"), now)[0].day == 30


@pytest.mark.parametrize(
    "flags",
    [
        "--on someday",
        "--since 1e9",
        "--since 9999999h",
        "--since 0001-01-01T00:00+05:00",
        "--time-zone Mars",
        "--on mon --since 1h",
        "--since 1h --until 2h",
    ],
)
def test_a_time_that_makes_no_sense_is_named(sim, flags):
    assert flags.split()[0] in command(sim, "history", *flags.split(), expect=2).err


def test_the_event_grid_sdk_delivers_cloudevents(real, caplog):
    make_pending(real)
    real.run_until(lambda: published(real), 60)
    first = published(real)[0]
    assert (first["specversion"], first["type"]) == ("1.0", "io.nodesmith.decision.launched")
    assert CloudEvent.from_dict(first).data["launches"] == 1
    assert [each.message for each in caplog.records if each.name.startswith("azure.event")] == []
    assert codes(real)[0] == "launched"
