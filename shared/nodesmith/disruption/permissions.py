"""In words: the window and the budgets that let a move start."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from nodesmith.disruption.budgets import active_spans, allowed_disruptions
from nodesmith.disruption.moves import Reason
from nodesmith.disruption.replicas import movers
from nodesmith.disruption.situation import Situation
from nodesmith.disruption.spans import moment_text
from nodesmith.disruption.weekly import DAY

_MOST_POD_BUDGETS = 20


def permissions(situation: Situation, reason: Reason, nodes: Sequence[str]) -> list[str]:
    pods = [pod for name in nodes for pod in movers(situation.pods[name])]
    budgets = situation.pod_budgets
    of_pods = [
        f"PodDisruptionBudget {key}, which allowed {budgets.allowed[key]} eviction(s)"
        for key in sorted(budgets.drawn_by(pods))[:_MOST_POD_BUDGETS]
    ]
    if reason.is_exempt(situation.settings):
        exemption = f"the reason {reason.value}, which waits for no window and no NodePool budget"
        return [exemption, *of_pods * (not reason.is_forced)]
    return [_window(situation), *_node_budgets(situation, reason, nodes), *of_pods]


def _window(situation: Situation) -> str:
    calendar, now = situation.calendar, situation.now
    if not calendar.has_windows:
        return "the policy, which sets no maintenance window"
    for _, closes in calendar.openings(now, now + DAY * 8)[:1]:
        return f"the window that was open until {moment_text(closes.astimezone(calendar.zone))}"
    return "a maintenance window"


def _node_budgets(situation: Situation, reason: Reason, nodes: Sequence[str]) -> Iterator[str]:
    now, governors = situation.now, {situation.nodes[name].governor for name in nodes}
    for name in sorted(governors & situation.pools.keys()):
        pool, members = situation.pools[name], situation.members[name]
        with suppress(ValueError):  # The drain's own guard reports a faulty budget.
            room = allowed_disruptions(pool, members, reason.in_budgets, now, situation.leaving)
            active = (
                budget.nodes
                for budget in pool.budgets
                if budget.reasons is None or reason.in_budgets in budget.reasons
                if next(active_spans(budget, now, now), None)
            )
            which = f"budget (nodes: {text})" if (text := ", ".join(active)) else "lack of a budget"
            yield f"NodePool {name}'s {which}, which let {room} of {len(members)} node(s) go"
