"""What the last review found, and what the next needs of it. It can be made again."""

from datetime import datetime
from typing import Any

from nodesmith.control.documents import Stored
from nodesmith.control.drift import Image
from nodesmith.control.ports import Store
from nodesmith.control.state import Record
from nodesmith.model.policy import ClusterId


class Load(Record):
    digest: str
    since: datetime


class Review(Record):
    at: datetime
    failure: str = ""
    failing_since: datetime | None = None
    warnings: list[str] = []
    # As `nodesmith consolidate -o json` prints it, without the nodes.
    plan: dict[str, Any] | None = None
    # Of all that an empty plan depended on.
    fingerprint: str = ""
    planned_at: datetime | None = None
    schedules_read_at: datetime | None = None
    loads: dict[str, Load] = {}
    images: dict[str, Image] = {}
    budgets: dict[str, str] = {}
    # By NodePool that nodes of ours name: since when every review has found it gone.
    missing_since: dict[str, datetime] = {}
    # By node: since when it has drifted or been expired. Those that an alert has named follow.
    due_since: dict[str, datetime] = {}
    unpatched: list[str] = []


def last_review(store: Store, cluster: ClusterId) -> Stored[Review]:
    return Stored(store, f"clusters/{cluster.key}/review.json", Review)
