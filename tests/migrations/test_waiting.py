"""What a wave waits for without limit, and what halts it."""

from tests.support.draining import names
from tests.support.migrating import Migration, hosts, prepare
from tests.support.worlds import taints_on


def moved_to_nap(world):
    prepare(world, drain_deadline="3m")
    migration = Migration(world, to="nap")
    migration.settle("awaiting-approval")
    return migration


def test_a_node_that_stays_down_and_uses_up_the_budget_halts_a_rollback(shop):
    migration = moved_to_nap(shop)
    (node_pool,) = shop.kubectl.all("NodePool")
    node_pool["spec"]["disruption"]["budgets"] = [{"nodes": "0"}]  # So that NAP keeps it.
    shop.kubectl.patch("NodePool", "old", {"spec": node_pool["spec"]})
    shop.cloud.quirks.nodes_outlive_vms = True
    shop.nap.launch(node_pool, "Standard_D2s_v5")
    shop.run(300)
    down = shop.cluster.nap_claims.popitem()[1].vms[0].name
    shop.kubectl.patch("NodePool", "old", {"spec": {"disruption": {"budgets": [{"nodes": "1"}]}}})
    migration.order("rollback", scope="wave")
    shop.run(1200)
    assert f"{down} is not Ready" in migration.status["failure"]
    assert not any("nodesmith.io/migrating" in taints_on(shop, name) for name in names(shop))
    shop.kubectl.delete("Node", down)
    migration.order("resume")
    migration.settle("paused")
    assert "old" in hosts(shop)


def test_a_budget_of_zero_is_waited_for(shop):
    migration = moved_to_nap(shop)
    shop.kubectl.patch("NodePool", "old", {"spec": {"disruption": {"budgets": [{"nodes": "0"}]}}})
    migration.order("rollback", scope="wave")
    shop.run(1200)
    assert migration.status["state"] == "rolling-back"
    assert "budgets of NodePool old" in migration.status["waitsFor"]
