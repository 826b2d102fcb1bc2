"""The review: reads the whole cluster, plans moves, and starts those that may start.

It has a lease of its own, so that planning never keeps a pending pod waiting.
"""

from datetime import datetime, timedelta
from functools import partial

from nodesmith.control.agenda import Agenda, load_agenda
from nodesmith.control.arm_errors import ArmError, Fault
from nodesmith.control.assisting.budgets import keep_budgets
from nodesmith.control.assisting.static_pools import as_of_their_sources
from nodesmith.control.books.health import Signal, announce
from nodesmith.control.drift import drift_cause, outdated, read_images
from nodesmith.control.overdue import alert_on_unpatched_nodes, taint_waiting_nodes
from nodesmith.control.ports import Ports, Superseded
from nodesmith.control.reading import read_nodes, read_whole
from nodesmith.control.registry import Registry
from nodesmith.control.review_inputs import fingerprint_of, situation_under_review
from nodesmith.control.review_record import Review, last_review
from nodesmith.control.review_starts import start_moves, steer_pods_away
from nodesmith.control.settings import Settings
from nodesmith.control.signals import roll_pause, square_with_arm
from nodesmith.control.situating import with_quota
from nodesmith.control.strays import tidy_stray_pods
from nodesmith.control.survey import recent_facts, survey
from nodesmith.control.tick import REVIEW_LEASE, Tick, visit
from nodesmith.control.view import present_objects
from nodesmith.disruption.channels import channel_warnings, expiry_warnings
from nodesmith.disruption.keepers import needs_only_time
from nodesmith.disruption.planner import plan_moves
from nodesmith.disruption.situation import Situation
from nodesmith.errors import NodesmithError
from nodesmith.model import labels
from nodesmith.model.digest import digest
from nodesmith.model.policy import ClusterId

_TICKS_BETWEEN, _PODS_A_SECOND = 4, 100
# An alert resolves itself unless its line is logged again within a quarter of an hour.
_WHILE_PAGING = timedelta(minutes=10)
_WHILE_CLOSED = timedelta(minutes=15)
# Long enough for a NodePool that is deleted and applied again.
_DELETED_AFTER = timedelta(minutes=10)
_PLAN_LASTS = timedelta(hours=1)
# A fleet's burst of launches is throttled for minutes, and that should page nobody.
_THROTTLING_PASSES = timedelta(minutes=20)


def review_if_due(ports: Ports, settings: Settings, cluster: ClusterId) -> None:
    policy, agenda = Registry(ports.store).policy(cluster), load_agenda(ports.store, cluster)
    waiting = agenda.next_review and ports.clock.now() < agenda.next_review
    if policy is None or (waiting and agenda.reviewed_policy == digest(policy.spec)):
        return
    with visit(ports, settings, cluster, REVIEW_LEASE) as tick:
        stored = last_review(ports.store, cluster)
        review = stored.load_if_readable() or Review(at=tick.now)
        since, overdue = review.failing_since, False
        review.at, review.failure, review.failing_since = tick.now, "", None
        _book_next(tick)
        try:
            _review(tick, review)
        except Superseded:
            raise
        except NodesmithError as error:
            review.failure, review.failing_since = str(error), since or tick.now
            throttled = isinstance(error, ArmError) and error.fault is Fault.THROTTLED
            overdue = since is not None and not (
                throttled and tick.now < since + _THROTTLING_PASSES
            )
        stored.replace(review)
        if overdue:
            tick.amend_agenda(partial(_alert_once, now=tick.now, failure=review.failure))


def _alert_once(agenda: Agenda, now: datetime, failure: str) -> None:
    if not any(entry.code == "review-failing" for entry in agenda.journal[-1:]):
        message = f"No move is planned, because the review keeps failing: {failure}"
        agenda.note(now, "review-failing", message, alert=True)


def _book_next(tick: Tick) -> None:
    """Before the work, so that what happens during it can still ask for another at once."""
    soon = tick.now + timedelta(seconds=tick.settings.tick_seconds * _TICKS_BETWEEN)

    def book(agenda: Agenda) -> None:
        agenda.next_review, agenda.reviewed_policy = soon, digest(tick.policy)
        agenda.forget_old(tick.now)

    tick.amend_agenda(book)


def _put_off_next(tick: Tick, review: Review) -> None:
    booked, now = tick.agenda.next_review, tick.now
    later = now + timedelta(seconds=len(tick.objects.pods) / _PODS_A_SECOND)
    if not tick.acting:
        later = now + _WHILE_CLOSED
    elif tick.policy.mode == "provision" and tick.calendar.closed(now) and not tick.agenda.drains:
        ahead = tick.calendar.openings(now, now + _WHILE_CLOSED)
        later = ahead[0][0] if ahead else now + _WHILE_CLOSED

    if tick.agenda.halts or review.unpatched:
        later = min(later, now + _WHILE_PAGING)

    def put_off(agenda: Agenda) -> None:
        agenda.next_review = agenda.next_review and later

    if booked and later > booked:
        tick.amend_agenda(put_off)


def _review(tick: Tick, review: Review) -> None:
    read_nodes(tick)
    _square(tick, review)
    if tick.policy.mode == "assist" or any(review.budgets.values()) or _has_our_budgets(tick):
        for code, message in list(keep_budgets(tick, review.budgets)):
            tick.amend_agenda(
                partial(Agenda.note, now=tick.now, code=code, message=message, alert=True)
            )
    for name, halt in sorted(tick.agenda.halts.items()):
        message = f"Drift and expiry in NodePool {name} are halted: {halt.reason}"
        announce(Signal.IMAGE_FAILED, tick.cluster.name, message)
    # A late write can leave a stray pod behind, even once no node is ours any more.
    if tick.acting or tick.agenda.journal:
        tidy_stray_pods(tick)
    is_ours = bool(tick.state.pools) or tick.policy.mode != "provision"
    if is_ours and any(node.governor for node in present_objects(tick).nodes):
        read_whole(tick)
        _plan(tick, review)
    else:
        review.plan, review.fingerprint = None, ""
        review.missing_since, review.due_since, review.unpatched = {}, {}, []
        if tick.agenda.deleted_pools:
            tick.amend_agenda(lambda agenda: agenda.deleted_pools.clear())
        steer_pods_away(tick, set())
    _put_off_next(tick, review)


def _has_our_budgets(tick: Tick) -> bool:
    return any(labels.OUR_BUDGETS in pool.own_annotations for pool in tick.objects.node_pools)


def _square(tick: Tick, review: Review) -> None:
    """Brings the agenda into line with ARM, and says what can disrupt nodes in spite of us."""
    maintenance, agenda = tick.policy.maintenance, tick.agenda
    timed = bool(maintenance.windows or maintenance.freezes or maintenance.aks_schedule)
    review.warnings = []
    if not (timed or agenda.news or roll_pause(agenda)):
        return
    facts = survey(tick)[0] if roll_pause(agenda) else recent_facts(tick)
    tick.amend_agenda(lambda agenda: square_with_arm(agenda, facts, tick.now))
    read_at = review.schedules_read_at
    if timed and (not read_at or (tick.now >= read_at + _WHILE_CLOSED and tick.may_refresh())):
        _read_schedules(tick, review)
    review.warnings += channel_warnings(
        facts.cluster, tick.agenda.aks_windows or {}, tick.calendar, tick.now
    )
    if tick.policy.mode == "assist":
        pools = as_of_their_sources(tick, tick.objects).node_pools
        review.warnings += expiry_warnings(pools, tick.calendar)


def _read_schedules(tick: Tick, review: Review) -> None:
    try:
        schedules = tick.aks.maintenance_windows()
    except ArmError as error:
        if tick.policy.maintenance.aks_schedule:
            raise
        # They were wanted only for a warning.
        review.warnings.append(f"The cluster's planned maintenance could not be read: {error}")
        return
    tick.amend_agenda(lambda agenda: setattr(agenda, "aks_windows", schedules))
    review.schedules_read_at = tick.now


def _plan(tick: Tick, review: Review) -> None:
    facts = recent_facts(tick)
    review.images = read_images(tick, review.images)
    pools = tick.state.pools.values()
    stale = {
        p.name: outdated(tick, facts, p, review.images.get(p.name))
        for p in pools
        if not p.handed_to
    }
    causes = {
        p.name: drift_cause(tick, facts, p.name, review.images) for p in tick.objects.node_pools
    }
    deleted = _deleted_pools(tick, review)

    def record(agenda: Agenda) -> None:
        agenda.deleted_pools = deleted
        agenda.outdated = {name: why for name, why in stale.items() if why}
        agenda.halts = {n: h for n, h in agenda.halts.items() if causes.get(n, h.cause) == h.cause}

    tick.amend_agenda(record)
    seen = situation_under_review(tick, facts, review, causes)
    taint_waiting_nodes(tick, seen)
    fingerprint = fingerprint_of(tick, seen, review)
    is_fresh = review.planned_at is not None and tick.now < review.planned_at + _PLAN_LASTS
    if fingerprint == review.fingerprint and is_fresh:
        steer_pods_away(tick, set())
    else:
        priced = with_quota(tick, facts, seen)
        with tick.renewing_lease():
            outlook = plan_moves(priced)
        review.plan = {key: value for key, value in outlook.to_json().items() if key != "nodes"}
        review.fingerprint, review.planned_at = "" if outlook.series else fingerprint, tick.now
        start_moves(tick, seen, outlook, causes)
    if tick.acting:
        alert_on_unpatched_nodes(tick, seen, review)
    if review.fingerprint and not tick.agenda.drains:
        _close_request(tick, seen)


def _deleted_pools(tick: Tick, review: Review) -> list[str]:
    """Return the NodePools of our nodes that every whole read has lacked for a while."""
    objects, pools = tick.objects, tick.state.pools.values()
    known = {*(p.name for p in objects.node_pools if not p.deleting), *objects.invalid_node_pools}
    missing = {pool.node_pool for pool in pools if pool.claims and not pool.handed_to} - known
    review.missing_since = {n: review.missing_since.get(n, tick.now) for n in sorted(missing)}
    return [n for n, since in review.missing_since.items() if tick.now - since >= _DELETED_AFTER]


def _close_request(tick: Tick, seen: Situation) -> None:
    """Later nodes are not waited for, or on a busy cluster a request would never end."""
    request, asked_at = tick.agenda.rebalance, tick.agenda.rebalance_asked_at or tick.now
    earlier = (node for node in seen.nodes.values() if (node.created_at or asked_at) <= asked_at)

    def close(agenda: Agenda) -> None:
        if agenda.rebalance == request:
            agenda.rebalance = ""
            agenda.note(tick.now, "rebalanced", "The rebalance has ended: no further move pays")

    if request == "asked" and not any(needs_only_time(seen, node) for node in earlier):
        tick.amend_agenda(close)
