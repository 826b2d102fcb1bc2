"""A rollout is packed as one batch, and a steady trickle holds up no launch for long."""

from itertools import count

import pytest

from tests.support.worlds import make_pending


@pytest.mark.parametrize(("pods_a_second", "waits"), [(1, 10), (12, 30)])
def test_the_wait_for_further_pods_is_longer_while_many_turn_up(
    sim, monkeypatch, pods_a_second, waits
):
    make_pending(sim, "web", 1, cpu="10m")
    replicas, sleep = count(1 + pods_a_second, pods_a_second), sim.clock.sleep

    def while_pods_turn_up(seconds):
        sleep(seconds)
        sim.kubectl.scale("web", next(replicas))
        sim.clusters[sim.cluster.id].step()

    monkeypatch.setattr(sim.clock, "sleep", while_pods_turn_up)
    assert sim.tick().pending_pods == 1 + waits * pods_a_second
