"""Turns the moves that may start into drains, and keeps pods off the nodes that go next."""

from datetime import datetime

from nodesmith.control.agenda import Agenda, Drain, Stage
from nodesmith.control.enlisting import drain_for, enlist
from nodesmith.control.rivals import launch_blocker
from nodesmith.control.state import Facts
from nodesmith.control.steering import keep_tainted
from nodesmith.control.survey import survey
from nodesmith.control.tick import Tick
from nodesmith.disruption.deferring import without_early_launches
from nodesmith.disruption.moves import Reason, Series
from nodesmith.disruption.outlook import Outlook
from nodesmith.disruption.situation import Situation
from nodesmith.model import labels

_MOST_QUEUED = 300


def start_moves(tick: Tick, seen: Situation, outlook: Outlook, causes: dict[str, str]) -> None:
    def is_for_the_loop(series: Series) -> bool:
        is_ours = seen.nodes[series.removed[0]].agent_pool in tick.state.pools
        return series.due.reason is Reason.EMPTY and is_ours

    planned = zip(outlook.series, outlook.waits, strict=True)
    starting = [series for series, wait in planned if not (wait or is_for_the_loop(series))]
    if starting and (why := _hindrance(tick, survey(tick)[0])):
        tick.amend_agenda(lambda agenda: _note_once(agenda, tick.now, f"No move starts: {why}"))
        starting = []
    later = {name for series in outlook.series for name in series.removed}
    drains: list[Drain] = []
    with tick.renewing_lease():
        starting = without_early_launches(seen, starting, later)
    for series in starting:
        drains.append(drain := drain_for(tick, seen, series))
        drain.cause = causes.get(drain.node_pool, "")
        drain.canary = series.due.reason is Reason.DRIFTED and drain.node_pool in seen.unproven
    steer_pods_away(tick, later if drains or tick.agenda.drains else set())
    tick.keep_lease()
    enlist(tick, drains)


def _hindrance(tick: Tick, facts: Facts) -> str:
    """From a fresh reading of ARM, so that no event needs to have arrived."""
    if facts.rolling:
        return f"AKS is rolling agent pool {facts.rolling}"
    if tick.policy.mode == "provision":
        blocker = launch_blocker(tick, facts)
        return blocker.message if blocker else ""
    if facts.cluster.busy:
        return f"the cluster is {facts.cluster.provisioning_state}"
    return "" if facts.cluster.nap else "the policy's mode is assist, and NAP is off"


def _note_once(agenda: Agenda, now: datetime, message: str) -> None:
    if not any(entry.message == message for entry in agenda.journal[-1:]):
        agenda.note(now, "hindered", message)


def steer_pods_away(tick: Tick, later: set[str]) -> None:
    """Left alone, the scheduler would send evicted pods to the emptiest nodes: the next to go."""
    drains = tick.agenda.drains.values()
    later |= {name for d in drains if d.stage is not Stage.UNDOING for name in d.removed}
    wanted = set(sorted(later)[:_MOST_QUEUED])
    # While pods are on their way, the plan that sent them still holds.
    moving = any(not drain.has_moved_all for drain in drains)
    wanted -= {name for drain in drains for name in drain.destinations()}
    if tick.agenda.tenure:  # A migration steers by itself, and no move of ours comes next.
        wanted, moving = set(), False
    keep_tainted(tick, tick.nodes.values(), wanted, labels.QUEUED, "PreferNoSchedule", not moving)
