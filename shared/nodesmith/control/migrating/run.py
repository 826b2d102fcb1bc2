"""One turn of a migration's runner: what its steps share."""

import logging
from datetime import timedelta
from typing import NoReturn

from nodesmith.control.books.health import Signal, announce
from nodesmith.control.documents import Stored
from nodesmith.control.migrating.record import Migration, Task
from nodesmith.control.tick import Tick
from nodesmith.model.duration import format_duration

log = logging.getLogger("nodesmith")


class Wait(Exception):
    """The next turn looks again, after so many of the usual pauses."""

    def __init__(self, why: str, rounds: int = 1) -> None:
        self.why, self.rounds = why, rounds


class Halt(Exception):
    """A person has to look."""


class Run:
    def __init__(self, tick: Tick, stored: Stored[Migration], migration: Migration) -> None:
        self.tick, self.migration, self._stored = tick, migration, stored
        # The nodes that take no new pod until the next turn.
        self.closed: set[str] = set()
        # A wave's pods are on their way, and this turn has not found out which nodes to close.
        self.keeps_taints = False
        self._logged = migration.journal[-1].number

    def note(self, code: str, message: str) -> None:
        self.migration.note(self.tick.now, code, message)

    def save(self) -> None:
        """Raises Superseded if an order has come in since, so it comes before every act."""
        self.tick.keep_lease()
        self._stored.save(self.migration)
        for line in (line for line in self.migration.journal if line.number > self._logged):
            cluster, text = self.tick.cluster.name, f"migration {self.migration.id}: {line.message}"
            if line.code == "halted":
                announce(Signal.MIGRATION_HALTED, cluster, text)
            else:
                log.info("%s: %s", cluster, text)
            self._logged = line.number

    def wait(self, task: Task, why: str, patience: timedelta, rounds: int = 1) -> NoReturn:
        """For what should come by itself."""
        task.waiting_since = task.waiting_since or self.tick.now
        if self.tick.now >= task.waiting_since + patience:
            raise Halt(f"after {format_duration(patience)}, {why}")
        raise Wait(why, rounds)
