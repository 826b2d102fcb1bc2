"""The loop keeps its lease while it plans, and only then."""

import threading

from nodesmith.adapters.clock import SystemClock
from nodesmith.control.loop import reconcile
from nodesmith.provisioning import planner
from tests.support.worlds import intercepted, make_pending


def run(sim):
    return reconcile(sim.app.ports, sim.app.settings, sim.cluster.id)


def test_a_plan_that_outlasts_the_lease_launches(sim, monkeypatch):
    best_fleet, others = planner._best_fleet, []

    def slowly(problem):
        monkeypatch.undo()
        for _ in range(12):
            sim.clock.sleep(15)
            others.append(run(sim).outcome)
        return best_fleet(problem)

    make_pending(sim)
    monkeypatch.setattr(planner, "_best_fleet", slowly)
    assert (run(sim).outcome, sim.cloud.vms_bought) == ("done", 1)
    assert others == ["skipped"] * 12


def test_a_run_that_hangs_on_a_read_loses_its_lease(sim):
    others = []

    def hang():
        sim.clock.sleep(61)
        others.append(run(sim).outcome)

    make_pending(sim)
    with intercepted(sim, "kubernetes", "objects", before=hang):
        sim.tick()
    assert (others, sim.cloud.vms_bought) == (["done"], 1)


def test_the_wall_clock_repeats_an_action_until_the_block_ends():
    calls, threads = threading.Semaphore(0), set()

    def action():
        threads.add(threading.current_thread())
        calls.release()

    with SystemClock().every(0.001, action):
        assert all(calls.acquire(timeout=30) for _ in range(3))
    assert [thread.is_alive() for thread in threads] == [False]
