"""What one run of the loop did, or would have done, and why."""

from datetime import datetime
from typing import Any, Literal

from nodesmith.control.documents import Stored
from nodesmith.control.ports import Store
from nodesmith.control.state import Record
from nodesmith.disruption.protection import Kept
from nodesmith.model.policy import ClusterId


class Note(Record):
    code: str
    message: str


class Action(Note):
    node_pool: str = ""
    nodes: list[str] = []
    launches: int = 0


class Refused(Record):
    """No pending pod could be helped. The digests tell whether the question is still the same."""

    pods: str
    setting: str
    since: datetime
    planned_at: datetime


class WakeUp(Record):
    refresh: bool = False


class Report(Record):
    cluster: str
    at: datetime
    mode: str = ""
    # `skipped` means that another run holds the lease.
    outcome: Literal["done", "incomplete", "skipped", "failed"] = "done"
    pending_pods: int = 0
    # The last plan that was made, as `nodesmith plan -o json` prints it.
    plan: dict[str, Any] | None = None
    # What happened in this run; `notices` say how things stand.
    actions: list[Action] = []
    notices: list[Note] = []
    # Why the plan's nodes were not launched, if something stood in the way.
    launch_blocker: Note | None = None
    kept: list[Kept] = []
    # The ids of the drains that this run has begun.
    urgent: list[str] = []
    refused: Refused | None = None
    # A run that does not read every pod looks at the nodes in turn, after this one.
    last_looked_at: str = ""
    # It met a running loop, and is owed another run.
    wake_up: WakeUp | None = None

    def act(self, code: str, message: str, **details: Any) -> None:
        self.actions.append(Action(code=code, message=message, **details))

    def notice(self, code: str, message: str) -> None:
        if (note := Note(code=code, message=message)) not in self.notices:
            self.notices.append(note)


def last_run(store: Store, cluster: ClusterId) -> Stored[Report]:
    return Stored(store, f"clusters/{cluster.key}/last-run.json", Report)


def last_decision(store: Store, cluster: ClusterId) -> Stored[Report]:
    """The last run that had something to do, which idle runs do not overwrite."""
    return Stored(store, f"clusters/{cluster.key}/last-decision.json", Report)
