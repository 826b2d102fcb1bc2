"""The steps that move pods. Each wave goes on the agenda as a drain like any other."""

from collections import Counter
from dataclasses import replace

from msgspec import structs

from nodesmith.control.agenda import Agenda, Drain
from nodesmith.control.assisting.static_pools import as_of_their_sources
from nodesmith.control.enlisting import LAUNCH_DEADLINE, step_for
from nodesmith.control.migrating.admission import admit
from nodesmith.control.migrating.in_azure import idle_pool
from nodesmith.control.migrating.record import State, Task, Wave
from nodesmith.control.migrating.run import Halt, Run, Wait
from nodesmith.control.reading import read_nodes, read_whole
from nodesmith.control.situating import narrowed, situation, standstill
from nodesmith.control.steering import keep_tainted
from nodesmith.control.survey import survey
from nodesmith.control.tick import Tick
from nodesmith.disruption.moves import Due, Move, Reason
from nodesmith.disruption.permissions import permissions
from nodesmith.disruption.protection import protections
from nodesmith.disruption.situation import Situation
from nodesmith.migration.placeholders import placeholder_spec
from nodesmith.migration.steps import Act
from nodesmith.migration.waves import WAITED_FOR, Stuck, next_wave, returners, sources
from nodesmith.model import labels
from nodesmith.model.digest import digest
from nodesmith.model.duration import parse_duration
from nodesmith.model.snapshot import NodeModel

_MOST_SETBACKS = 3
_SELDOM = 4


def drain(run: Run, task: Task) -> None:
    tick, step = run.tick, task.step
    read_nodes(tick)
    names = sources(step, tick.nodes.values())
    task.left = len(names)
    # No pod should have to move twice, so the pools whose turn comes later are closed too.
    later = (each.step for each in run.migration.queue if not each.done_at)
    closed = {name for each in later for name in sources(each, tick.nodes.values())}
    _await_drains(run, closed)
    if pool := idle_pool(run, step.pool) if step.pool else None:
        if pool.properties.get("enableAutoScaling"):
            raise Halt(f"the autoscaler is on for {pool.name}, and would replace its nodes")
        if not names and pool.count and pool.state == "Succeeded":
            run.wait(task, f"{pool.name} has machines that are not nodes", LAUNCH_DEADLINE)
        task.count_before = task.count_before if task.begun_at else pool.count
    if names:
        admit(run, task)
        run.closed = closed
        read_whole(tick)
        _start_wave(run, task, sources(step, tick.nodes.values()), [])


def return_pods(run: Run, task: Task) -> None:
    tick, step = run.tick, task.step
    read_whole(tick)
    pods = returners(tick.objects, step.pool, Counter(step.fields) - Counter(task.moved))
    hosts = {pod.node for pod in pods} | set(run.migration.wave.nodes if run.migration.wave else ())
    groups = {(n.agent_pool, n.node_pool) for n in tick.nodes.values() if n.name in hosts}
    closed = {n.name for n in tick.nodes.values() if (n.agent_pool, n.node_pool) in groups}
    _await_drains(run, closed)
    if pods:
        admit(run, task)
        run.closed = closed
        _start_wave(run, task, sorted(hosts), [pod.uid for pod in pods])


def follow_wave(run: Run) -> None:
    """Takes in how the last wave has ended. Raises Halt if it has failed for good."""
    migration, agenda = run.migration, run.tick.agenda
    if (wave := migration.wave) is None or wave.drain in agenda.drains:
        return
    migration.wave, ending = None, agenda.tenure.last_wave if agenda.tenure else None
    if ending is None or ending.drain != wave.drain:
        return  # It never got on the agenda.
    task, names = migration.task, ", ".join(wave.nodes)
    assert task  # It cannot end before its wave.
    wave.moved = ending.moved
    wave.removed = 0 if ending.failure or task.step.act is Act.RETURN_PODS else len(wave.nodes)
    task.moved = dict(Counter(task.moved) + Counter(wave.moved))
    task.removed += wave.removed
    task.left = max(task.left - wave.removed, 0)
    task.last_wave = wave if wave.moved or wave.removed else task.last_wave
    if not ending.failure:
        task.tries, task.is_proven = 0, task.is_proven or bool(wave.moved)
        fate = " and deleted" * bool(wave.removed)
        run.note("wave-done", f"{names}: drained{fate}; {sum(wave.moved.values())} pod(s) moved")
        return
    run.note("wave-called-off", f"{names}: back in service, because {ending.failure}")
    if migration.state is State.STOPPING:
        return
    task.tries += ending.is_at_fault or not _has_to_wait(run.tick, wave)
    if ending.is_at_fault or task.tries >= _MOST_SETBACKS:
        raise Halt(f"the drain of {names} has failed: {ending.failure}")


def steer(run: Run) -> None:
    """Gives the closed nodes our taint, and takes it off all others."""
    tick, migration = run.tick, run.migration
    if run.keeps_taints or not (run.closed or migration.steers):
        return
    migration.steers = True
    run.save()
    nodes = tick.kubernetes.objects(False).nodes
    keep_tainted(tick, nodes, run.closed, labels.MIGRATING, "NoSchedule")
    migration.steers = bool(run.closed)


def _has_to_wait(tick: Tick, wave: Wave) -> bool:
    """Whether a wave has met something that a migration waits for, which is no setback."""
    if standstill(tick, for_migration=True) or tick.out_of_hours():
        return True
    return any(
        kept.code in WAITED_FOR
        for node in filter(None, map(tick.kubernetes.node, wave.nodes))
        for kept in protections(node, tick.kubernetes.pods_on(node.name), tick.now)
    )


def _await_drains(run: Run, closed: set[str]) -> None:
    for each in run.tick.agenda.drains.values():
        run.closed = closed if run.migration.steers else set()
        why = f": {each.waits_for}" if each.waits_for else ""
        raise Wait(f"the drain of {', '.join(each.step.remove)} is under way{why}")


def _start_wave(run: Run, task: Task, names: list[str], only: list[str]) -> None:
    """Raises Wait or Halt."""
    tick, migration = run.tick, run.migration
    if not names:
        raise Wait("its last nodes have just gone")
    due = Due(Reason.MIGRATED, f"migration {migration.id}")
    seen = narrowed(_situation(run, dict.fromkeys(names, due)), names, only)
    is_canary = not (task.is_proven or migration.undoing)
    size = migration.request.wave_size
    with tick.renewing_lease():
        move = next_wave(seen, names, run.closed, size, task.step.onto_nap, is_canary)
    if isinstance(move, Stuck):
        if move.is_intended:
            task.waiting_since = None
            raise Wait(move.reason, _SELDOM)
        run.wait(task, move.reason, parse_duration(tick.policy.disruption.drain_deadline), _SELDOM)
    wave = _drain_for(run, move, due, only)
    wave.canary, wave.node_pool = is_canary, seen.nodes[move.remove[0]].governor
    wave.allowed_by = [
        f"migration {migration.id}, started by {migration.started_by}",
        *permissions(seen, due.reason, move.remove),
    ]
    steer(run)
    task.waiting_since = None
    migration.wave = Wave(drain=wave.id, nodes=list(move.remove))
    onto = f", once NAP has launched {len(move.launch)} node(s)" * bool(move.launch)
    what = "Canary" if is_canary else "Wave"
    run.note("wave-started", f"{what}: draining {', '.join(move.remove)}{onto}")
    run.save()

    def enlist(agenda: Agenda) -> None:
        if not agenda.drains and agenda.tenure and agenda.tenure.migration == migration.id:
            agenda.drains[wave.id] = wave

    tick.amend_agenda(enlist)
    raise Wait(f"the drain of {', '.join(move.remove)} is under way")


def _situation(run: Run, due: dict[str, Due]) -> Situation:
    """With no NodePool assumed. The loop's own ceilings are on what the loop launches."""
    tick = run.tick
    facts = survey(tick)[0]
    if facts.cluster.busy or facts.rolling:
        raise Wait("AKS is changing the cluster", _SELDOM)
    seen = situation(tick, facts, due)
    pools = as_of_their_sources(tick, tick.objects).node_pools
    snapshot = structs.replace(
        seen.snapshot,
        objects=structs.replace(seen.snapshot.objects, node_pools=pools),
        catalog=tick.market(facts).catalog(fresh_quota=True),
        node_model=NodeModel.NAP,
        open_pools=None,
        usd_per_hour_left=None,
        held_node_pools={},
    )
    return replace(seen, snapshot=snapshot, kept={})


def _drain_for(run: Run, move: Move, due: Due, only: list[str]) -> Drain:
    now, step = run.tick.now, step_for(move, due)
    for replacement, new in zip(step.launch, move.launch, strict=True):
        replacement.placeholder = placeholder_spec(new)
    return Drain(
        id=digest([run.migration.id, run.migration.journal[-1].number, move.remove], 8),
        due=due,
        saving=0,
        node_pool="",
        steps=[step],
        since=now,
        deadline=now + LAUNCH_DEADLINE,
        by_nap=bool(step.launch),
        migration=run.migration.id,
        only=only,
    )
