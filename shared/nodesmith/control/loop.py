"""The loop: lease, read, plan, store the intent, act, tell. Every trigger ends up here."""

from msgspec import structs

from nodesmith.control.agenda import amend_agenda
from nodesmith.control.arm_errors import ArmError
from nodesmith.control.claims import follow_claims, match_nodes
from nodesmith.control.documents import Stored
from nodesmith.control.emergencies import answer_emergencies
from nodesmith.control.entries import Entry
from nodesmith.control.following import follow_azure
from nodesmith.control.landing import follow_holds, guide_pods
from nodesmith.control.launching import Launches, launch_planned
from nodesmith.control.observing import would_launch, would_remove
from nodesmith.control.ports import KubernetesError, Ports, StoreError, Superseded
from nodesmith.control.reading import read_cluster
from nodesmith.control.refusals import keep_if_refused, repeat_plan
from nodesmith.control.removal import call_off, remove_nodes
from nodesmith.control.report import Report, last_decision, last_run
from nodesmith.control.settings import Settings
from nodesmith.control.signals import standing_news
from nodesmith.control.state import Phase, held
from nodesmith.control.strays import lift_stray_taints
from nodesmith.control.supplying import keep_headroom, keep_static_pools, launch_replacements
from nodesmith.control.survey import survey
from nodesmith.control.telling import report_usage, tell_pods
from nodesmith.control.tick import Tick, visit
from nodesmith.disruption.calendar import fault_in
from nodesmith.errors import NodesmithError
from nodesmith.model.policy import ClusterId
from nodesmith.provisioning.warnings import agent_pool_warnings

_LONGEST_BATCH_SECONDS = 10
# The scheduler takes longer than that to try a large rollout, and a split one costs more.
_LONGEST_FLOOD_SECONDS, _FLOOD_PODS_A_SECOND = 30, 10


def reconcile(
    ports: Ports, settings: Settings, cluster: ClusterId, refresh: bool = False
) -> Report:
    """With `refresh`, something has changed in Azure, so what is cached is not trusted."""
    report = Report(cluster=cluster.name, at=ports.clock.now())
    stored, before = last_run(ports.store, cluster), None
    try:
        if before := stored.load_if_readable():
            report.last_looked_at = before.last_looked_at
        with visit(ports, settings, cluster, report=report) as tick:
            _run(tick, refresh, before)
    except Superseded as error:
        report.outcome = "skipped"
        report.notice("superseded", str(error))
    except NodesmithError as error:
        report.outcome = "failed"
        report.notice("stopped", str(error))
    except Exception as defect:
        report.outcome = "failed"
        # Its text could hold anything, and is left to the log.
        report.notice("stopped", f"An unexpected {type(defect).__name__}; the app's log has more.")
        _record(ports, cluster, report, stored, before)
        raise
    if report.outcome != "skipped":
        _record(ports, cluster, report, stored, before)
    return report


def _run(tick: Tick, refresh: bool, before: Report | None) -> None:
    if tick.provisioning:
        _wait_for_whole_batch(tick)
    is_trusted = before is not None and before.outcome == "done" and not refresh
    read_cluster(tick, before.refused if before and is_trusted else None)
    if before and tick.refusals_stand:
        repeat_plan(tick.report, before)
    for warning in tick.objects.warnings:
        tick.report.notice("warning", warning)
    for code, message in standing_news(tick.agenda, tick.now):
        tick.report.notice(code, message)
    is_known = tick.agenda.aks_windows is not None
    if fault := tick.calendar.fault if is_known else fault_in(tick.policy.maintenance):
        tick.report.notice("bad-schedule", f"No node is disrupted: {fault}")
    if tick.acting:
        _act(tick, refresh)
    else:
        _observe(tick, refresh)
    keep_if_refused(tick)
    tick.save()


def _act(tick: Tick, refresh: bool) -> None:
    match_nodes(tick)
    follow_azure(tick, refresh)
    follow_holds(tick)
    follow_claims(tick)
    launches, wanted = _answer(tick)
    guide_pods(tick)
    kept = []
    with tick.attempt():
        kept += answer_emergencies(tick)
    with tick.attempt():
        launch_replacements(tick)
    with tick.attempt():
        keep_static_pools(tick)
        kept += keep_headroom(tick)
    remove_nodes(tick, wanted, kept)
    lift_stray_taints(tick)
    tick.save()
    try:
        tell_pods(tick, launches)
        report_usage(tick)
    except (KubernetesError, ArmError) as error:
        tick.report.notice("not-told", f"Events or NodePool status could not be written. {error}")
    _standing_notices(tick)


def _observe(tick: Tick, refresh: bool) -> None:
    # The only changes in this mode: what was begun in `provision` is not left hanging.
    if tick.state.pools:
        follow_holds(tick)
    if tick.state.pools or tick.agenda.journal:
        lift_stray_taints(tick)
    for record in tick.state.pools.values():
        for claim in record.in_phase(Phase.REMOVING):
            with tick.attempt():
                call_off(tick, claim, "the cluster is now in observe mode")
    with tick.attempt():
        if refresh:
            survey(tick)
    launches, wanted = _answer(tick)
    if launches.plan:
        would_launch(tick, launches.plan)
    with tick.attempt():
        would_remove(tick, wanted)


def _answer(tick: Tick) -> tuple[Launches, set[str]]:
    """Also the names of the present nodes that pending pods fit on."""
    launches = Launches()
    if tick.report.pending_pods and not tick.refusals_stand:
        with tick.attempt():
            launch_planned(tick, launches)
    if launches.blocker:
        tick.report.notices.append(launches.blocker)
        tick.report.launch_blocker = launches.blocker
    if launches.plan is None:
        return launches, set()
    tick.report.plan = launches.plan.to_json()
    for warning in launches.plan.warnings:
        tick.report.notice("warning", warning)
    return launches, {name for name, _ in launches.plan.existing}


def _wait_for_whole_batch(tick: Tick) -> None:
    """Pods of one rollout pack better together, so wait while more keep turning up."""
    known = tick.state.unschedulable_pods
    for waited in range(_LONGEST_FLOOD_SECONDS):
        unbound = tick.kubernetes.unbound_pods()
        tick.state.unschedulable_pods = sum(pod.unschedulable and pod.wants_node for pod in unbound)
        least = 1 if waited < _LONGEST_BATCH_SECONDS else _FLOOD_PODS_A_SECOND
        if tick.state.unschedulable_pods - known < least:
            return
        known = tick.state.unschedulable_pods
        tick.keep_lease()
        tick.ports.clock.sleep(1)


def _standing_notices(tick: Tick) -> None:
    holds = tick.state.node_pool_holds
    for name in list(holds):
        if reason := held(holds[name], tick.now):
            tick.report.notice("nodepool-paused", f"NodePool {name} {reason}")
        else:
            del holds[name]
    for warning in agent_pool_warnings(tick.objects) if tick.provisioning else ():
        tick.report.notice("warning", warning)


def _news(report: Report, before: Report | None) -> list[Entry]:
    """For the history: what was done, and what `observe` has newly found that it would do."""
    known = before.notices if before else []
    wishes = (n for n in report.notices if n.code.startswith("would-") and n not in known)
    return [Entry(at=report.at, **structs.asdict(note)) for note in (*report.actions, *wishes)]


def _record(
    ports: Ports, cluster: ClusterId, report: Report, stored: Stored[Report], before: Report | None
) -> None:
    def with_wake_up(current: Report | None) -> Report:
        report.wake_up = current.wake_up if current else None
        return report

    try:
        if entries := _news(report, before):
            amend_agenda(ports.store, cluster, lambda agenda: agenda.file(entries))
        try:
            stored.save(with_wake_up(before))
            is_written = report != before
        except Superseded:
            is_written = False
        # Only a write that succeeds shows that no wake-up has been left since the read.
        if not is_written:
            stored.update(with_wake_up)
        is_repeat = report.refused and report.refused.planned_at < report.at
        if report.actions or (report.plan and not is_repeat):
            last_decision(ports.store, cluster).replace(report)
    except StoreError as error:
        if report.outcome != "failed":
            report.notice("not-recorded", str(error))
