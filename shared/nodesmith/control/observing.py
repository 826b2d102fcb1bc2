"""What `observe` mode has to say: the launches and removals that it would make."""

from collections.abc import Container
from datetime import timedelta

from nodesmith.control.survey import recent_facts
from nodesmith.control.tick import Tick
from nodesmith.disruption.emptiness import pods_by_node
from nodesmith.disruption.protection import occupant, protection
from nodesmith.model import labels
from nodesmith.provisioning.plan import Plan


def would_launch(tick: Tick, plan: Plan) -> None:
    if plan.nodes:
        pods = sum(len(node.pods) for node in plan.nodes)
        what = f"{len(plan.nodes)} node(s) for {pods} pod(s), ${plan.usd_per_hour:.3f}/h"
        tick.report.notice("would-launch", f"Would launch {what}")


def would_remove(tick: Tick, wanted: Container[str]) -> None:
    """Any empty user node counts, since none is ours in this mode."""
    pods = pods_by_node(tick.objects)
    empty = [
        node
        for node in tick.nodes.values()
        if node.ready and node.labels.get(labels.MODE) == "user" and node.name not in wanted
        if node.name not in tick.unseen
        if not occupant(pods[node.name]) and not protection(node, pods[node.name], tick.now)
    ]
    if not empty:
        return
    empty = [node for node in tick.kubernetes.with_local_volumes(empty) if not node.local_volumes]
    # Prices of any age will do here, so an empty node does not keep ARM busy.
    catalog = tick.market(tick.facts or recent_facts(tick)).priced_sizes(timedelta.max)
    for node in empty:
        spot = node.labels.get(labels.SCALE_SET_PRIORITY) == labels.SPOT
        size = catalog.size(node.vm_size)
        price = size and size.price(labels.SPOT if spot else labels.ON_DEMAND)
        saving = f"; removing it would save ${price:.3f}/h" if price else ""
        tick.report.notice("would-remove", f"{node.name} is empty{saving}")
