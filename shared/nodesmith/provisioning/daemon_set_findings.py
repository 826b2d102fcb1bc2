"""DaemonSets that fit no size of a NodePool, or that make it launch dearer ones."""

from collections.abc import Iterator

import numpy as np

from nodesmith.model.finding import Finding, Subject
from nodesmith.model.phrases import some
from nodesmith.model.quantity import CPU, MEMORY, PODS, describe
from nodesmith.provisioning.daemon_sets import Coverage
from nodesmith.provisioning.offerings import Offerings
from nodesmith.scheduling.node_affinity import Mask

# Of the price of a NodePool's cheapest node. The next size up costs about twice as much.
_DEARER = 1.5


def daemon_set_findings(offerings: Offerings) -> Iterator[Finding]:
    """Each message follows the DaemonSet's name."""
    left = np.ones(len(offerings), dtype=bool)
    for each in offerings.daemon_sets.each:
        if (each.selected & ~each.runs_on).any():
            yield from _findings(offerings, each, left)
            left = left & ~each.rules_out


def _findings(offerings: Offerings, each: Coverage, left: Mask) -> Iterator[Finding]:
    """`left` has the offerings that no DaemonSet before this one has ruled out."""
    daemon, price = each.daemon_set, offerings.list_price
    subject = Subject("DaemonSet", daemon.name, daemon.namespace)
    amounts = sorted(daemon.needs.amounts, key=lambda pair: pair[0] not in (CPU, MEMORY))
    asked = some(describe(name, n) for name, n in amounts if n and name != PODS) or "a pod's place"
    without, dearer = [], []
    for name in sorted({template.pool.name for template in offerings.templates}):
        if not (rows := offerings.of_pool(name) & each.selected & left).any():
            continue
        if not (roomy := rows & each.runs_on).any():
            without.append(name)
        elif price[roomy].min() >= price[rows].min() * _DEARER:
            dearer.append((name, _cheapest(offerings, roomy), _cheapest(offerings, rows)))
    if without:
        message = (
            f"it requests {asked}, which no size of NodePool {some(without)} has left beside the "
            "other DaemonSets, so nodes are sized without it and its pods stay Pending; lower its "
            "requests, or allow larger sizes"
        )
        yield Finding("warning", "daemonset-fits-no-size", message, subject=subject)
    for name, roomy_size, any_size in dearer[:1]:
        others = some(other for other, *_ in dearer[1:])
        message = (
            f"it requests {asked} on every node, so the cheapest node of NodePool {name} is "
            f"{roomy_size} instead of {any_size}{others and f' (and likewise for {others})'}; "
            "lower its requests, or give it a nodeSelector. A pod that can have no such node gets "
            "a smaller one, without the DaemonSet"
        )
        yield Finding("warning", "daemonset-sets-size", message, subject=subject)


def _cheapest(offerings: Offerings, rows: Mask) -> str:
    row = int(np.where(rows, offerings.list_price, np.inf).argmin())
    return f"a {offerings[row].sku.size.name} at ${offerings.list_price[row]:.3f} an hour"
