from nodesmith.model.policy import Prices, Reservation
from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import only_size, overlay, with_resources
from tests.support.worlds import make_pending, own_pools, run_pods, said


def bought(world):
    return sorted(pool.size.name[9:] for pool in own_pools(world) for _ in pool.vms)


def test_an_overlay_in_the_cluster_sways_the_choice(world):
    world.kubectl.apply(overlay("deal", only_size("E8s_v5"), priceAdjustment="-80%"))
    make_pending(world)
    run_pods(world, 3)
    assert bought(world) == ["E8s_v5"]


def test_a_faulty_overlay_is_reported_and_stops_nothing(sim):
    sim.kubectl.apply(overlay("odd", price="cheap"))
    make_pending(sim)
    run_pods(sim, 3)
    assert any("NodeOverlay odd: it is not used" in message for message in said(sim, "warning"))


def test_a_node_on_its_way_uses_up_a_reservation(sim):
    sim.register(prices=Prices(reservations=(Reservation("Standard_E8s_v5", 1),)))
    for name in ("first", "second"):
        make_pending(sim, name, 1, cpu="7")
        sim.tick()
    run_pods(sim, 2)
    assert bought(sim) == ["D8als_v6", "E8s_v5"]


def test_a_node_on_its_way_counts_as_having_an_overlays_resources(sim):
    sim.kubectl.apply(overlay("fuse", capacity={"smarter-devices/fuse": 1}))
    sim.kubectl.apply(with_resources(deployment("w", 1), limits={"smarter-devices/fuse": 1}))
    sim.run(300)
    assert sim.cloud.vms_bought == 1
