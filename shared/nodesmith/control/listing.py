"""The stored claims, as users see them."""

from datetime import datetime

from nodesmith.control.ports import Store
from nodesmith.control.state import ClusterState, Record, stored_facts, stored_state
from nodesmith.model.labels import zone_label
from nodesmith.model.policy import ClusterId


class ClaimRow(Record):
    cluster: str
    name: str
    phase: str
    node_pool: str
    agent_pool: str
    vm_size: str
    zone: str
    capacity_type: str
    usd_per_hour: float
    node: str
    created_at: datetime
    deadline: datetime | None
    failure: str


def list_claims(store: Store, cluster: ClusterId) -> list[ClaimRow]:
    state = stored_state(store, cluster).load() or ClusterState()
    facts = stored_facts(store, cluster).load_if_readable()
    rows = (
        ClaimRow(
            cluster=cluster.name,
            name=claim.name,
            phase=claim.phase.value,
            node_pool=pool.node_pool,
            agent_pool=pool.name,
            vm_size=pool.shape.vm_size,
            zone=zone_label(facts.cluster.region, pool.shape.zone) if facts else pool.shape.zone,
            capacity_type=pool.shape.capacity_type,
            usd_per_hour=pool.usd_per_hour,
            node=claim.node,
            created_at=claim.created_at,
            deadline=claim.deadline,
            failure=claim.failure,
        )
        for pool in state.pools.values()
        for claim in pool.claims
    )
    return sorted(rows, key=lambda row: row.created_at)
