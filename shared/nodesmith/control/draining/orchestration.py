"""The drain's activity, and the tickets that start its orchestration."""

from typing import Any

from nodesmith.control.agenda import Agenda, amend_agenda, load_agenda
from nodesmith.control.arm_errors import ArmError
from nodesmith.control.draining.stages import take_step
from nodesmith.control.draining.work import Work
from nodesmith.control.pacing import Ticket, answer, is_silent, ticket_for
from nodesmith.control.ports import KubernetesError, Ports, StoreError
from nodesmith.control.settings import Settings
from nodesmith.control.tick import PolicyGone, visit
from nodesmith.model.digest import digest
from nodesmith.model.policy import ClusterId

# Drains take turns, so that two cannot each count on the replica that the other evicts. Those of
# nodes that are being lost count on nothing, and cannot wait for the others.
DRAIN_LEASES = ("drain-lease", "forced-drain-lease")


def step(
    ports: Ports, settings: Settings, cluster: ClusterId, drain: str, start: int = 0
) -> dict[str, Any]:
    """The activity. Expected failures are tried again by the next step, up to the deadline."""
    try:
        if (known := load_agenda(ports.store, cluster).drains.get(drain)) is None:
            return answer(settings, done=True)
        with visit(ports, settings, cluster, DRAIN_LEASES[known.due.reason.is_forced]) as tick:
            own = tick.agenda.drains.get(drain)
            if own is None or 0 < start < own.starts:
                return answer(settings, done=True)
            work = Work(tick, own)
            try:
                take_step(work)
            except (ArmError, KubernetesError) as error:
                own.waits_for = str(error)
                work.save()
            return answer(settings, done=drain not in tick.agenda.drains)
    except PolicyGone:
        return answer(settings, done=True)
    except StoreError:
        return answer(settings)


def tickets(ports: Ports, cluster: ClusterId, seen: Agenda) -> dict[str, Ticket]:
    """By instance id: the input for each drain that has no orchestration, or a silent one."""
    now, result = ports.clock.now(), dict[str, Ticket]()

    def silent(agenda: Agenda) -> list[str]:
        return [d.id for d in agenda.drains.values() if is_silent(d.starts, d.alive_at, now)]

    def issue(agenda: Agenda) -> None:
        result.clear()
        for drain in map(agenda.drains.__getitem__, silent(agenda)):
            drain.starts, drain.alive_at = drain.starts + 1, now
            ticket = ticket_for(cluster, drain.starts, drain=drain.id)
            result[f"drain-{digest(cluster.key)}-{drain.id}-{drain.starts}"] = ticket

    if silent(seen):
        amend_agenda(ports.store, cluster, issue)
    return result
