"""The way back from the steps that a migration has begun."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import structs

from nodesmith.migration.azure_steps import regrow
from nodesmith.migration.steps import Act, Step


class Trace(NamedTuple):
    """A step that has begun, and what it has left for its undoing."""

    step: Step
    # Of a pool that is drained: its nodes before, and by workload the pods that have left it.
    nodes: int
    moved: Mapping[str, int]
    # Objects as they were before it changed or deleted them.
    saved: Sequence[dict[str, Any]]


def way_back(begun: Sequence[Trace]) -> list[Step]:
    """As far as the last irreversible step."""
    steps: list[Step] = []
    returns: list[Step] = []
    for step, count, moved, saved in reversed(begun):
        if step.irreversible:
            break
        if step.act is Act.DRAIN_POOL:
            steps.append(regrow(step.pool, count))
            returns += [return_pods(step.pool, moved)] * bool(moved)
        # Whoever asks for a rollback has approved of it.
        steps += (structs.replace(each, needs_approval=False) for each in step.undo)
        if saved:
            title = f"Restore {', '.join(body['metadata']['name'] for body in saved)}"
            steps.append(
                Step(id=f"restore-{step.id}", title=title, act=Act.APPLY, objects=(*saved,))
            )
    if not any(step.act.drains for step in steps):
        grown = [index for index, step in enumerate(steps) if step.act is Act.SUPPLY_POOL]
        after = max(grown, default=-1) + 1
        return [*steps[:after], *returns, *steps[after:]]
    # Pods that have swapped their tolerations can go back only to a pool that is untainted.
    first = next(index for index, step in enumerate(steps) if step.act.drains)
    return [*steps[:first], *sorted(steps[first:], key=lambda s: "nodeTaints" not in s.fields)]


def return_pods(pool: str, moved: Mapping[str, int]) -> Step:
    return Step(
        id=f"return-to-{pool}",
        title=f"Move {sum(moved.values())} pod(s) back to {pool}",
        act=Act.RETURN_PODS,
        pool=pool,
        fields=dict(moved),
    )
