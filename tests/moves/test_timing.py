"""Windows, and the events that pause disruption, through the triggers."""

from datetime import UTC, datetime, timedelta

import pytest

from nodesmith.api.windows import windows_of_cluster
from nodesmith.model.maintenance import Maintenance, Window
from tests.support.draining import (
    SATURDAY,
    alerts,
    app,
    configure,
    journal,
    names,
    settle,
    sizes,
    wasteful,
)
from tests.support.events import AKS, event
from tests.support.worlds import empty_node, make_pending, own_vms, run_pods, said, wait

UPKEEP = "Microsoft.ResourceNotifications.ContainerServiceEventResources.ScheduledEventEmitted"
WEEKLY = {"schedule": {"weekly": {"intervalWeeks": 1, "dayOfWeek": "Monday"}}, "durationHours": 4}


def jump_to(sim, *moment):
    sim.clock.sleep((datetime(*moment, tzinfo=UTC) - sim.clock.now()).total_seconds())


def windows(sim):
    return windows_of_cluster(sim.app.ports, sim.cluster.id, None, 3)


def tell(sim, kind, data, ago=0, subject="", schema="eventgrid"):
    time = f"{sim.clock.now() - timedelta(seconds=ago):%Y-%m-%dT%H:%M:%SZ}"
    delivery = event(kind, sim.cluster.id, subject, data, schema)
    sim.host.deliver(delivery | {"time" if schema == "cloudevents" else "eventTime": time})


def roll(sim, outcome, **options):
    tell(sim, AKS + f"NodePoolRolling{outcome}", {"nodePoolName": "system"}, **options)


def moves_within(sim, seconds):
    sim.run(seconds)
    return bool(journal(sim, "drain-started"))


def test_a_window_opens_on_time_in_summer_after_months_of_missed_ticks(sim):
    wasteful(sim, 1, app("web", 2, "500m"), maintenance=SATURDAY)
    assert not moves_within(sim, 120)
    (first, *_), queue = windows(sim)["openings"], windows(sim)["queue"]
    assert (first["opens"], first["queuedMoves"]) == ("2026-01-10T01:00:00+00:00", 1)
    assert first["savingUsdPerHour"] == pytest.approx(0.768 - 0.0804)
    assert queue["moves"][0]["waitsFor"]["code"] == "window"
    jump_to(sim, 2026, 4, 3, 23, 55)
    assert not moves_within(sim, 290)
    assert moves_within(sim, 30)


def test_no_move_starts_just_before_a_window_closes(sim):
    wasteful(sim, 1, app("web", 2, "500m"), maintenance=SATURDAY)
    jump_to(sim, 2026, 1, 10, 4, 56)
    assert not moves_within(sim, 600)


def test_an_empty_node_waits_for_the_window_too_if_the_policy_says_so(sim):
    configure(sim, maintenance=SATURDAY, empty_nodes_wait_for_windows=True)
    node = empty_node(sim)
    sim.run(300)
    assert (own_vms(sim), sim.reports[-1].kept[0].code) == ([node], "window")
    jump_to(sim, 2026, 1, 10, 1)
    wait(sim, lambda: not own_vms(sim))


def test_a_stored_schedule_that_is_bad_blocks_disruption_says_so_and_still_adds_capacity(sim):
    bad = Maintenance(windows=(Window("00:00", "00:00", time_zone="Europe/Atlantis"),))
    wasteful(sim, 1, app("web", 2, "500m"), maintenance=bad)
    assert not moves_within(sim, 120)
    assert "'Europe/Atlantis' is not a time zone" in said(sim, "bad-schedule")[0]
    make_pending(sim, "big", 1, cpu="20")
    run_pods(sim, 3)


def test_the_clusters_own_maintenance_schedule_can_be_the_window(sim):
    name = "aksManagedNodeOSUpgradeSchedule"
    sim.cluster.maintenance_windows[name] = WEEKLY | {"startTime": "12:00", "utcOffset": "+02:00"}
    wasteful(sim, 1, app("web", 2, "500m"), maintenance=Maintenance(aks_schedule=name))
    jump_to(sim, 2026, 1, 5, 9, 55)
    assert not moves_within(sim, 290)
    assert moves_within(sim, 30)


@pytest.mark.parametrize("followed", [True, False])
def test_an_unreadable_aks_schedule_alerts_and_stops_moves_only_if_it_is_followed(sim, followed):
    name = "aksManagedNodeOSUpgradeSchedule"
    sim.cluster.maintenance_windows[name] = WEEKLY
    own = Maintenance(windows=(Window("08:00", "12:00"),), aks_schedule=name if followed else None)
    wasteful(sim, 1, app("web", 2, "500m"), maintenance=own)
    assert moves_within(sim, 300) is not followed
    assert len(journal(sim, "review-failing")) == followed
    assert any("`startTime`" in warning for warning in windows(sim)["warnings"])


@pytest.mark.parametrize(
    ("schedule", "warning"),
    [(None, "at any time"), ("Monday", "outside the windows, next at Mon"), ("Saturday", None)],
)
def test_an_upgrade_channel_that_can_roll_pools_outside_the_windows_is_warned_of(
    sim, schedule, warning
):
    sim.cluster.upgrade_profile = {"nodeOSUpgradeChannel": "NodeImage"}
    if schedule:
        own = {
            "schedule": {"weekly": {"intervalWeeks": 1, "dayOfWeek": schedule}},
            "startTime": "01:00",
        }
        sim.cluster.maintenance_windows["aksManagedNodeOSUpgradeSchedule"] = WEEKLY | own
    configure(sim, maintenance=Maintenance(windows=(Window("00:30", "06:00", ("Sat",)),)))
    sim.run(20)
    assert [warning in text for text in windows(sim)["warnings"]] == [True] * bool(warning)


@pytest.mark.parametrize("schema", ["eventgrid", "cloudevents"])
def test_a_roll_pauses_disruption_until_it_has_succeeded(sim, schema):
    wasteful(sim, 1, app("web", 2, "500m"))
    roll(sim, "Started", schema=schema)
    assert not moves_within(sim, 200)
    roll(sim, "Succeeded", schema=schema)
    assert moves_within(sim, 20)


def test_a_start_that_arrives_after_its_success_pauses_nothing(sim):
    wasteful(sim, 1, app("web", 2, "500m"))
    roll(sim, "Succeeded")
    roll(sim, "Started", ago=600)
    assert moves_within(sim, 20)


@pytest.mark.parametrize("announced", [True, False])
def test_arm_shows_a_roll_and_its_end_when_events_are_lost(sim, announced):
    wasteful(sim, 1, app("web", 2, "500m"))
    sim.cluster.pools["system"].state = "Upgrading"
    if announced:
        roll(sim, "Started")
    assert not moves_within(sim, 900)
    sim.cluster.pools["system"].state = "Succeeded"
    assert moves_within(sim, 130)


def test_a_failed_roll_keeps_the_pause_and_alerts(sim, caplog):
    wasteful(sim, 1, app("web", 2, "500m"))
    roll(sim, "Started", ago=1)
    roll(sim, "Failed")
    assert not moves_within(sim, 900)
    assert alerts(sim) == ["AKS's roll of agent pool system has failed"]
    assert [record.levelname for record in caplog.records if "has failed" in record.message] == [
        "ERROR"
    ]
    roll(sim, "Succeeded")
    assert moves_within(sim, 20)


def test_a_roll_that_starts_ends_a_drain(sim):
    before = wasteful(sim, 1, app("web", 2, "500m"))
    wait(sim, lambda: sim.agenda().drains)
    roll(sim, "Started")
    sim.run(200)
    assert "AKS is rolling" in journal(sim, "drain-called-off")[0] and set(before) <= set(
        names(sim)
    )


@pytest.mark.parametrize(
    ("kind", "data", "code"),
    [
        (
            "NewKubernetesVersionAvailable",
            {"latestSupportedKubernetesVersion": "1.35.1"},
            "new-version",
        ),
        ("ClusterSupportEnding", {"kubernetesVersion": "1.34.3"}, "support-ending"),
        ("ClusterSupportEnded", {"kubernetesVersion": "1.34.3"}, "support-ended"),
    ],
)
def test_news_of_versions_is_shown_until_the_cluster_is_upgraded(sim, kind, data, code):
    tell(sim, AKS + kind, data)
    sim.run(700)
    (version,) = data.values()
    assert version in windows(sim)["warnings"][0]
    assert [note.code for note in sim.reports[-1].notices] == [code]
    sim.cluster.version = "1.35.1"
    sim.run(700)
    assert (sim.reports[-1].notices, windows(sim)["warnings"]) == ([], [])


@pytest.mark.parametrize("ending", ["Completed", "Cancelled"])
def test_scheduled_maintenance_blocks_a_move_that_would_overlap_it(sim, ending):
    def announce(status):
        soon = f"{sim.clock.now() + timedelta(minutes=4):%Y-%m-%dT%H:%M:%S}.103268606Z"
        properties = {"eventId": "1", "eventStatus": status, "scheduledTime": soon}
        subject = f"{sim.cluster.id}/scheduledEvents/1"
        tell(sim, UPKEEP, {"resourceInfo": {"properties": properties}}, subject=subject)

    wasteful(sim, 1, app("web", 2, "500m"))
    announce("Scheduled")
    assert not moves_within(sim, 600)
    announce(ending)
    settle(sim)
    assert sizes(sim) == ["D2als_v6"]
