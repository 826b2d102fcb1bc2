"""Several simulated clusters, and jumping through days of them."""

from nodesmith.control.registry import Registry
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.granting import grant
from tests.support.objects import node_pool


def join(sim, name, *objects, mode="provision", **spec):
    added = sim.add_cluster(name)
    grant(sim.arm, added.kubectl, added.in_azure.id, [mode])
    added.kubectl.apply(node_pool(), *objects)
    Registry(sim.store).apply(fixtures.policy(added.in_azure.id, mode, **spec))
    added.step()
    return added


def sample(sim, times=1):
    """Each is five minutes later, with one round of the app's functions."""
    for _ in range(times):
        sim.clock.sleep(sim.app.settings.sample_seconds - 5)
        sim.step()
