"""Stops buying what keeps failing, for as few pods as the evidence allows.

A pod can choose a size or a label that Azure refuses. So a NodePool is paused first for that
workload, then for its namespace, and for everybody only once another namespace has failed too.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta

from msgspec import structs

from nodesmith.control.landing import kind_of
from nodesmith.control.state import Claim, Pause, Strikes, Tally, held
from nodesmith.control.tick import Tick
from nodesmith.model.pods import Pod
from nodesmith.model.quantity import is_extended
from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.plan import Plan

_STRIKES_BEFORE_PAUSE = 2
_FIRST_PAUSE = timedelta(minutes=30)
_LONGEST_PAUSE = timedelta(hours=8)
_FORGOTTEN_AFTER = timedelta(days=1)
_MOST_WASTED_NODES = 3
# Nodes that were launched so close together count as one.
_ONE_ROUND = timedelta(seconds=30)
_WASTE_WAIT = timedelta(hours=1)


def _workload(pod: Pod) -> str:
    """A key that a pod shares with its replicas and its successors."""
    return f"{pod.namespace}/{kind_of(pod.needs)}"


def workloads_of(pods: Iterable[Pod]) -> list[str]:
    """The workloads of a node's pods, from the one that had most say in the choice of node."""

    def say(pod: Pod) -> tuple[bool, bool, tuple[tuple[str, int], ...]]:
        needs = pod.needs
        return any(map(is_extended, needs.requests)), any(needs.node_terms), needs.amounts

    ranked = sorted((pod for pod in pods if pod.namespace), key=say, reverse=True)
    return list(dict.fromkeys(map(_workload, ranked)))


def strike(tick: Tick, node_pool: str, claim: Claim, why: str) -> None:
    """Counts a launch that gave no node. Nodes that were launched together are one strike."""
    before = tick.state.strikes.get(node_pool)
    if tally := _one_more(before, claim, tick.now):
        blamed = _joined(before.workloads, claim.workloads[:1]) if before else claim.workloads[:1]
        count = tally.count
        tick.state.strikes[node_pool] = Strikes(count=count, last_at=tick.now, workloads=blamed)
        if count >= _STRIKES_BEFORE_PAUSE:
            why = f"{count} launches in a row gave no node: {why}"
            pause_node_pool(tick, node_pool, _pause_after(count), why, blamed)


def pause_node_pool(
    tick: Tick, node_pool: str, wait: timedelta, why: str, workloads: list[str]
) -> None:
    """With no workloads, it is paused for all."""
    until, before = tick.now + wait, tick.state.node_pool_holds.get(node_pool)
    if before and held(before, tick.now):
        until, workloads = max(until, before.until), _joined(before.workloads, workloads)
    if len({_namespace(each) for each in workloads}) > 1:
        workloads = []
    whom = f" for pods of namespace {_namespace(workloads[0])}" if workloads else ""
    reason = f"is paused until {until:%H:%M} UTC{whom}, because {why.rstrip('.')}"
    tick.state.node_pool_holds[node_pool] = Pause(until=until, reason=reason, workloads=workloads)
    tick.report.act("nodepool-paused", f"NodePool {node_pool} {reason}")


def plan_around_pauses(
    planner: Callable[[Snapshot], Plan], seen: Snapshot, pauses: dict[str, Pause]
) -> Plan:
    """Plans without the paused NodePools, and then with them for pods that a pause spares."""
    reasons = {name: pause.reason for name, pause in pauses.items()}
    plan = planner(structs.replace(seen, held_node_pools=reasons))
    left = [pod for pod, _ in plan.unschedulable if pod.key not in seen.held_pods]
    reopened = [name for name in pauses if not all(_covers(pauses[name], pod) for pod in left)]
    if plan.nodes or not reopened:
        return plan
    # Or they would take the room of the others, for whom more nodes would then be bought.
    coming = {n.name for n in seen.objects.nodes if n.starting and n.node_pool in reopened}
    left += (pod for name, pods in plan.existing if name in coming for pod in pods)
    kept_out = {
        pod.key: f"NodePool {name} {reasons[name]}."
        for name in reopened
        for pod in left
        if _covers(pauses[name], pod)
    }
    closed = {name: reason for name, reason in reasons.items() if name not in reopened}
    return planner(
        structs.replace(seen, held_node_pools=closed, held_pods={**seen.held_pods, **kept_out})
    )


def count_missing(tick: Tick, claim: Claim, resources: Sequence[str]) -> None:
    """Counts a Ready node that no device plugin gave these resources."""
    for key in _resource_keys(claim, resources):
        if tally := _one_more(tick.state.missing_resources.get(key), claim, tick.now):
            tick.state.missing_resources[key] = tally


def count_ready(tick: Tick, node_pool: str, claim: Claim) -> None:
    tick.state.strikes.pop(node_pool, None)
    for key in _resource_keys(claim, claim.awaited):
        tick.state.missing_resources.pop(key, None)


def count_waste(tick: Tick, claim: Claim) -> None:
    """A node counts against its workloads from when it is Ready until something runs on it."""
    for key in claim.workloads:
        tally = tick.state.wasted.get(key)
        if tally is None or claim.created_at - tally.last_at >= _ONE_ROUND:
            count = tally.count + 1 if tally else 1
            tick.state.wasted[key] = Tally(count=count, last_at=claim.created_at)


def forget_failures(tick: Tick) -> None:
    state = tick.state
    # Only a whole read gives a pod the needs that it was planned with.
    if state.wasted and not tick.refusals_stand:
        pending = set(map(_workload, _wanting(tick)))
        state.wasted = {key: tally for key, tally in state.wasted.items() if key in pending}
    state.missing_resources = {
        key: tally
        for key, tally in state.missing_resources.items()
        if tick.now - tally.last_at < _FORGOTTEN_AFTER
    }


def held_pods(tick: Tick) -> dict[str, str]:
    """The pods that get no node for now, with the reason. After a wait, one of each tries first."""
    reasons, trying = {}, set()
    for pod in _wanting(tick) if tick.state.wasted or tick.state.missing_resources else ():
        until, why = max(_waits(tick, pod), default=(None, ""))
        if until and tick.now < until:
            reasons[pod.key] = f"{why} The next try is at {until:%H:%M} UTC."
        elif until and _workload(pod) in trying:
            reasons[pod.key] = f"{why} One more is tried first, for a pod like this one."
        elif until:
            trying.add(_workload(pod))
    return reasons


def _waits(tick: Tick, pod: Pod) -> Iterator[tuple[datetime, str]]:
    tally = tick.state.wasted.get(_workload(pod))
    if tally and tally.count >= _MOST_WASTED_NODES:
        yield (
            tally.last_at + _WASTE_WAIT,
            f"{tally.count} nodes were bought for this pod or its like, and it ran on none; "
            "the scheduler's events say why.",
        )
    for name, amount in pod.needs.amounts:
        tally = tick.state.missing_resources.get(f"{pod.namespace}/{name}")
        if amount and tally and tally.count >= _STRIKES_BEFORE_PAUSE:
            yield (
                tally.last_at + _pause_after(tally.count),
                f"{tally.count} launches in a row gave nodes that did not offer {name}; "
                "check that its device plugin is installed and runs on them.",
            )


def _wanting(tick: Tick) -> list[Pod]:
    return [pod for pod in (*tick.objects.pods, *tick.objects.headroom) if pod.wants_node]


def _one_more(tally: Tally | None, claim: Claim, now: datetime) -> Tally | None:
    """None if the claim was launched before the last failure, and so is part of that one."""
    if tally and claim.created_at < tally.last_at:
        return None
    return Tally(count=tally.count + 1 if tally else 1, last_at=now)


def _pause_after(strikes: int) -> timedelta:
    doublings = min(strikes - _STRIKES_BEFORE_PAUSE, 10)
    return min(_FIRST_PAUSE * (1 << doublings), _LONGEST_PAUSE)


def _joined(some: list[str], others: list[str]) -> list[str]:
    """An empty list stands for all workloads."""
    return sorted({*some, *others}) if some and others else []


def _covers(pause: Pause, pod: Pod) -> bool:
    if len(pause.workloads) > 1:
        return pod.namespace == _namespace(pause.workloads[0])
    return pause.workloads in ([], [_workload(pod)])


def _resource_keys(claim: Claim, resources: Sequence[str]) -> list[str]:
    return [f"{_namespace(each)}/{name}" for each in claim.workloads[:1] for name in resources]


def _namespace(workload: str) -> str:
    return workload.partition("/")[0]
