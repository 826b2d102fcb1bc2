"""`nodesmith snapshot`."""

from msgspec import structs

from nodesmith.api.inputs import Inputs, moment
from nodesmith.control.ports import Ports
from nodesmith.control.reading import read_whole
from nodesmith.control.registry import Registry
from nodesmith.control.settings import Settings
from nodesmith.control.survey import recent_facts
from nodesmith.control.tick import glance
from nodesmith.control.view import snapshot
from nodesmith.manifests.saved import Saved, saved_from
from nodesmith.model.policy import ClusterId


def snapshot_of_cluster(ports: Ports, settings: Settings, cluster: ClusterId) -> Saved:
    """With what the loop knows: prices, quota, shortages, and launches in flight."""
    policy = Registry(ports.store).required(cluster)
    tick = glance(ports, settings, policy)
    objects = tick.kubernetes.dump()
    read_whole(tick)
    facts = recent_facts(tick)
    seen, market = snapshot(tick, facts), tick.market(facts)
    market.priced_sizes()
    dated = seen.catalog.caveat or f"Prices are of {market.priced_at:%Y-%m-%d %H:%M} UTC."
    seen = structs.replace(seen, catalog=structs.replace(seen.catalog, caveat=dated))
    return saved_from(seen, objects, policy, tick.now)


def snapshot_of_kubeconfig(inputs: Inputs) -> Saved:
    objects = inputs.cluster().dump()
    return saved_from(inputs.snapshot(), objects, None, moment(None))
