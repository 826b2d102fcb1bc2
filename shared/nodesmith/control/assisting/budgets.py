"""Keeps our `nodes: "0"` budgets on NAP's NodePools, beside their owners' own."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from nodesmith.control.signals import roll_pause
from nodesmith.control.tick import Tick
from nodesmith.disruption.closing import ALWAYS, closing_budgets
from nodesmith.model.labels import OUR_BUDGETS
from nodesmith.model.nodepools import Budget, NodePool

# The CRD's limit.
_MOST_BUDGETS = 50
_PRINT = "`nodesmith windows --budgets`"
Entries = list[dict[str, Any]]


def wanted_budgets(tick: Tick) -> list[Budget]:
    if tick.policy.mode != "assist":
        return []
    if tick.policy.paused or roll_pause(tick.agenda):
        return [ALWAYS]
    return closing_budgets(tick.calendar, tick.now, tick.policy.disruption)


def entries(budgets: list[Budget]) -> Entries:
    written = msgspec.json.decode(msgspec.json.encode(budgets))
    return [{k: v for k, v in each.items() if v is not None} for each in written]


def keep_budgets(tick: Tick, written: dict[str, str]) -> Iterator[tuple[str, str]]:
    """`written` has our entries as each NodePool was last seen with them, and is kept up to date.

    Yields a code and a message for each alert.
    """
    wanted = wanted_budgets(tick)
    for name in written.keys() - {pool.name for pool in tick.objects.node_pools}:
        del written[name]
    for pool in (pool for pool in tick.objects.node_pools if not pool.deleting):
        marked = _parsed(pool.own_annotations.get(OUR_BUDGETS, ""))
        seen = _parsed(written.get(pool.name, ""))
        theirs = [budget for budget in pool.budgets if budget not in (*marked, *seen)]
        own = [budget for budget in wanted if budget not in theirs]
        if len(theirs) + len(own) > _MOST_BUDGETS:
            own = [ALWAYS][: _MOST_BUDGETS - len(theirs)]
            outcome = "is kept closed" if own else "cannot be kept to the windows"
            if own != marked or pool.name not in written:
                yield "budgets-full", f"NodePool {pool.name} has too many budgets, and {outcome}"
        if any(budget in own and budget not in pool.budgets for budget in seen):
            message = f"Our budgets were taken off NodePool {pool.name}, and are put back."
            yield "budgets-reverted", f"{message} If Git owns it, add what {_PRINT} prints."
        in_place = own == marked and {*own, *theirs} == {*pool.budgets}
        if in_place or _write(tick, pool, theirs, own):
            written[pool.name] = _text(own)


def _write(tick: Tick, pool: NodePool, theirs: list[Budget], own: list[Budget]) -> bool:
    patch = {
        "metadata": {
            "resourceVersion": pool.resource_version,
            "annotations": {OUR_BUDGETS: _text(own) or None},
        },
        "spec": {"disruption": {"budgets": entries(theirs + own)}},
    }
    return tick.kubernetes.patch("NodePool", pool.name, patch)


def _text(budgets: list[Budget]) -> str:
    return msgspec.json.encode(entries(budgets)).decode() if budgets else ""


def _parsed(text: str) -> list[Budget]:
    with suppress(msgspec.DecodeError):
        # Whatever the annotation says, an entry that allows something is not ours.
        return [b for b in msgspec.json.decode(text, type=list[Budget]) if b.nodes == "0"]
    return []
