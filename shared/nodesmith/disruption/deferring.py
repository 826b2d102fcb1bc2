"""Leaves a launch to a later move if this move's pods fit on the nodes that stay.

The scheduler may well put them there, and the new node would be bought only to be removed.
"""

from collections.abc import Collection, Sequence

from nodesmith.disruption.layout import Layout
from nodesmith.disruption.moves import Move, Reason, Series
from nodesmith.disruption.ordering import one_by_one
from nodesmith.disruption.planner import closed_nodes, seat_waiting_pods
from nodesmith.disruption.situation import Situation


def without_early_launches(
    situation: Situation, starting: Sequence[Series], going: Collection[str]
) -> list[Series]:
    """`going` has the nodes that any planned move removes."""
    result = list(starting)
    if not any(map(_might_wait, result)):
        return result
    layout, closed = Layout(situation), closed_nodes(situation) | set(going)
    seat_waiting_pods(layout, closed)
    closed.update(new.name for series in starting for new in series.launched)
    for index, series in enumerate(starting):
        if not _might_wait(series):
            continue
        trial = layout.fork()
        for move in (move for other in result if other is not series for move in other.moves):
            trial.take(dict.fromkeys(move.remove, move.placement), move.launch)
        rehousing = trial.rehouse(series.removed, closed)
        if rehousing.homeless:
            continue
        steps = one_by_one(trial, rehousing).placements
        if len(steps) == len(series.removed):
            placement = {key: seat for each in steps.values() for key, seat in each.items()}
            bill, removed = layout.bill, [situation.nodes[name] for name in steps]
            saving = bill.saving(bill.tab(situation.nodes.values()), removed, [])
            result[index] = Series(series.due, (Move(tuple(steps), (), placement),), saving)
    return result


def _might_wait(series: Series) -> bool:
    is_saving = series.due.reason is Reason.UNDERUTILIZED
    return is_saving and len(series.moves) == 1 and bool(series.launched)
