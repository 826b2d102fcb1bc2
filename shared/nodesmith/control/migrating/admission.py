"""What a step needs before it changes anything: an approval, a window and an unchanged cluster."""

from datetime import timedelta
from itertools import takewhile
from typing import NoReturn

from nodesmith.control.migrating.inspecting import live_aspects, live_evidence
from nodesmith.control.migrating.record import Consent, State, Task, tasks_for
from nodesmith.control.migrating.run import Run, Wait
from nodesmith.control.situating import standstill
from nodesmith.migration.estate import NAP, NETWORK, pool_aspect
from nodesmith.migration.evidence import Evidence
from nodesmith.migration.preflight import Preflight, preflight
from nodesmith.migration.steps import Act

# A budget allows no eviction for a while after each rollout.
_BLOCKERS_PASS_IN = timedelta(minutes=15)
_SHORTEST_WAVE = timedelta(minutes=5)
_SELDOM = 6


def admit(run: Run, task: Task) -> None:
    """Raises Wait or Halt, or else stores that the step has begun."""
    migration, step = run.migration, task.step
    if task.begun_at:
        if step.disrupts:
            check_hours(run, step.act.drains)
        run.save()
        return
    consent, is_forward = migration.consent, not migration.undoing
    is_covered = consent.given_by and (step.id in consent.steps or not step.needs_approval)
    if is_forward and not is_covered:
        _ask(run, task)
    opens_stretch = step.disrupts or (is_forward and _follows_a_rest(run, task))
    if opens_stretch:
        check_hours(run, step.act.drains)
    if is_forward and (step.needs_approval or not consent.is_used):
        now = live_aspects(run.tick.ports, run.tick.cluster, run.tick.policy)
        if changed := differences(consent.aspects, now):
            _ask(run, task, changed)
        if opens_stretch:
            _replan(run, task)
    consent.is_used = True
    task.begun_at, task.waiting_since = run.tick.now, None
    run.note("step-started", step.title)
    run.save()


def check_hours(run: Run, for_wave: bool) -> None:
    tick = run.tick
    if why := standstill(tick, for_migration=True) or tick.out_of_hours():
        raise Wait(why, _SELDOM)
    if for_wave and tick.calendar.closed(tick.now + _SHORTEST_WAVE):
        raise Wait("the window closes too soon for another wave", _SELDOM)


def differences(shown: dict[str, str], now: dict[str, str]) -> str:
    return ", ".join(sorted(k for k in shown.keys() | now.keys() if shown.get(k) != now.get(k)))


def carry_consent_past(run: Run, task: Task) -> None:
    """What an approved step has changed does not void the approval of the next."""
    consent, step = run.migration.consent, task.step
    if any(each.step.id in consent.steps for each in run.migration.queue if not each.begun_at):
        now = live_aspects(run.tick.ports, run.tick.cluster, run.tick.policy)
        keys = [pool_aspect(step.pool)]
        if step.act is Act.CHANGE_CLUSTER:
            keys = [NETWORK if step.reimages else NAP]
        others = {key: value for key, value in consent.aspects.items() if key not in keys}
        consent.aspects = others | {key: now[key] for key in keys if key in now}


def _follows_a_rest(run: Run, task: Task) -> bool:
    """Other steps go on after hours, since between them nothing may scale the cluster."""
    last = next((each.step for each in reversed(run.migration.begun)), None)
    return not last or last.disrupts or (task.step.needs_approval and not last.needs_approval)


def _replan(run: Run, task: Task) -> tuple[Evidence, Preflight]:
    tick, request = run.tick, run.migration.request
    evidence = live_evidence(tick.ports, tick.cluster, tick.policy, request)
    with tick.renewing_lease():
        plan = preflight(evidence, request, is_under_way=True)
    for blocker in plan.blockers:
        run.wait(task, f"{blocker.reason} {blocker.fix}", _BLOCKERS_PASS_IN, _SELDOM)
    return evidence, plan


def _ask(run: Run, task: Task, changed: str = "") -> NoReturn:
    """What is left is worked out afresh, so that an approval is of the cluster as it is now."""
    migration, (evidence, plan) = run.migration, _replan(run, task)
    if changed:
        whose = migration.consent.given_by
        run.note("approval-void", f"What {whose} agreed to is void: {changed} changed since")
    done = [each for each in migration.tasks if each.done_at]
    migration.tasks = done + tasks_for(plan.steps, evidence.objects.nodes)
    if not plan.steps:
        raise Wait("nothing is left to do")
    gated = list(takewhile(lambda step: step.needs_approval, plan.steps))
    migration.consent = Consent(plan=plan.id, aspects=plan.aspects, steps=[s.id for s in gated])
    migration.state = State.AWAITING_APPROVAL
    migration.warnings = list(dict.fromkeys([*migration.warnings, *plan.warnings]))
    titles = "; ".join(step.title for step in gated or plan.steps[:1])
    run.note("approval-needed", f"Plan {plan.id} needs an approval: {titles}")
    raise Wait(f"plan {plan.id} has not been approved")
