"""Reads ARM, and brings our record of each pool into line with the machines that it really has."""

from datetime import timedelta

from nodesmith.control.agent_pools import handed_to, is_ours, is_ours_to_shrink, recovered_pool
from nodesmith.control.claims import JOIN_DEADLINE, give_up_on
from nodesmith.control.state import Claim, Facts, Hold, OwnPool, Phase, held
from nodesmith.control.tick import Tick
from nodesmith.model.aks import AgentPool
from nodesmith.model.labels import SPOT

FACTS_LAST = timedelta(minutes=10)
BUSY_WAIT = timedelta(seconds=30)

# A VM whose creation was reported as failed may join all the same.
_LATE_JOIN = timedelta(minutes=3)


def recent_facts(tick: Tick) -> Facts:
    facts = tick.facts
    if facts and tick.now - facts.read_at < (BUSY_WAIT if facts.cluster.busy else FACTS_LAST):
        return facts
    if facts and not tick.may_refresh():
        return facts
    return survey(tick)[0]


def survey(tick: Tick) -> tuple[Facts, dict[str, AgentPool]]:
    """The cluster's facts, and our pools by name, all just read."""
    cluster, pools = tick.aks.cluster(), tick.aks.pools()
    ours = {pool.name: pool for pool in pools if _is_ours(tick, pool)}
    system = next((p.properties for p in pools if p.properties.get("mode") == "System"), {})
    facts = Facts(
        read_at=tick.now,
        cluster=cluster,
        other_pools=[pool.name for pool in pools if pool.name not in ours],
        autoscaled_pools=[pool.name for pool in pools if pool.properties.get("enableAutoScaling")],
        subnet_id=system.get("vnetSubnetID", ""),
        pod_subnet_id=system.get("podSubnetID", ""),
        pool_states={pool.name: pool.state for pool in pools},
        pool_counts={name: pool.count for name, pool in ours.items()},
        pool_versions={name: pool.version for name, pool in ours.items()},
        pool_images={name: pool.image for name, pool in ours.items()},
    )
    if tick.acting and tick.owns_state:
        for each in pools:
            if why := handed_to(each, tick.policy.disruption)[1]:
                tick.report.notice("not-handed", f"Agent pool {each.name} is not taken over: {why}")
        for name in sorted(ours.keys() - tick.state.pools.keys()):
            tick.state.pools[name] = recovered_pool(ours[name], tick.market(facts).priced_sizes())
            how = "has our tag and was not on record"
            if not is_ours(ours[name], tick.cluster):
                how = "has been handed over"
            tick.report.act("adopted", f"Agent pool {name} {how}")
        for name in (name for name, pool in ours.items() if not is_ours(pool, tick.cluster)):
            tick.state.pools[name].handed_to = handed_to(ours[name], tick.policy.disruption)[0]
        for record in list(tick.state.pools.values()):
            # A list can be partial, so only a GET shows that a pool is gone.
            pool = ours.get(record.name) or (None if record.change else tick.aks.pool(record.name))
            if record.change is None and not _agrees(record, pool, tick):
                sync(tick, record, pool)
            if pool and record.name in tick.state.pools:
                ours[record.name], record.version = pool, pool.version or record.version
    tick.store_facts(facts)
    return facts, ours


def _is_ours(tick: Tick, pool: AgentPool) -> bool:
    return is_ours_to_shrink(pool, tick.cluster, tick.policy.disruption)


def _agrees(record: OwnPool, pool: AgentPool | None, tick: Tick) -> bool:
    if pool is None or pool.busy or record.retired or not _is_ours(tick, pool):
        return False
    # The count may include a VM that Azure has taken back, which growing the pool would buy again.
    nodes = (tick.nodes.get(claim.node) for claim in record.claims)
    is_whole = record.shape.capacity_type != SPOT or all(node and node.ready for node in nodes)
    return is_whole and pool.count == len(record.claims) and pool.etag is not None


def machines_left(tick: Tick, record: OwnPool, pool: AgentPool) -> int:
    """The pool's count, less the spot VMs that Azure has taken back and still counts.

    An eviction need not change the ETag, and the Node stays Ready for a while after it.
    """
    claims = [claim for claim in record.claims if claim.phase is not Phase.INTENDED]
    if record.shape.capacity_type != SPOT or not claims:
        return pool.count
    listed = {machine.name for machine in tick.aks.machines(record.name)}
    running = {name for name, node in tick.nodes.items() if node.ready and name in listed}
    doubtful = (claim.node for claim in claims if claim.node and claim.node not in running)
    gone = sum(tick.aks.machine(record.name, name) is None for name in doubtful)
    return min(pool.count, len(claims) - gone)


def sync(tick: Tick, record: OwnPool, pool: AgentPool | None, failure: str = "") -> None:
    """`pool` has just been read. `failure` is why our last launch in it failed, if it did."""
    if pool and not _is_ours(tick, pool):
        record.claims.clear()
        del tick.state.pools[record.name]
        tick.report.act("released", f"Agent pool {record.name} is not ours, and is left alone")
        return
    machines = {machine.name for machine in tick.aks.machines(record.name)} if pool else set()
    if not (pool and pool.busy):
        _forget_vanished(tick, record, pool, machines)
    _name_claims(tick, record, machines)
    _match_count(tick, record, pool)
    for claim in record.in_phase(Phase.LAUNCHED) if failure else ():
        give_up_on(tick, claim, failure, _LATE_JOIN)
    record.synced_at = tick.now
    if pool is None:
        record.retired = bool(record.claims)
        if not (record.claims or held(record.hold, tick.now)):
            del tick.state.pools[record.name]
        return
    record.retired = pool.etag is None or pool.count > len(record.claims)
    if pool.busy and record.change is None:
        reason = f"agent pool {record.name} is {pool.state}"
        record.hold = Hold(until=tick.now + BUSY_WAIT, reason=reason)


def _forget_vanished(
    tick: Tick, record: OwnPool, pool: AgentPool | None, machines: set[str]
) -> None:
    claims = {claim.node: claim for claim in record.claims if claim.node}
    nodes = {name for name, node in tick.nodes.items() if node.agent_pool == record.name}
    for name in sorted((claims.keys() | nodes) - machines):
        claim, node = claims.get(name), tick.nodes.get(name)
        deleted_by_us = claim is not None and claim.phase is Phase.DELETING
        if node and node.ready and not deleted_by_us:
            continue  # A kubelet that reports outweighs a list that may be stale.
        is_sure = pool is None or (deleted_by_us and len(machines) >= pool.count)
        if not is_sure and tick.aks.machine(record.name, name):
            continue
        if node:
            tick.kubernetes.delete_node(name)
            del tick.nodes[name]
        if claim:
            record.claims.remove(claim)
            how = "has been deleted" if deleted_by_us else "has gone from Azure"
            code = "removed" if deleted_by_us else "lost"
            tick.report.act(code, f"{name} {how}", node_pool=record.node_pool, nodes=[name])


def _name_claims(tick: Tick, record: OwnPool, machines: set[str]) -> None:
    unnamed = (claim for claim in list(record.claims) if not claim.node)
    for name in sorted(machines - {claim.node for claim in record.claims}):
        (next(unnamed, None) or _adopt(tick, record)).node = name


def _match_count(tick: Tick, record: OwnPool, pool: AgentPool | None) -> None:
    """A claim without a machine stands only while the pool's count promises one."""
    promised = pool.count if pool and (pool.busy or pool.state == "Succeeded") else 0
    if not (pool and pool.busy):  # Azure may take a VM back, and go on counting it.
        record.claims = [c for c in record.claims if c.node or c.phase is not Phase.FAILED]
    surplus = max(0, len(record.claims) - promised)
    for claim in [claim for claim in reversed(record.claims) if not claim.node][:surplus]:
        record.claims.remove(claim)
    if pool and pool.state in ("Creating", "Scaling"):
        for _ in range(promised - len(record.claims)):
            _adopt(tick, record)


def _adopt(tick: Tick, record: OwnPool) -> Claim:
    claim = tick.state.new_claim(record, Phase.LAUNCHED, tick.now)
    claim.deadline = tick.now + JOIN_DEADLINE
    return claim
