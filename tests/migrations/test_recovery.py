"""A migration whose lock on the cluster, or whose policy, goes missing."""

from contextlib import contextmanager
from unittest.mock import patch

from nodesmith.control.migrating import orders
from nodesmith.control.registry import Registry
from nodesmith.sandbox import scenes
from tests.support.migrating import Migration, assert_tidy, counts, hosts

TO_NEW = {"to": "pool", "pools": ["old"], "target": "new"}


@contextmanager
def stalling(world, meanwhile=lambda: None):
    """The next order takes the cluster, and stalls until the timer has released it again."""
    take = orders.take_tenure

    def take_and_stall(*arguments):
        holder = take(*arguments)
        world.run_until(lambda: world.agenda().tenure is None, 600)
        meanwhile()
        return holder

    with patch.object(orders, "take_tenure", take_and_stall):
        yield


def test_a_start_that_is_stored_after_its_lock_has_lapsed_still_runs(shop):
    with stalling(shop):
        migration = Migration(shop, **TO_NEW)
    shop.run_until(lambda: shop.agenda().tenure, 600)
    migration.finish()
    assert hosts(shop) == ["new"] * 6


def test_a_rollback_that_is_stored_after_its_lock_has_lapsed_still_runs(shop):
    migration = Migration(shop, keepPools=True, **TO_NEW)
    migration.finish()
    with stalling(shop):
        migration.order("rollback")
    shop.run_until(lambda: shop.agenda().tenure, 600)
    migration.settle("rolled-back")
    assert hosts(shop) == ["old"] * 6
    assert_tidy(shop)


def test_such_a_rollback_halts_if_the_cluster_has_changed_meanwhile(shop):
    migration = Migration(shop, keepPools=True, **TO_NEW)
    migration.finish()
    with stalling(shop, lambda: scenes.add_pool(shop, "later", "D2s_v5", 1)):
        migration.order("rollback")
    shop.run_until(lambda: shop.agenda().tenure, 600)
    assert "agent pool later changed" in migration.settle("halted")["failure"]
    assert counts(shop)["old"] == 0
    migration.order("cancel")
    migration.settle("cancelled")


def test_a_migration_takes_its_cluster_back_after_the_agenda_is_deleted(shop):
    migration = Migration(shop, **TO_NEW)
    migration.settle("awaiting-approval")
    shop.store.delete(f"clusters/{shop.cluster.id.key}/agenda.json")
    shop.run_until(lambda: shop.agenda().tenure, 600)
    migration.finish()
    assert "old" not in counts(shop)


def test_the_orchestration_ends_with_the_policy_and_starts_again_with_it(shop):
    migration, registry = Migration(shop, **TO_NEW), Registry(shop.store)
    migration.run_until(lambda status: status["steps"][0]["status"] == "running")
    policy = registry.required(shop.cluster.id)
    registry.remove(shop.cluster.id)
    shop.run(60)
    assert not shop.host.hub.running
    registry.apply(policy)
    migration.finish()
