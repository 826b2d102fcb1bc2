"""The cluster as the planners should see it: its objects, and what the loop knows besides."""

from datetime import timedelta

from msgspec import structs

from nodesmith.control.landing import yet_to_land
from nodesmith.control.pauses import held_pods
from nodesmith.control.state import IN_FLIGHT, Claim, Facts, OwnPool, Phase, held
from nodesmith.control.tick import Tick
from nodesmith.disruption.emptiness import pods_by_node
from nodesmith.disruption.tidying import without_steering
from nodesmith.manifests.defaults import with_defaults
from nodesmith.model import labels
from nodesmith.model.aks import is_older
from nodesmith.model.catalog import Catalog
from nodesmith.model.nodes import Node
from nodesmith.model.snapshot import NodeModel, Objects, OpenPool, Snapshot
from nodesmith.scheduling.allocatable import allocatable, capacity
from nodesmith.scheduling.node_labels import cluster_labels, placement_labels, size_labels


def present_objects(tick: Tick) -> Objects:
    """Nodes that are being deleted are left out. A removal that can be called off does not show."""
    claims = {claim.node: claim for claim in tick.state.claims()}
    nodes = []
    for node in tick.nodes.values():
        claim, node = claims.get(node.name), without_steering(node)
        if (record := tick.state.pools.get(node.agent_pool)) and record.handed_to:
            node = structs.replace(node, handed_to=record.handed_to)
        if claim is None:
            nodes.append(node)
        elif claim.phase is not Phase.DELETING:
            is_lifted = not held(claim.in_doubt, tick.now)
            taints = tuple(t for t in node.taints if not (is_lifted and t.key == labels.REMOVING))
            starting = claim.phase in IN_FLIGHT
            nodes.append(structs.replace(node, taints=taints, starting=starting))
    return structs.replace(tick.objects, nodes=tuple(nodes))


def growable_pools(tick: Tick, facts: Facts) -> list[OwnPool]:
    """Growing a pool gives nodes of its version and image, so one that lags is left to empty."""
    version, agenda = facts.cluster.version, tick.agenda

    def lags(pool: OwnPool) -> bool:
        # If AKS gave it an older version than was asked for, another new pool would fare no better.
        if pool.asked_version == version and is_older(pool.version, version):
            return False
        is_outdated = pool.name in agenda.outdated and pool.node_pool not in agenda.halts
        return is_outdated or is_older(pool.version, version)

    pools = tick.state.pools.values()
    return [pool for pool in pools if not (pool.retired or pool.handed_to or lags(pool))]


def snapshot(tick: Tick, facts: Facts, fresh_quota: bool = False, buying: bool = True) -> Snapshot:
    state, ceilings, now = tick.state, tick.policy.ceilings, tick.now
    market = tick.market(facts)
    catalog = market.catalog(fresh_quota) if buying else market.priced_sizes()
    objects = _with_claims(tick, present_objects(tick), catalog)
    state.launches = [at for at in state.launches if now - at < timedelta(hours=1)]
    unconfirmed = sum(claim.phase is Phase.INTENDED for claim in state.claims())
    launched = (pool for pool in state.pools.values() if not pool.handed_to)
    spend = sum(pool.usd_per_hour * len(pool.claims) for pool in launched)
    return Snapshot(
        # Nothing is ever bought for a NodePool that was only assumed.
        objects=objects if tick.provisioning else with_defaults(objects),
        catalog=catalog,
        node_model=NodeModel.NAP if facts.cluster.nap else NodeModel.AGENT_POOL,
        default_max_pods=facts.cluster.default_max_pods,
        prices=tick.policy.prices,
        shortages=market.shortages(),
        learnt=dict(state.learnt),
        open_pools=tuple(
            OpenPool(pool.shape, len(pool.claims), _why_busy(tick, pool))
            for pool in growable_pools(tick, facts)
        ),
        free_pool_slots=facts.cluster.max_agent_pools - len(facts.other_pools) - len(state.pools),
        launches_left=ceilings.launches_per_hour - len(state.launches) - unconfirmed,
        usd_per_hour_left=ceilings.usd_per_hour - spend,
        held_node_pools={
            name: reason
            for name, hold in state.node_pool_holds.items()
            if (reason := held(hold, now)) and not hold.workloads
        },
        held_pods=held_pods(tick),
    )


def _why_busy(tick: Tick, pool: OwnPool) -> str:
    if pool.change:
        return f"agent pool {pool.name} takes one operation at a time, and has one running"
    return held(pool.hold, tick.now)


def _with_claims(tick: Tick, objects: Objects, catalog: Catalog) -> Objects:
    """Capacity in flight counts as capacity. A failed VM counts only against limits."""
    nodes = {node.name: node for node in objects.nodes}
    landed = pods_by_node(objects)
    shared = cluster_labels(objects.nodes, NodeModel.AGENT_POOL)
    for record in tick.state.pools.values():
        for claim in record.in_phase(*IN_FLIGHT, Phase.FAILED):
            expected = _expected_node(tick, record, claim, catalog, shared)
            if (node := nodes.get(claim.node)) is None:
                # A VM that will not join must not pass for a domain of a spread.
                bare = structs.replace(expected, labels={labels.NODE_POOL: record.node_pool})
                nodes[expected.name] = expected if expected.starting else bare
            elif expected.starting:
                reported = {name: amount for name, amount in node.allocatable.items() if amount}
                nodes[node.name] = structs.replace(
                    node,
                    labels={**expected.labels, **node.labels},
                    allocatable={**expected.allocatable, **reported},
                    capacity={**expected.capacity, **{k: v for k, v in node.capacity.items() if v}},
                    bought_for=yet_to_land(claim, landed[node.name]),
                )
    return structs.replace(objects, nodes=tuple(nodes.values()))


def _expected_node(
    tick: Tick, record: OwnPool, claim: Claim, catalog: Catalog, shared: dict[str, str]
) -> Node:
    shape, model = record.shape, NodeModel.AGENT_POOL
    size = catalog.size(shape.vm_size)
    settings = (record.max_pods, record.os_disk_gb)
    forecast = allocatable(size, model, *settings, tick.state.learnt) if size else {}
    return Node(
        name=claim.node or claim.name,
        labels=shared
        | (size_labels(size) if size else {})
        | placement_labels(catalog.region, shape.zone, shape.capacity_type, model)
        | record.labels,
        allocatable={**claim.offers, **forecast},
        capacity=capacity(size, *settings) if size else {},
        taints=record.taints,
        ready=False,
        starting=claim.phase in IN_FLIGHT,
        bought_for=claim.bought_for,
    )


def counted_objects(tick: Tick, facts: Facts | None) -> Objects:
    """Every node that counts against a NodePool's limits."""
    objects = present_objects(tick)
    if facts and any(p.in_phase(*IN_FLIGHT, Phase.FAILED) for p in tick.state.pools.values()):
        return _with_claims(tick, objects, tick.market(facts).priced_sizes())
    return objects
