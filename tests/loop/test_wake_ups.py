"""No wake-up is lost to a running loop, and no failure of the loop goes unrecorded."""

import pytest

from nodesmith.control import loop
from nodesmith.control.report import last_run
from tests.support.events import rolled
from tests.support.worlds import make_pending


@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.parametrize("how", ["call", "event"])
def test_a_wake_up_that_meets_a_running_loop_gets_one_more_run(sim, monkeypatch, how, has_run):
    sim.run(30 * has_run)
    run, refreshes = loop._run, []

    def woken_at_the_end(tick, refresh, *rest):
        run(tick, refresh, *rest)
        refreshes.append(refresh)
        if len(refreshes) == 1:
            make_pending(sim)
            for _ in range(3):
                sim.app.on_wake("demo") if how == "call" else sim.host.deliver(rolled(sim))

    monkeypatch.setattr(loop, "_run", woken_at_the_end)
    sim.app.on_reconcile(*sim.app.on_timer())
    assert (refreshes, sim.cloud.vms_bought) == ([False, how == "event"], 1)


def test_a_defect_is_recorded_as_a_failed_run(sim, monkeypatch):
    sim.run(30)
    monkeypatch.setattr(loop, "read_cluster", lambda *_: int("a secret"))
    with pytest.raises(ValueError, match="a secret"):
        loop.reconcile(sim.app.ports, sim.app.settings, sim.cluster.id)
    run = last_run(sim.store, sim.cluster.id).load()
    assert run.outcome == "failed"
    assert "ValueError" in run.notices[-1].message and "secret" not in repr(run)
