"""A migration that has stopped where nothing scales the cluster."""

from datetime import timedelta

import pytest

from nodesmith.cli.migrate_report import print_status
from nodesmith.sandbox import fixtures, scenes
from tests.support.fleets import sample
from tests.support.in_process import asked, command
from tests.support.migrating import Migration, blank, run_workloads, web
from tests.support.playbooks import karpenters_nodes, one_pool, settings
from tests.support.worlds import make_pending

BETWEEN = "the autoscaler is off, and NAP is not on yet"


def stopped_at(world, step, verb="pause", key="key", **request):
    migration = Migration(world, key, **request)
    migration.run_until(
        lambda status: (
            {"id": step, "status": "running"}.items()
            <= next(each for each in status["steps"] if each["id"] == step).items()
        )
    )
    migration.order(verb)
    migration.settle({"pause": "paused", "cancel": "cancelled"}[verb])
    return migration


def pages(world, caplog, samples=1):
    caplog.clear()
    sample(world, samples)
    return sum(line.startswith("[not-scaling]") for line in caplog.messages)


@pytest.mark.parametrize("verb", ["pause", "cancel"])
def test_every_answer_says_so(shop, verb, capsys, caplog):
    migration = stopped_at(shop, "disable-autoscaler-old", verb, to="nap")
    make_pending(shop, "more", 20, nodeSelector={"tier": "front"})
    assert pages(shop, caplog, 3) == 3
    print_status(migration.status)
    assert BETWEEN in migration.status["notScaling"] and BETWEEN in capsys.readouterr().out
    assert BETWEEN in command(shop, "doctor", expect=1).out
    assert BETWEEN in shop.ask("GET", "report").body
    (group,) = asked(shop, "explain")["pending"]
    assert (group["code"], len(group["pods"])) == ("not-scaling", 20)
    for told in (command(shop, "explain").out, command(shop, "explain", group["pods"][0]).out):
        assert BETWEEN in " ".join(told.split()) and "NodePool default" not in told


def test_the_alert_outlasts_an_outage_and_ends_with_the_migration(shop, caplog):
    migration = stopped_at(shop, "disable-autoscaler-old", to="nap")
    assert pages(shop, caplog) == 1
    shop.cloud.throttle.subscription_blocked_until = shop.clock.now() + timedelta(minutes=21)
    assert pages(shop, caplog, 4) == 4
    assert "the cluster cannot be read now" in migration.status["notScaling"]
    sample(shop, 2)
    migration.order("resume")
    assert migration.settle("awaiting-approval")["notScaling"] == ""
    assert pages(shop, caplog) == 0


def test_it_ends_when_somebody_turns_the_autoscaler_on_again(shop, caplog):
    migration = stopped_at(shop, "disable-autoscaler-old", "cancel", to="nap")
    assert pages(shop, caplog) == 1
    settings(shop, "old").update(scenes.autoscaled())
    sample(shop, 2)
    assert (pages(shop, caplog), migration.status["notScaling"]) == (0, "")


def test_it_outlasts_another_unfinished_migration_and_ends_with_one_to_fixed(shop, caplog):
    stopped_at(shop, "disable-autoscaler-old", "cancel", to="nap")
    shop.run(60)
    second = stopped_at(
        shop, "create-new", "cancel", "second", to="pool", pools=["old"], target="new"
    )
    assert "the autoscaler is off" in second.status["notScaling"]
    shop.run(60)
    Migration(shop, "third", to="fixed").finish()
    assert (pages(shop, caplog), second.status["notScaling"]) == (0, "")


def test_nap_that_has_failed_to_come_on_does_not_count(shop):
    shop.kubectl.apply(fixtures.NODE_POOL)
    migration = Migration(shop, to="nap")
    migration.run_until(lambda status: status["steps"][0]["status"] == "running")
    shop.cloud.faults.failed_updates = 100
    assert BETWEEN in migration.settle("halted")["notScaling"]


def test_nap_with_no_nodepool_does_not_count(shop):
    migration = stopped_at(shop, "enable-nap", to="nap")
    shop.run(900)
    assert "there is no NodePool yet" in migration.status["notScaling"]


def test_nap_whose_limits_are_zero_does_not_count(sim):
    karpenters_nodes(blank(sim), 2)
    run_workloads(sim, *web())
    sim.cluster.nap = True
    migration = stopped_at(sim, "drain-nap", to="fixed")
    assert "limits are zero" in migration.status["notScaling"]


def test_a_cluster_that_never_scaled_is_not_reported(sim, caplog):
    one_pool(blank(sim), 2, enableAutoScaling=False, minCount=None, maxCount=None)
    run_workloads(sim, *web())
    migration = stopped_at(sim, "create-new", to="pool", pools=["old"], target="new")
    assert (migration.status["notScaling"], pages(sim, caplog)) == ("", 0)


def test_with_no_migration_explain_advises_no_edit_of_an_assumed_nodepool(shop):
    make_pending(shop, "more", 1, nodeSelector={"tier": "front"})
    sample(shop, 2)
    (group,) = asked(shop, "explain")["pending"]
    assert group["reason"].startswith("There is no NodePool")
    assert "NodePool default" not in group["reason"] + shop.ask("GET", "report").body
