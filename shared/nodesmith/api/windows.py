"""`nodesmith windows`. Its output may gain keys, and never lose one."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from nodesmith.api.consolidating import consolidation, situation_of
from nodesmith.api.inputs import Inputs, moment
from nodesmith.api.reviews import Moves, stored_moves
from nodesmith.control.agenda import Drain, load_agenda
from nodesmith.control.assisting.budgets import entries
from nodesmith.control.ports import Ports
from nodesmith.control.registry import Registry
from nodesmith.control.review_record import last_review
from nodesmith.control.signals import standing_news
from nodesmith.disruption.calendar import YEAR, Calendar
from nodesmith.disruption.channels import expiry_warnings
from nodesmith.disruption.closing import closing_budgets
from nodesmith.disruption.spans import Span, moment_text, without
from nodesmith.manifests.defaults import NO_NODE_POOL
from nodesmith.model.maintenance import Disruption
from nodesmith.model.policy import ClusterId
from nodesmith.model.snapshot import NodeModel


def windows_of_files(inputs: Inputs, now: datetime | None, count: int) -> dict[str, Any]:
    situation = situation_of(inputs, now, with_drift=True)
    plan = consolidation(situation) if situation.nodes else None
    answer = _windows(situation.calendar, situation.settings, [], plan, situation.now, count)
    if not (situation.calendar.is_restricted or situation.calendar.fault):
        answer["warnings"].append("The input sets no window and no freeze, so it is always open.")
    noted = plan["warnings"] if plan else situation.snapshot.objects.warnings
    answer["warnings"] += (w for w in noted if plan or w != NO_NODE_POOL)
    if situation.snapshot.node_model is NodeModel.NAP:
        answer["warnings"] += expiry_warnings(situation.pools.values(), situation.calendar)
    # The calendar and the plan of moves both report a faulty schedule.
    return answer | {"warnings": list(dict.fromkeys(answer["warnings"]))}


def windows_of_cluster(
    ports: Ports, cluster: ClusterId, now: datetime | None, count: int, moves: Moves | None = None
) -> dict[str, Any]:
    """Without `moves`, the queue is that of the last review."""
    policy = Registry(ports.store).required(cluster)
    now, agenda = moment(now or ports.clock.now()), load_agenda(ports.store, cluster)
    review = last_review(ports.store, cluster).load_if_readable()
    calendar = Calendar(policy.spec.maintenance, agenda.aks_windows)
    moves = moves or stored_moves(review)
    answer = _windows(
        calendar, policy.spec.disruption, agenda.upkeep_spans(), moves.plan, now, count
    )
    answer["warnings"] += moves.warnings
    answer["warnings"] += (message for _, message in standing_news(agenda, now))
    answer["warnings"] += review.warnings if review else ["The cluster has not been reviewed yet."]
    if review and review.failure:
        answer["warnings"].append(f"The last review failed: {review.failure}")
    if policy.spec.paused:
        answer["warnings"].append("The cluster is paused, so no window is used.")
    return answer | {
        "warnings": list(dict.fromkeys(answer["warnings"])),
        "cluster": policy.metadata.name,
        "reviewedAt": review and review.at,
        "plannedAt": moves.at,
        "drains": [drain_json(drain) for drain in agenda.drains.values()],
    }


def drain_json(drain: Drain) -> dict[str, Any]:
    return {
        "id": drain.id,
        "nodes": drain.removed,
        "reason": drain.due.reason.value,
        "stage": drain.stage.value,
        "waitsFor": drain.waits_for,
        "deadline": drain.deadline,
    }


def _windows(
    calendar: Calendar,
    settings: Disruption,
    upkeep: list[Span],
    plan: Mapping[str, Any] | None,
    now: datetime,
    count: int,
) -> dict[str, Any]:
    end = now + YEAR
    spans = without(calendar.openings(now, end), upkeep)[:count]
    moves = plan["moves"] if plan else []
    saving = plan["currentUsdPerHour"] - plan["targetUsdPerHour"] if plan else 0
    if calendar.closed(now) and not calendar.for_empty_nodes(settings).closed(now):
        # Empty nodes go before the opening.
        restarting = {move["series"] for move in moves if move["pods"] or move["launch"]}
        savings = {m["series"]: m["seriesSavesUsdPerHour"] for m in moves}
        saving -= sum(saves for series, saves in savings.items() if series not in restarting)
        moves = [move for move in moves if move["series"] in restarting]
    warnings = [f"No node is disrupted: {calendar.fault}"] if calendar.fault else []
    warnings += [
        f"AKS has scheduled maintenance from {moment_text(start)}, in which no move is made."
        for start, last in upkeep
        if now < last
    ]
    return {
        "timeZone": calendar.zone.key,
        "openings": [
            {
                "opens": opens.astimezone(calendar.zone).isoformat(timespec="seconds"),
                "closes": closes.astimezone(calendar.zone).isoformat(timespec="seconds")
                if closes < end
                else None,
                "isOpen": opens <= now,
                # What the first leaves undone is planned again for the next.
                "queuedMoves": len(moves) * (index == 0),
                "savingUsdPerHour": round(saving, 6) if index == 0 else 0.0,
            }
            for index, (opens, closes) in enumerate(spans)
        ],
        "queue": plan
        and {key: plan[key] for key in ("currentUsdPerHour", "targetUsdPerHour", "moves")},
        "budgets": entries(closing_budgets(calendar, now, settings)),
        "warnings": warnings,
    }
