"""Guides pods to the held nodes that were bought for them, and opens each node when they are in.

The scheduler still decides: it binds a pod only where its own checks pass. Whatever goes wrong
here leaves pods pending, which costs a second round and nothing else.
"""

from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from functools import lru_cache

from msgspec import structs

from nodesmith.control.holding import hold_new_nodes, hold_on, is_overdue, is_up, needs_guiding
from nodesmith.control.ports import KubernetesError
from nodesmith.control.state import WRITE_CAN_ARRIVE, Claim, Guidance
from nodesmith.control.tick import Tick
from nodesmith.disruption.emptiness import pods_by_node
from nodesmith.model import labels
from nodesmith.model.digest import digest
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Needs, Pod
from nodesmith.model.taints import Taint

# Long enough for the nodes of other zones, which a spread makes a pod wait for.
_GUIDING_LASTS = timedelta(minutes=2)
# Each takes a request, and they must not hold up the next launch.
_MOST_PODS_IN_A_RUN = 2000


@lru_cache(maxsize=4096)
def kind_of(needs: Needs) -> str:
    return digest(needs)


def yet_to_land(claim: Claim, landed: Iterable[Pod]) -> dict[str, int]:
    """What the node was bought for, less the pods that are on it."""
    there = Counter(kind_of(pod.needs) for pod in landed if not pod.finished)
    return dict(Counter(claim.bought_for) - there)


def follow_holds(tick: Tick) -> None:
    """Holds the nodes that the watch has not, and ends whatever has served or is overdue."""
    wanted = tick.policy.guides_pods
    _take_back_late_nominations(tick)
    _end_guidance(tick, wanted)
    if needs_guiding(tick.policy, tick.state):
        with tick.attempt():
            held = hold_new_nodes(tick.kubernetes, tick.state, tick.nodes.values(), tick.now)
            for name, taint in held.items():
                _show(tick, tick.nodes[name], taint)
    claims = _claims_in_flight(tick)
    expecting = {guidance.node for guidance in tick.state.guided.values()}
    for node in list(tick.nodes.values()):
        if (hold := hold_on(node)) is None:
            continue
        claim = claims.get(node.name)
        if claim and is_overdue(hold, tick.now):
            claim.guided = True
        has_served = claim is None or (claim.guided and node.name not in expecting)
        if not wanted or has_served or is_overdue(hold, tick.now):
            _open(tick, node)


def guide_pods(tick: Tick) -> None:
    """Gives each held node that has come up its pods."""
    claims = _claims_in_flight(tick)
    nodes = [
        node for name, node in tick.nodes.items() if name in claims and not claims[name].guided
    ]
    if not (nodes := [node for node in nodes if is_up(node) and hold_on(node)]):
        return
    landed = pods_by_node(tick.objects)
    free = {p.uid: p for p in tick.objects.pods if p.wants_node and p.uid not in tick.state.guided}
    spoken_for = {uid for claim in claims.values() for uid in claim.pod_uids}
    guided, to_open = 0, []
    for node in nodes:
        if guided < _MOST_PODS_IN_A_RUN:
            claim = claims[node.name]
            pods = _choose(claim, yet_to_land(claim, landed[node.name]), free, spoken_for)
            if not _guide(tick, claim, node, pods):
                to_open.append(node)
            guided += len(pods)
    # Together, since each opening has the scheduler try every pending pod again.
    for node in to_open:
        _open(tick, node)


def _choose(
    claim: Claim, wanted: dict[str, int], free: dict[str, Pod], spoken_for: set[str]
) -> list[Pod]:
    """The very pods if they are still pending, and else their like. They are taken off `free`."""
    others = sorted(free, key=spoken_for.__contains__)
    chosen = []
    for uid in (*claim.pod_uids, *others):
        if uid in free and wanted.get(kind := kind_of(free[uid].needs)):
            wanted[kind] -= 1
            chosen.append(free.pop(uid))
    return chosen


def _guide(tick: Tick, claim: Claim, node: Node, pods: list[Pod]) -> bool:
    """Whether the node is to stay held until they are in."""
    hold, nominating = hold_on(node), tick.policy.landing == "nominate"
    assert hold
    claim.guided = True
    guidance = Guidance(node=node.name, until=tick.now + _GUIDING_LASTS, nominated=nominating)
    tick.state.guided |= dict.fromkeys((pod.uid for pod in pods), guidance)
    tick.save()
    try:
        for pod in pods:
            if nominating:
                tick.kubernetes.nominate(pod, node.name)
            else:
                tick.kubernetes.tolerate(pod, hold)
    except KubernetesError as error:
        message = f"Pods could not be guided to {node.name}, so it is open to any. {error}"
        tick.report.notice("not-guided", message)
        guidance.until = tick.now
        return False
    return bool(pods) and not nominating


def _end_guidance(tick: Tick, wanted: bool) -> None:
    pods = {pod.uid: pod for pod in tick.objects.pods} if tick.state.guided else {}
    for uid, guidance in list(tick.state.guided.items()):
        if uid not in tick.unbound:
            del tick.state.guided[uid]
        elif not wanted or tick.now >= guidance.until or guidance.node not in tick.nodes:
            with tick.attempt():
                if guidance.nominated and uid in pods and not pods[uid].nominated_node:
                    tick.kubernetes.nominate(pods[uid], "")
                del tick.state.guided[uid]
                if guidance.nominated:
                    until = tick.now + WRITE_CAN_ARRIVE
                    tick.state.withdrawn[uid] = structs.replace(guidance, until=until)


def _take_back_late_nominations(tick: Tick) -> None:
    """Such a pod would pass for one that the scheduler is making room for, and get no node."""
    pods = {pod.uid: pod for pod in tick.objects.pods} if tick.state.withdrawn else {}
    for uid, guidance in list(tick.state.withdrawn.items()):
        with tick.attempt():
            if uid in tick.unbound and uid in pods and pods[uid].nominated_node == guidance.node:
                tick.kubernetes.nominate(pods[uid], "")
            elif uid not in tick.unbound or tick.now >= guidance.until:
                del tick.state.withdrawn[uid]


def _claims_in_flight(tick: Tick) -> dict[str, Claim]:
    """By node, or by their own name while they have none."""
    return {claim.node or claim.name: claim for claim in tick.state.in_flight()}


def _open(tick: Tick, node: Node) -> None:
    with tick.attempt():
        tick.kubernetes.set_taint(node.name, labels.HELD, None)
        _show(tick, node, None)


def _show(tick: Tick, node: Node, hold: Taint | None) -> None:
    """To the rest of this run."""
    taints = tuple(taint for taint in node.taints if taint.key != labels.HELD)
    tick.nodes[node.name] = structs.replace(node, taints=(*taints, hold) if hold else taints)
