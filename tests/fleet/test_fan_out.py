"""Each cluster has function runs of its own, and they share a subscription's allowance."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from nodesmith.control.report import last_run
from nodesmith.control.state import stored_facts
from nodesmith.model.maintenance import Maintenance
from nodesmith.sandbox import fixtures
from tests.support.draining import configure, journal, review
from tests.support.events import rolled
from tests.support.fleets import join
from tests.support.objects import node_pool, only_size
from tests.support.worlds import make_pending, writes


def queue(sim, name):
    return sim.host.hub.queues[f"nodesmith-{name}"]


def test_the_timer_only_queues_and_no_cluster_is_always_last(sim):
    for name in "abc":
        join(sim, name)
    lasts = set()
    for _ in range(4):
        sim.clock.sleep(15)
        sim.host.fire_timer()
        lasts.add(json.loads(queue(sim, "reconcile")[-1])["cluster"])
    assert (len(lasts), len(queue(sim, "reconcile")), len(queue(sim, "maintain"))) == (4, 16, 16)
    assert last_run(sim.store, sim.cluster.id).load() is None


def test_a_cluster_that_hangs_holds_one_thread_and_the_others_are_served(sim):
    hung, answers, waiting = join(sim, "a-hung"), threading.Event(), []
    request = hung.api.request

    def hang(*arguments):
        waiting.append(threading.get_ident())
        answers.wait(60)
        return request(*arguments)

    make_pending(sim)
    hung.api.request = hang
    with ThreadPoolExecutor(2) as threads:
        for _ in range(5):
            sim.host.fire_timer()
            sim.host.work("reconcile", threads)
        threads.submit(int).result(30)
        assert (len(writes(sim, "PUT")), len(waiting)) == (1, 1)
        answers.set()


def test_a_defect_in_one_cluster_is_logged_and_touches_no_other(sim, caplog):
    broken = join(sim, "a-broken")
    make_pending(sim)
    broken.api.request = None
    sim.tick()
    (logged,) = (record for record in caplog.records if record.exc_info)
    assert (logged.getMessage(), len(writes(sim))) == ("a-broken: a run failed", 1)
    logged.exc_info = None


def test_a_backlog_is_dropped_and_not_worked_off(sim):
    make_pending(sim)
    sim.host.fire_timer()
    sim.clock.sleep(120)
    sim.host.work("reconcile")
    assert (writes(sim), len(queue(sim, "reconcile"))) == ([], 0)


@pytest.mark.parametrize(
    "text", ["", "[]", "{", '{"version": 1, "cluster": "x", "at": "2026-01-05T09:00:00Z"}']
)
def test_a_message_that_makes_no_sense_is_dropped(sim, text, caplog):
    functions = {"reconcile": "reconcile", "maintain": "maintain", "watch": "watch_launches"}
    for name, function in (functions | {"events": "queued_event"}).items():
        queue(sim, name).append(text)
        sim.host.work(function)
    assert not any(record.levelno >= logging.ERROR for record in caplog.records)
    assert last_run(sim.store, sim.cluster.id).load() is None


@pytest.mark.parametrize("schema", ["eventgrid", "cloudevents"])
def test_an_event_that_comes_through_the_queue_wakes_its_cluster(sim, schema):
    make_pending(sim)
    queue(sim, "events").append(json.dumps(rolled(sim, schema)))
    sim.host.work("queued_event")
    assert len(writes(sim, "PUT")) == 1


def test_a_launch_is_watched_by_one_run_at_a_time(sim, monkeypatch):
    sim.kubectl.apply(node_pool("default", only_size("D4s_v5")))
    make_pending(sim)
    make_pending(sim, "other", cpu="3")
    sim.tick()
    (message,) = queue(sim, "watch")
    looks = []

    def look_at(app, cluster, wake):
        looks.append(cluster)
        app.on_watch(message)
        return False

    monkeypatch.setattr(type(sim.app), "look_at", look_at)
    sim.host.work("watch_launches")
    assert looks == [sim.cluster.id]


def test_refreshes_take_turns_and_leave_the_allowance_for_a_launch(sim):
    others = [join(sim, f"c{number}", mode="observe").in_azure.id for number in range(40)]
    for cluster in others:
        sim.clock.sleep(3)
        sim.app.tend(cluster)
    sim.clock.sleep(3600)
    make_pending(sim)
    sim.arm.log.clear()
    sim.host.fire_timer()
    sim.host.work("maintain")
    sim.host.work("reconcile")
    assert 429 not in {status for _, _, status in sim.arm.log}
    assert len(writes(sim, "PUT")) == 1

    def refreshed():
        ages = (sim.clock.now() - stored_facts(sim.store, c).load().read_at for c in others)
        return sum(age.total_seconds() < 3600 for age in ages)

    assert 0 < refreshed() <= 10
    for _ in range(30):
        sim.clock.sleep(15)
        sim.host.fire_timer()
        sim.host.work("maintain")
    assert refreshed() == 40


def test_a_regions_prices_are_refreshed_by_one_cluster(sim):
    join(sim, "other", fixtures.deployment("web", 1))
    sim.run(30)
    sim.clock.sleep(13 * 3600)
    compute, calls = sim.app.ports.compute, []
    sizes = type(compute("")).sizes

    def while_another_asks(self, region):
        calls.append(region)
        sim.host.work("maintain")
        return sizes(self, region)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(compute("")), "sizes", while_another_asks)
        sim.host.fire_timer()
        sim.host.work("maintain")
    assert calls == ["eastus"]


def test_throttling_pages_only_once_it_has_lasted(sim):
    following = Maintenance(aks_schedule="aksManagedNodeOSUpgradeSchedule")
    sim.cloud.throttle.subscription_blocked_until = sim.clock.now() + timedelta(hours=1)
    configure(sim, maintenance=following)
    sim.run(600)
    assert "hrottled" in review(sim).failure
    assert journal(sim, "review-failing") == []
    sim.run(900)
    assert len(journal(sim, "review-failing")) == 1
