"""What the stories share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from nodesmith.control.report import Report
from nodesmith.errors import NodesmithError
from nodesmith.sandbox.simulated.world import SimulatedWorld

_PATIENCE_SECONDS = 3600


class Status(NamedTuple):
    pending: int
    running: int
    nodes: int
    usd_per_hour: float


class Story(ABC):
    """Raises NodesmithError unless each chapter ends as it says."""

    # The loop's actions that are worth a line.
    TOLD: tuple[str, ...] = ()

    def __init__(
        self,
        chapter: Callable[[str], None],
        line: Callable[[str], None],
        progress: Callable[[Status], None],
    ) -> None:
        self._chapter, self._line, self._progress = chapter, line, progress
        self._world = SimulatedWorld()
        self._world.on_report = self._tell
        self._start = self._world.clock.now()

    @abstractmethod
    def play(self) -> None: ...

    def _wait_for_pods(self, count: int) -> None:
        self._wait_for(lambda: len(self._world.user_pods("Running")) == count)
        self._wait_for(lambda: all(claim.phase == "ready" for claim in self._world.claims()))
        status = self._status()
        self._say(f"All {count} pods run, for ${status.usd_per_hour:.3f}/h")

    def _wait_for(self, done: Callable[[], bool]) -> None:
        def shown() -> bool:
            self._progress(self._status())
            return done()

        self._world.run_until(shown, _PATIENCE_SECONDS)

    def _status(self) -> Status:
        world = self._world
        pending, running = (len(world.user_pods(phase)) for phase in ("Pending", "Running"))
        pools = (*world.cluster.pools.values(), *world.cluster.nap_claims.values())
        cost = sum(
            (pool.size.price("spot" if pool.spot else "on-demand") or 0) * len(pool.vms)
            for pool in pools
            if pool.name != "system"
        )
        return Status(pending, running, len(world.user_nodes()), cost)

    def _tell(self, report: Report) -> None:
        expect(report.outcome == "done", f"a run ended as {report.outcome}: {report.notices}")
        for action in report.actions:
            if action.code in self.TOLD:
                self._say(action.message)

    def _say(self, message: str) -> None:
        minutes, seconds = divmod(int((self._world.clock.now() - self._start).total_seconds()), 60)
        self._line(f"{minutes:4d}:{seconds:02d}  {message}")


def expect(condition: bool, what: str) -> None:
    if not condition:
        raise NodesmithError(f"the demo went wrong: {what}")
