"""Buys the nodes of a plan: store the intent, then send one conditional PUT for each pool."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

from nodesmith.control.agent_pools import new_pool_properties, plan_pool
from nodesmith.control.arm_errors import ArmError, Fault
from nodesmith.control.claims import JOIN_DEADLINE
from nodesmith.control.pauses import plan_around_pauses, workloads_of
from nodesmith.control.report import Note
from nodesmith.control.rivals import launch_blocker
from nodesmith.control.setbacks import describe_pool, remember
from nodesmith.control.state import (
    WRITE_CAN_ARRIVE,
    Change,
    ChangeKind,
    Facts,
    Hold,
    OwnPool,
    Pause,
    Phase,
    held,
)
from nodesmith.control.survey import BUSY_WAIT, machines_left, recent_facts, survey, sync
from nodesmith.control.tick import Tick
from nodesmith.control.view import growable_pools, snapshot
from nodesmith.model.aks import AgentPool
from nodesmith.model.snapshot import Shape, Snapshot
from nodesmith.provisioning.offerings import Offering
from nodesmith.provisioning.plan import NewNode, Plan
from nodesmith.provisioning.planner import make_plan

# Refusals that one run plans around; the next run takes over after that.
_ROUNDS = 8
_RESEND_FOR, _LEAST_REPEATS = timedelta(minutes=5), 5


@dataclass
class Launches:
    plan: Plan | None = None
    bought: list[NewNode] = field(default_factory=list)
    blocker: Note | None = None


class Order(NamedTuple):
    offering: Offering
    bought_for: Mapping[str, int]
    pod_uids: list[str]
    awaited: list[str]
    replaces: str = ""
    workloads: Sequence[str] = ()


def launch_planned(
    tick: Tick, result: Launches, planner: Callable[[Snapshot], Plan] = make_plan
) -> None:
    """Plans from cached facts first, so that a pod which nothing can help costs no ARM calls."""

    def read(fresh_quota: bool) -> tuple[Snapshot, dict[str, Pause]]:
        pauses = {n: p for n, p in tick.state.node_pool_holds.items() if held(p, tick.now)}
        return snapshot(tick, facts, fresh_quota), pauses

    def plan(seen: Snapshot, pauses: dict[str, Pause]) -> Plan:
        with tick.renewing_lease():
            return plan_around_pauses(planner, seen, pauses)

    facts = recent_facts(tick)
    planned_from = read(fresh_quota=False)
    result.plan = plan(*planned_from)
    if not (tick.provisioning and result.plan.nodes):
        return
    result.blocker = launch_blocker(tick, facts)
    for _ in range(0 if result.blocker else _ROUNDS):
        facts, pools = survey(tick)
        if blocker := launch_blocker(tick, facts):
            result.blocker = blocker
            return
        if (current := read(fresh_quota=True)) != planned_from:
            planned_from, result.plan = current, plan(*current)
        nodes = result.plan.nodes
        orders = [_order(node) for node in nodes]
        bought = [nodes[index] for index in launch(tick, facts, pools, orders)]
        result.bought += bought
        if len(bought) == len(result.plan.nodes):
            return


def _order(node: NewNode) -> Order:
    uids = [pod.uid for pod in node.pods if pod.uid]
    # What only a DaemonSet asks for must not fail the node of other people's pods.
    awaited = [n for n in node.awaited if any(pod.needs.requests.get(n) for pod in node.pods)]
    return Order(node.offering, node.bought_for, uids, awaited, workloads=workloads_of(node.pods))


def launch(
    tick: Tick, facts: Facts, pools: Mapping[str, AgentPool], orders: Sequence[Order]
) -> list[int]:
    """Returns which were bought. It stops at a refusal, which may change the rest of the plan."""
    by_shape: dict[Shape, list[int]] = defaultdict(list)
    for index, order in enumerate(orders):
        by_shape[order.offering.shape].append(index)
    bought: list[int] = []
    for shape, indices in by_shape.items():
        batch = [orders[index] for index in indices]
        record = next((p for p in growable_pools(tick, facts) if p.shape == shape), None)
        pool = pools.get(record.name) if record else None
        if record and pool and machines_left(tick, record, pool) < pool.count:
            reason = f"agent pool {record.name} counts a VM that Azure has taken back"
            record.hold = Hold(until=tick.now + BUSY_WAIT, reason=reason)
            break
        record, change = _intend(tick, facts, record, pool, batch)
        tick.save()
        tags = batch[0].offering.template.node_class.tags
        sent = _send(tick, facts, record, change, pool, tags)
        tick.save()
        if not sent:
            break
        bought += indices
    return bought


def _intend(
    tick: Tick, facts: Facts, record: OwnPool | None, pool: AgentPool | None, batch: Sequence[Order]
) -> tuple[OwnPool, Change]:
    state, offering = tick.state, batch[0].offering
    change = Change(kind=ChangeKind.GROW, started_at=tick.now, count=len(batch))
    if record and pool:
        change.etag, change.count = pool.etag, pool.count + len(batch)
        record.usd_per_hour = offering.sku.price
        record.annotations = dict(offering.template.pool.annotations)
    else:
        record = record or plan_pool(offering, facts, {*facts.other_pools, *state.pools})
        record.image_snapshot = tick.policy.disruption.image_snapshot_id
        state.pools[record.name] = record
        karpenter_labels = not state.karpenter_labels_refused
        change.new_pool = new_pool_properties(
            record, offering, tick.cluster, facts, karpenter_labels
        )
    record.change, record.empty_since = change, None
    for node in batch:
        claim = state.new_claim(record, Phase.INTENDED, tick.now)
        claim.deadline = tick.now + JOIN_DEADLINE
        claim.bought_for = dict(node.bought_for)
        claim.pod_uids, claim.workloads = node.pod_uids, list(node.workloads)
        claim.offers = dict(node.offering.further_resources)
        claim.awaited, claim.replaces = node.awaited, node.replaces
        emptied_at = state.emptied_at.get(record.node_pool)
        if node.replaces:
            state.asked[node.replaces] = ""
        elif emptied_at:
            claim.rebought = tick.now < emptied_at + tick.policy.disruption.least_age
    return record, change


def resume(tick: Tick, record: OwnPool, change: Change) -> None:
    """An earlier run stored this intent, and did not learn whether its PUT arrived."""
    pool = tick.aks.pool(record.name)
    if (pool.etag if pool else None) != change.etag:
        _count_launches(tick, record)
        _go_by_pool(tick, record, change, pool)
    elif not held(record.hold, tick.now):
        facts, _ = survey(tick)
        # Only a repeat fences a PUT that is late, so it is given up early only if those fail too.
        patience = _RESEND_FOR if change.repeats >= _LEAST_REPEATS else WRITE_CAN_ARRIVE
        if tick.now - change.started_at > patience:
            reason = f"Azure did not answer for agent pool {record.name}"
            record.hold = Hold(until=tick.now + _RESEND_FOR, reason=reason)
            _abandon(tick, record, change, may_yet_arrive=True)
        elif launch_blocker(tick, facts) or not _recount(tick, record, change, pool):
            _abandon(tick, record, change, may_yet_arrive=True)
        else:
            # The same condition as before: should the first PUT still be on its way, one loses.
            change.repeats += 1
            for claim in record.in_phase(Phase.INTENDED):
                claim.deadline = tick.now + JOIN_DEADLINE
            tick.save()
            _send(tick, facts, record, change, pool, {}, again=True)


def _recount(tick: Tick, record: OwnPool, change: Change, pool: AgentPool | None) -> bool:
    """Takes the VMs that have gone since off the stored count, or it would buy them as well.

    False if that would take a count below the pool's own, which lets AKS choose nodes to delete.
    """
    if pool is None:
        return True
    wanted = machines_left(tick, record, pool) + len(record.in_phase(Phase.INTENDED))
    change.count = min(change.count, wanted)
    return change.count >= pool.count


def _send(
    tick: Tick,
    facts: Facts,
    record: OwnPool,
    change: Change,
    pool: AgentPool | None,
    tags: Mapping[str, str],
    again: bool = False,
) -> bool:
    """True if ARM took the PUT. Raises if that is not known; the intent then stands."""
    current = {**pool.properties, "tags": {**pool.tags, **tags}} if pool else change.new_pool
    nodes = len(record.in_phase(Phase.INTENDED))
    try:
        url = tick.aks.put_pool(record.name, {**current, "count": change.count}, change.etag)
    except ArmError as error:
        if error.fault is Fault.NO_ANSWER:
            raise
        if error.fault is not Fault.CHANGED:
            remember(tick, facts, record, error, nodes)
        keys = [claim.replaces for claim in record.in_phase(Phase.INTENDED) if error.fault.passes]
        # A repeat may have been refused because the first PUT has arrived after all.
        if again or error.fault is Fault.CHANGED:
            pool = tick.aks.pool(record.name)
            if (pool.etag if pool else None) != change.etag:
                if again:
                    _count_launches(tick, record)
                _go_by_pool(tick, record, change, pool)
                return False
        _abandon(tick, record, change, may_yet_arrive=again)
        # Were its drain called off instead, each new try would buy its other nodes for nothing.
        tick.state.asked = {key: why for key, why in tick.state.asked.items() if key not in keys}
        return False
    _accept(tick, record, change, url)
    cost = f"${record.usd_per_hour * nodes:.3f}/h"
    what = f"{nodes} x {describe_pool(record, facts)} for NodePool {record.node_pool}"
    tick.report.act(
        "launched", f"Launching {what}, {cost}", node_pool=record.node_pool, launches=nodes
    )
    return True


def _accept(tick: Tick, record: OwnPool, change: Change, url: str) -> None:
    change.accepted, change.url, change.new_pool = True, url, {}
    _count_launches(tick, record)


def _count_launches(tick: Tick, record: OwnPool) -> None:
    """A PUT that may have arrived counts against the ceiling, even if its VMs have gone again."""
    for claim in record.in_phase(Phase.INTENDED):
        tick.state.count_launch(claim, tick.now)


def _go_by_pool(tick: Tick, record: OwnPool, change: Change, pool: AgentPool | None) -> None:
    """The pool has changed, by our PUT or another's. Either way its count says what is coming."""
    if not (pool and pool.state in ("Failed", "Canceled")):
        sync(tick, record, pool)
    if record.in_phase(Phase.INTENDED, Phase.LAUNCHED):
        _accept(tick, record, change, url="")
    else:
        record.change = None


def _abandon(tick: Tick, record: OwnPool, change: Change, may_yet_arrive: bool) -> None:
    """Give the launch up. One whose first PUT went unanswered still counts against the ceiling."""
    if may_yet_arrive:
        tick.state.launches += [tick.now] * len(record.in_phase(Phase.INTENDED))
    record.claims = [claim for claim in record.claims if claim.phase is not Phase.INTENDED]
    record.change = None
    # A pool that was never created stays on record only to carry its hold.
    if change.etag is None and not held(record.hold, tick.now):
        del tick.state.pools[record.name]
