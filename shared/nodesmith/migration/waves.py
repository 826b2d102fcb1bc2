"""Chooses the next nodes to drain, and plans where their pods go."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from nodesmith.disruption.budgets import closed_by_budget, room_in_budgets
from nodesmith.disruption.keepers import blockers, keeper
from nodesmith.disruption.layout import Layout
from nodesmith.disruption.moves import Move, Reason
from nodesmith.disruption.planner import seat_waiting_pods
from nodesmith.disruption.protection import LOCAL_DATA, RUNNING_JOB
from nodesmith.disruption.replicas import movers, workload_of
from nodesmith.disruption.situation import Situation
from nodesmith.migration.steps import Act, Step
from nodesmith.model import labels
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Objects

WAITED_FOR = ("do-not-disrupt", RUNNING_JOB)


@dataclass(frozen=True)
class Stuck:
    reason: str
    # A budget, an annotation or a running Job holds it up, which is no failure.
    is_intended: bool = False


def sources(step: Step, nodes: Iterable[Node]) -> list[str]:
    """The nodes that a step empties."""

    def is_source(node: Node) -> bool:
        if step.act is Act.DRAIN_POOL:
            return node.agent_pool == step.pool
        named = not step.names or node.node_pool in step.names
        return step.act is Act.DRAIN_NAP and labels.NODE_CLASS in node.labels and named

    return sorted(node.name for node in filter(is_source, nodes))


def returners(objects: Objects, pool: str, owed: Mapping[str, int]) -> list[Pod]:
    """So many pods of each workload from outside the pool: the failing ones, then the newest."""
    inside = {node.name for node in objects.nodes if node.agent_pool == pool}
    outside = [pod for pod in movers(objects.pods) if pod.node and pod.node not in inside]
    outside.sort(key=lambda p: (p.ready, -p.started_at.timestamp() if p.started_at else 0, p.key))
    left, chosen = Counter(owed), []
    for pod in outside:
        if left[workload_of(pod)] > 0:
            left[workload_of(pod)] -= 1
            chosen.append(pod)
    return chosen


def next_wave(
    situation: Situation,
    candidates: Sequence[str],
    closed: Collection[str],
    size: int,
    launching: bool,
    is_canary: bool,
) -> Move | Stuck:
    """No pod goes to a `closed` node. Unless `launching`, the room has to be there already."""
    free = [name for name in candidates if not keeper(situation, situation.nodes[name])]
    if not free:
        # Waiting for a node's Job is of no use if its data keeps it afterwards.
        each_node = (blockers(situation, situation.nodes[name]) for name in candidates)
        found = (min(own, key=lambda each: each.code not in LOCAL_DATA) for own in each_node)
        worst = min(found, key=lambda each: each.code in WAITED_FOR)
        reason = f"{worst.node} cannot be drained: {worst.reason}"
        return Stuck(reason, is_intended=worst.code in WAITED_FOR)
    load = {name: len(movers(situation.pods[name])) for name in free}
    # A canary is the node with the fewest pods that has any. After it, the empty ones cost nothing.
    free.sort(key=lambda name: (is_canary and not load[name], load[name], name))
    allowed, why = _within_budgets(situation, free)
    if not allowed:
        return _out_of_budget(situation, situation.nodes[free[-1]].governor, why)

    layout = Layout(situation)
    noticed = (name for name, node in situation.nodes.items() if node.notice)
    shut = {*closed, *situation.leaving, *noticed}
    seat_waiting_pods(layout, shut, with_buffers=False)
    pools = situation.snapshot.objects.node_pools if launching else ()
    wave = allowed[: 1 if is_canary else size]
    # Quota may allow for fewer nodes, and one node's pods must not hold up all the others'.
    smaller = (wave[: len(wave) >> shift] for shift in range(len(wave).bit_length()))
    for names in (*smaller, *([name] for name in allowed[1:10])):
        result = layout.rehouse(names, shut, pools)
        if not result.homeless:
            return Move(tuple(names), tuple(result.launch.values()), result.placement)
    pod, refusal = result.homeless[0]
    why = refusal.reason.rstrip(".") if launching else "no node that stays has room for it"
    return Stuck(f"pod {pod.key} has nowhere to go: {why}")


def _out_of_budget(situation: Situation, governor: str, why: str) -> Stuck:
    """A budget of zero is its owner's wish, but a node that is down may use one up for ever."""
    members, reason = situation.members[governor], Reason.MIGRATED.in_budgets
    down = [node.name for node in members if not (node.ready or node.starting)]
    if not down or closed_by_budget(situation.pools[governor], members, reason, situation.now):
        return Stuck(why, is_intended=True)
    return Stuck(f"{why}, since {down[0]} is not Ready; repair or delete that node")


def _within_budgets(situation: Situation, names: list[str]) -> tuple[list[str], str]:
    """For nodes of no NodePool, the wave's size is the only budget."""
    room: dict[str, int] = {}
    allowed, why = [], ""
    for name in names:
        governor, is_allowed = situation.nodes[name].governor, True
        if pool := situation.pools.get(governor):
            asked = (pool, situation.members[governor], Reason.MIGRATED.in_budgets, situation.now)
            if governor not in room:
                room[governor], why = room_in_budgets(*asked, situation.leaving)
            if situation.nodes[name].ready:
                room[governor] -= 1
                is_allowed = room[governor] >= 0
            else:  # It is counted already, and would hold up its own removal.
                is_allowed = not closed_by_budget(*asked)
        allowed += [name] * is_allowed
    return allowed, why
