"""The drain as a Durable orchestration. It only keeps time: all state is on the agenda.

Running instances replay against this code, so its calls and their order must not change.
"""

from collections.abc import Generator
from datetime import datetime, timedelta
from typing import Any, Protocol

from nodesmith.control.agenda import Agenda, amend_agenda, load_agenda
from nodesmith.control.arm_errors import ArmError
from nodesmith.control.draining.stages import take_step
from nodesmith.control.draining.work import Work
from nodesmith.control.ports import KubernetesError, Ports, StoreError
from nodesmith.control.settings import Settings
from nodesmith.control.tick import visit
from nodesmith.model.digest import digest
from nodesmith.model.policy import ClusterId

ORCHESTRATOR, ACTIVITY = "drain", "drain_step"
# Replay costs grow with the square of the history.
_STEPS_IN_A_HISTORY = 5
_POLL_SECONDS = 5
_SILENT_FOR = timedelta(minutes=2)
# An orchestration's input.
Ticket = dict[str, Any]


class Context(Protocol):
    @property
    def current_utc_datetime(self) -> datetime: ...
    def get_input(self) -> Any: ...
    def call_activity(self, name: str, input_: Any = None) -> Any: ...
    def create_timer(self, fire_at: datetime) -> Any: ...
    def continue_as_new(self, input_: Any) -> None: ...


def orchestrate(context: Context) -> Generator[Any, Any, None]:
    ticket = context.get_input()
    for _ in range(_STEPS_IN_A_HISTORY):
        answer = yield context.call_activity(ACTIVITY, ticket)
        if answer["done"]:
            return
        yield context.create_timer(context.current_utc_datetime + timedelta(seconds=answer["wait"]))
    context.continue_as_new(ticket)


def step(
    ports: Ports, settings: Settings, cluster: ClusterId, drain: str, start: int = 0
) -> dict[str, Any]:
    """The activity. Expected failures are tried again by the next step, up to the deadline."""
    answer = {"done": False, "wait": min(_POLL_SECONDS, settings.tick_seconds)}
    try:
        # Drains take turns, so that two cannot each count on the replica that the other evicts.
        with visit(ports, settings, cluster, "drain-lease") as tick:
            own = tick.agenda.drains.get(drain)
            if own is None or 0 < start < own.starts:
                return answer | {"done": True}
            work = Work(tick, own)
            try:
                take_step(work)
            except (ArmError, KubernetesError) as error:
                own.waits_for = str(error)
                work.save()
            return answer | {"done": drain not in tick.agenda.drains}
    except StoreError:
        return answer


def tickets(ports: Ports, cluster: ClusterId) -> dict[str, Ticket]:
    """By instance id: the input for each drain that has no orchestration, or a silent one."""
    now, result = ports.clock.now(), dict[str, Ticket]()

    def silent(agenda: Agenda) -> list[str]:
        drains = agenda.drains.values()
        return [
            d.id for d in drains if not (d.starts and d.alive_at and now < d.alive_at + _SILENT_FOR)
        ]

    def issue(agenda: Agenda) -> None:
        result.clear()
        for drain in map(agenda.drains.__getitem__, silent(agenda)):
            drain.starts, drain.alive_at = drain.starts + 1, now
            ticket = {
                "version": 1,
                "cluster": str(cluster),
                "drain": drain.id,
                "start": drain.starts,
            }
            result[f"drain-{digest(cluster.key)}-{drain.id}-{drain.starts}"] = ticket

    if silent(load_agenda(ports.store, cluster)):
        amend_agenda(ports.store, cluster, issue)
    return result
