"""Keeps a taint with a deadline on just the nodes that should have it."""

from collections.abc import Container, Iterable
from datetime import timedelta

from nodesmith.control.tick import Tick
from nodesmith.model.nodes import Node
from nodesmith.model.taints import Effect, has_passed, timed_taint

_LASTS = timedelta(minutes=30)


def keep_tainted(
    tick: Tick,
    nodes: Iterable[Node],
    wanted: Container[str],
    key: str,
    effect: Effect,
    lifting: bool = True,
) -> None:
    """Renews it at half its life. Unless `lifting`, other nodes that have it keep it."""
    for node in nodes:
        own = next((taint for taint in node.taints if taint.key == key), None)
        if node.name in wanted and (own is None or has_passed(own.value, tick.now + _LASTS / 2)):
            tick.keep_lease()
            tick.kubernetes.set_taint(node.name, key, timed_taint(key, tick.now + _LASTS, effect))
        elif own and node.name not in wanted and lifting:
            tick.kubernetes.set_taint(node.name, key, None)
