"""A NodePool's disruption budgets, by Karpenter's arithmetic."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import takewhile

from cronsim import CronSim, CronSimError

from nodesmith.model.duration import parse_duration
from nodesmith.model.nodepools import Budget, NodePool
from nodesmith.model.nodes import Node
from nodesmith.model.quantity import count_out_of

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def allowed_disruptions(pool: NodePool, nodes: Sequence[Node], reason: str, now: datetime) -> int:
    """How many more of the pool's `nodes` may go. Raises ValueError for a faulty schedule."""
    started = [node for node in nodes if not node.starting]
    active = [budget for budget in pool.budgets if next(active_spans(budget, now, now), None)]
    caps = [
        count_out_of(b.nodes, len(started))
        for b in active
        if b.reasons is None or reason in b.reasons
    ]
    unavailable = sum(not node.ready or node.deleting for node in started)
    return max(0, min(caps) - unavailable) if caps else len(started)


def active_spans(
    budget: Budget, start: datetime, end: datetime
) -> Iterator[tuple[datetime, datetime]]:
    """The stretches of time in which the budget applies, of those that meet `start` to `end`."""
    if budget.schedule is None and budget.duration is None:
        yield start, end
        return
    if budget.schedule is None or budget.duration is None:
        raise ValueError("a budget needs both schedule and duration, or neither")
    schedule, length = (
        _SHORTHANDS.get(budget.schedule, budget.schedule),
        parse_duration(budget.duration),
    )
    if len(schedule.split()) != 5:
        raise ValueError(f"{budget.schedule!r} is not a five-field cron schedule")
    try:
        firings = CronSim(schedule, start.astimezone(UTC) - length)
    except CronSimError as error:
        raise ValueError(f"{budget.schedule!r} is not a cron schedule: {error}") from None
    for firing in takewhile(lambda firing: firing <= end, firings):
        yield firing, firing + length
