"""No answer passes an old review, sample or run off as the present."""

import re
from datetime import timedelta

import pytest

from nodesmith.model.duration import format_duration
from tests.support.draining import SATURDAY, amend_policy, configure, names, pool, review
from tests.support.fleets import sample
from tests.support.in_process import asked, command
from tests.support.objects import only_size
from tests.support.worlds import make_pending, run_pods, writes


def full_nodes(sim, count):
    configure(sim, maintenance=SATURDAY)
    sim.kubectl.apply(pool(only_size("D16s_v5")))
    make_pending(sim, "web", count, cpu="14")
    run_pods(sim, count)
    sim.run(1000)
    return names(sim)


@pytest.fixture
def changed(sim):
    """Outside its window, a cluster has lost its load since the last review."""
    full_nodes(sim, 2)
    assert not asked(sim, "windows")["queue"]["moves"]
    sim.kubectl.delete("Deployment", "web")
    sim.run(300, with_app=False)
    return sim


def cut_off(sim):
    sim.clock.sleep(600)  # For what is known of Azure to lapse.
    sim.cloud.throttle.subscription_blocked_until = sim.clock.now() + timedelta(days=1)


def test_windows_and_explain_plan_afresh_and_change_nothing(changed):
    sent, agenda = len(writes(changed)), changed.agenda()
    assert asked(changed, "windows")["queue"]["moves"]
    answers = [asked(changed, "explain", f"node/{name}") for name in names(changed)]
    assert {(each["outcome"], *each["warnings"]) for each in answers} == {("removed",)}
    assert (len(writes(changed)), changed.agenda()) == (sent, agenda)


def test_explain_knows_a_node_that_has_come_since_the_review(sim):
    (old,) = full_nodes(sim, 1)
    make_pending(sim, "more", 1, cpu="14")
    sim.run_until(lambda: len(sim.user_pods("Running")) == 2, 600)
    (new,) = set(names(sim)) - {old}
    assert asked(sim, "explain", f"node/{new}")["node"] == new


def test_without_a_way_to_the_cluster_they_give_the_reviews_age(changed):
    cut_off(changed)
    age = f"this is the app's review of {format_duration(changed.clock.now() - review(changed).at)}"
    assert age in command(changed, "windows").out
    assert age in command(changed, "explain", f"node/{names(changed)[0]}").out
    assert age in command(changed, "explain", "node/newer", expect=2).err


def test_the_page_dates_the_plan_and_not_the_review_that_has_failed_since(changed):
    cut_off(changed)
    sample(changed, 4)
    assert review(changed).failure
    age = re.search(r"queue as of (\d+)m", changed.ask("GET", "report").body)
    assert int(age[1]) >= 35


def test_what_a_stopped_app_has_left_behind_is_dated_or_left_out(sim):
    make_pending(sim, cpu="1000")
    sample(sim, 2)
    assert "nodesmith_cost_usd_per_hour{" in sim.ask("GET", "metrics").body
    pod = sim.user_pods()[0]["metadata"]["name"]
    sim.clock.sleep(3 * 3600)
    metrics = sim.ask("GET", "metrics").body
    assert "nodesmith_cost_usd_per_hour" not in metrics and "nodesmith_pending_pods" not in metrics
    assert "nodesmith_last_sample_timestamp_seconds{" in metrics
    assert "nodes and pods are those of 3h" in sim.ask("GET", "report").body
    assert "from a sample of 3h" in command(sim, "rightsize").out
    assert "No sample has been taken since" in command(sim, "doctor", expect=1).out
    assert "out of date: the loop last ran at" in command(sim, "explain", pod).out


@pytest.mark.parametrize("waits", [False, True])
def test_windows_queues_empty_nodes_for_an_opening_only_if_they_wait_for_it(changed, waits):
    amend_policy(changed, empty_nodes_wait_for_windows=waits)
    answer = asked(changed, "windows")
    first = answer["openings"][0]
    assert [move["startsNow"] for move in answer["queue"]["moves"]] == [not waits] * 2
    assert (first["queuedMoves"], first["savingUsdPerHour"]) == ((2, 1.536) if waits else (0, 0))
    assert {"reasons" in budget for budget in answer["budgets"]} == {not waits}
