"""The moves that a registered cluster has ahead of it: planned now, or else by its last review."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from nodesmith.control.drift import drift_cause
from nodesmith.control.ports import Ports
from nodesmith.control.reading import read_whole
from nodesmith.control.registry import Registry
from nodesmith.control.review_inputs import situation_under_review
from nodesmith.control.review_record import Review, last_review
from nodesmith.control.settings import Settings
from nodesmith.control.situating import with_quota
from nodesmith.control.survey import recent_facts
from nodesmith.control.tick import Tick, glance
from nodesmith.control.view import present_objects
from nodesmith.disruption.keepers import needs_only_time
from nodesmith.disruption.planner import plan_moves
from nodesmith.errors import NodesmithError
from nodesmith.model.duration import format_duration
from nodesmith.model.phrases import counted
from nodesmith.model.policy import ClusterId


@dataclass
class Moves:
    # As `nodesmith consolidate -o json` prints it. None if no node is a NodePool's.
    plan: dict[str, Any] | None = None
    # When the cluster was read for it.
    at: datetime | None = None
    is_current: bool = False
    warnings: list[str] = field(default_factory=list)


def stored_moves(review: Review | None) -> Moves:
    if review is None:
        return Moves()
    # A review that fails keeps the plan of an earlier one.
    return Moves(review.plan, review.planned_at if review.failure else review.at)


def current_moves(ports: Ports, settings: Settings, cluster: ClusterId) -> Moves:
    """Plan as the next review will, and start nothing. A caller may have no way to the cluster."""
    tick = glance(ports, settings, Registry(ports.store).required(cluster))
    review = last_review(ports.store, cluster).load_if_readable()
    try:
        return _planned(tick, review or Review(at=tick.now))
    except NodesmithError as error:
        moves = stored_moves(review)
        age = moves.at and format_duration(tick.now - moves.at)
        source = f"this is the app's review of {age} ago" if age else "the app has no review of it"
        moves.warnings.append(f"The cluster could not be read from here, so {source}. {error}")
        return moves


def _planned(tick: Tick, review: Review) -> Moves:
    read_whole(tick)
    if not any(node.governor for node in present_objects(tick).nodes):
        return Moves(None, tick.now, True)
    facts, pools = recent_facts(tick), tick.objects.node_pools
    causes = {pool.name: drift_cause(tick, facts, pool.name, review.images) for pool in pools}
    seen = situation_under_review(tick, facts, review, causes)
    moves = Moves(plan_moves(with_quota(tick, facts, seen)).to_json(), tick.now, True)
    if waiting := sum(needs_only_time(seen, node) for node in seen.nodes.values()):
        moves.warnings.append(
            f"No move is planned yet for {counted(waiting, 'node')}, until consolidateAfter or "
            "minNodeAge has passed."
        )
    return moves
