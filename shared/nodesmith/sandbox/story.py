"""The demo's story, played in the simulated world through the registered functions."""

from collections.abc import Callable
from typing import NamedTuple

from nodesmith.control.report import Report
from nodesmith.errors import NodesmithError
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.simulated.world import SimulatedWorld

_PATIENCE_SECONDS = 1800


class Status(NamedTuple):
    pending: int
    running: int
    nodes: int
    usd_per_hour: float


class ProvisionStory:
    """Raises NodesmithError unless each chapter ends as it says."""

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

    def play(self) -> None:
        world, kubectl = self._world, self._world.kubectl
        kubectl.apply(fixtures.NODE_POOL)
        world.register("provision")

        self._chapter("Three pods of 2 CPU are Pending.")
        kubectl.apply(fixtures.deployment("web", 3))
        self._wait_for_pods(3)
        _expect(len(world.user_nodes()) == 1, "the three pods should share one node")

        self._chapter("A batch of 10 pods of 3 CPU arrives, and zone 2 has just sold out.")
        world.cloud.faults.sold_out.add(("*", "2"))
        kubectl.apply(fixtures.deployment("batch", 10, cpu="3", memory="4Gi"))
        self._wait_for_pods(13)

        self._chapter("Both workloads scale to zero.")
        kubectl.scale("web", 0)
        kubectl.scale("batch", 0)
        self._wait_for(lambda: not world.claims())
        _expect(not world.user_nodes(), "no node should be left")
        self._say("The nodes are gone")
        self._wait_for(lambda: list(world.cluster.pools) == ["system"])
        self._say("Their agent pools are gone")
        self._chapter(f"Done: {world.cloud.vms_bought} VMs bought, and nothing is left behind.")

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
        cost = sum(claim.usd_per_hour for claim in world.claims())
        return Status(pending, running, len(world.user_nodes()), cost)

    def _tell(self, report: Report) -> None:
        _expect(report.outcome == "done", f"a run ended as {report.outcome}: {report.notices}")
        for action in report.actions:
            if action.code in ("launched", "refused", "ready", "deleting"):
                self._say(action.message)

    def _say(self, message: str) -> None:
        minutes, seconds = divmod(int((self._world.clock.now() - self._start).total_seconds()), 60)
        self._line(f"{minutes:4d}:{seconds:02d}  {message}")


def _expect(condition: bool, what: str) -> None:
    if not condition:
        raise NodesmithError(f"the demo went wrong: {what}")
