"""From the SKU and price APIs to sizes, and from there into Blob storage."""

from datetime import timedelta

import pytest

from nodesmith.adapters.arm_bodies import cluster_from, sizes_from
from nodesmith.control.arm_errors import ArmError
from nodesmith.control.market import Market
from nodesmith.model.catalog import VmSize
from nodesmith.sandbox.arm.region import price_rows, sku_body

USUAL = VmSize("Standard_D4s_v5", "dsv5", 4, 16, 0.2, 0.04, zones=("1", "2", "3"))


def on_offer(*sizes, change=lambda sku: None, rows=()):
    skus = [sku_body(size, "eastus") for size in sizes]
    change(skus[-1])
    prices = [row for size in sizes for row in price_rows(size, "eastus")]
    return {size.name: size for size in sizes_from(skus, [*prices, *rows], "eastus")}


@pytest.mark.parametrize(
    ("name", "vcpus", "memory"),
    [("B1ms", 1, 4), ("B2ts_v2", 2, 1), ("E8-4s_v5", 8, 64), ("DC4s_v3", 4, 32), ("A3", 4, 7)],
)
def test_sizes_that_aks_cannot_run_are_left_out(name, vcpus, memory):
    assert list(on_offer(USUAL, VmSize(f"Standard_{name}", "f", vcpus, memory, 1))) == [USUAL.name]


def test_restrictions_take_away_zones_or_the_whole_size():
    other = VmSize("Standard_E4s_v5", "esv5", 4, 32, 0.3, zones=("2",))
    assert on_offer(USUAL, other)[other.name].zones == ("2",)
    barred = {"type": "Location", "values": ["EastUS"], "restrictionInfo": {}}
    sizes = on_offer(USUAL, other, change=lambda sku: sku["restrictions"].append(barred))
    assert list(sizes) == [USUAL.name]


@pytest.mark.parametrize(
    "difference",
    [{"productName": "Dsv5 Series Cloud Services"}, {"isPrimaryMeterRegion": False}],
)
def test_other_meters_of_the_same_size_do_not_set_its_price(difference):
    row = next(price_rows(USUAL, "eastus")) | {"retailPrice": 9} | difference
    size = on_offer(USUAL, rows=[row])[USUAL.name]
    assert (size.usd_per_hour, size.spot_usd_per_hour) == (0.2, 0.04)


def test_a_reply_that_lacks_a_field_is_a_failed_read():
    with pytest.raises(ArmError, match="unexpected reply"):
        cluster_from({"location": "eastus", "properties": {}})


def catalog(world):
    return Market(world.app.ports, world.cluster.id.subscription, "eastus").catalog()


def reads(world, what):
    count = sum(what in path for _, path, _ in world.arm.log)
    world.arm.log.clear()
    return count


def test_sizes_are_cached_for_hours_and_quota_for_minutes(sim):
    catalog(sim)
    assert reads(sim, "skus")
    catalog(sim)
    assert sim.arm.log == []
    sim.clock.sleep(300)
    catalog(sim)
    assert {path.rpartition("/")[2] for _, path, _ in sim.arm.log} == {"usages"}
    sim.clock.sleep(12 * 3600)
    catalog(sim)
    assert reads(sim, "skus")


def test_old_prices_are_used_and_dated_when_azure_gives_no_new_ones(sim):
    fresh = catalog(sim)
    sim.clock.sleep(13 * 3600)
    sim.cloud.throttle.subscription_blocked_until = sim.clock.now() + timedelta(hours=1)
    stale = catalog(sim)
    assert (stale.sizes, fresh.caveat) == (fresh.sizes, "")
    assert "these are of 2026-01-05 09:00 UTC" in stale.caveat
