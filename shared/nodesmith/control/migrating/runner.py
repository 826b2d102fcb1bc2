"""The migration's activity: goes on through its steps for as long as none has to wait."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from nodesmith.control.arm_errors import ArmError
from nodesmith.control.migrating import in_azure, in_cluster, in_waves
from nodesmith.control.migrating.admission import carry_consent_past, differences
from nodesmith.control.migrating.inspecting import live_aspects
from nodesmith.control.migrating.record import State, Task, stored_migration, tasks_for
from nodesmith.control.migrating.run import Halt, Run, Wait
from nodesmith.control.migrating.tenure import keep_tenure
from nodesmith.control.pacing import answer
from nodesmith.control.ports import KubernetesError, Ports, StoreError
from nodesmith.control.reading import read_nodes
from nodesmith.control.settings import Settings
from nodesmith.control.survey import survey
from nodesmith.control.tick import PolicyGone, visit
from nodesmith.migration.azure_steps import regrow
from nodesmith.migration.rollback import return_pods, way_back
from nodesmith.migration.steps import Act
from nodesmith.model.policy import ClusterId

_FAILURES_PASS_IN = timedelta(minutes=15)
_ACTS: dict[Act, Callable[[Run, Task], None]] = {
    Act.CHANGE_CLUSTER: in_azure.change_cluster,
    Act.CHANGE_POOL: in_azure.change_pool,
    Act.SUPPLY_POOL: in_azure.supply_pool,
    Act.DELETE_POOL: in_azure.delete_pool,
    Act.DRAIN_POOL: in_waves.drain,
    Act.DRAIN_NAP: in_waves.drain,
    Act.RETURN_PODS: in_waves.return_pods,
    Act.APPLY: in_cluster.apply,
    Act.DELETE_OBJECTS: in_cluster.delete_objects,
    Act.CLOSE_NODE_POOLS: in_cluster.close_node_pools,
    Act.REOPEN_NODE_POOLS: in_cluster.reopen_node_pools,
    Act.UNTAINT_NODE_POOLS: in_cluster.untaint_node_pools,
    Act.DELETE_STATIC_POOLS: in_cluster.delete_static_pools,
    Act.DISOWN_CRDS: in_cluster.disown_crds,
    Act.SCALE: in_cluster.scale,
    Act.VERIFY_NAP: in_cluster.verify_nap,
    Act.SET_POLICY: in_cluster.set_policy,
    Act.CONFIRM: in_cluster.confirm,
}


def advance(
    ports: Ports, settings: Settings, cluster: ClusterId, name: str, start: int = 0
) -> dict[str, Any]:
    """The orchestration ends whenever the migration waits for a person. An order starts another."""
    try:
        with visit(ports, settings, cluster, "migration-lease") as tick:
            tenure, stored = tick.agenda.tenure, stored_migration(ports.store, cluster, name)
            is_current = tenure and tenure.migration == name and not 0 < start < tenure.starts
            if not is_current or (migration := stored.load()) is None:
                return answer(settings, done=True)
            run = Run(tick, stored, migration)
            rounds = _take_turn(run) if migration.state.is_at_work else 1
            with suppress(KubernetesError):  # The taint has a deadline, too.
                in_waves.steer(run)
            run.save()
            keep_tenure(tick, migration)
            return answer(settings, not migration.state.is_at_work, rounds)
    except PolicyGone:  # The timer starts another if the cluster is registered again.
        return answer(settings, done=True)
    except StoreError:
        return answer(settings)


def _take_turn(run: Run) -> int:
    """Returns how many pauses the next turn should wait."""
    migration, now, rounds = run.migration, run.tick.now, 1
    migration.waits_for, failing_since, migration.failing_since = "", migration.failing_since, None
    try:
        in_waves.follow_wave(run)
        while migration.state.is_at_work:
            (_stop if migration.state is State.STOPPING else _work)(run)
    except Wait as wait:
        migration.waits_for, rounds = wait.why, wait.rounds
    except Halt as halt:
        _halt(run, str(halt))
    except (ArmError, KubernetesError) as error:
        migration.waits_for, migration.failing_since = str(error), failing_since or now
        if migration.wave:  # Its pods are still on their way.
            run.keeps_taints = True
        elif now >= migration.failing_since + _FAILURES_PASS_IN:
            _halt(run, f"calls keep failing. {error}")
    return rounds


def _work(run: Run) -> None:
    migration = run.migration
    if (task := migration.task) is None:
        if migration.one_wave and migration.undoing:
            _forget_last_wave(run)
        else:
            _end(run, State.ROLLED_BACK if migration.undoing else State.SUCCEEDED)
        return
    _ACTS[task.step.act](run, task)
    if task.begun_at:
        carry_consent_past(run, task)
        if task.step.act in (Act.CHANGE_CLUSTER, Act.CHANGE_POOL, Act.DELETE_POOL):
            survey(run.tick)  # Our own writes raise no event that would have the loop do so.
    task.done_at, task.operation = run.tick.now, ""
    run.note("step-done", f"Done{'' if task.begun_at else ', with no change'}: {task.step.title}")
    run.save()


def _stop(run: Run) -> None:
    migration = run.migration
    if migration.wave:
        run.keeps_taints = True
        raise Wait(f"the drain of {', '.join(migration.wave.nodes)} is being wound up")
    if migration.then is State.PAUSED:
        migration.state = State.PAUSED
        run.note("paused", "The migration is paused")
        return
    if migration.task:
        try:
            in_azure.await_settling(run, migration.task)
        except ArmError:
            if migration.then is not State.CANCELLED:  # Nothing may keep a cancel from ending it.
                raise
    if migration.then is State.CANCELLED:
        _end(run, State.CANCELLED)
    else:
        _turn_back(run)


def _turn_back(run: Run) -> None:
    tick, migration = run.tick, run.migration
    if migration.final_aspects:  # It had ended, so others have been free to change the cluster.
        now = live_aspects(tick.ports, tick.cluster, tick.policy)
        if changed := differences(migration.final_aspects, now):
            raise Halt(f"{changed} changed since it ended; cancel, and start another migration")
    last = migration.begun[-1] if migration.begun else None
    if not migration.one_wave:
        steps = way_back([task.trace for task in migration.begun])
    elif last and (wave := last.last_wave) and (pool := in_azure.idle_pool(run, last.step.pool)):
        steps = [regrow(pool.name, pool.count + wave.removed), return_pods(pool.name, wave.moved)]
    else:
        steps = []
    read_nodes(tick)
    migration.then, migration.final_aspects = State.PAUSED, {}
    if not steps:
        raise Halt("nothing can be rolled back any more")
    migration.undoing = tasks_for(steps, tick.nodes.values())
    migration.state = State.ROLLING_BACK
    run.note("rolling-back", f"Rolling back: {'; '.join(step.title for step in steps)}")


def _forget_last_wave(run: Run) -> None:
    migration = run.migration
    task = migration.begun[-1]
    wave = task.last_wave
    assert wave
    task.removed, task.left = task.removed - wave.removed, task.left + wave.removed
    task.moved = dict(Counter(task.moved) - Counter(wave.moved))
    task.last_wave, task.done_at, task.is_proven = None, None, False
    migration.undoing, migration.one_wave, migration.state = [], False, State.PAUSED
    run.note("paused", "The last wave is rolled back, and the migration is paused")


def _halt(run: Run, why: str) -> None:
    migration = run.migration
    migration.state, migration.failure, migration.waits_for = State.HALTED, why, ""
    run.closed = set()
    run.note("halted", f"The migration has halted: {why}")


def _end(run: Run, state: State) -> None:
    tick, migration = run.tick, run.migration
    with suppress(ArmError):
        migration.final_aspects = live_aspects(tick.ports, tick.cluster, tick.policy)
    migration.state, migration.ended_at, run.closed = state, tick.now, set()
    outcome = {State.SUCCEEDED: "succeeded", State.CANCELLED: "been cancelled"}
    run.note(state.value, f"The migration has {outcome.get(state, 'been rolled back')}")
