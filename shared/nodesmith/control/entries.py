"""One thing that was decided or that happened. A stored format: add fields with defaults."""

from datetime import datetime

from nodesmith.control.state import Record
from nodesmith.model.digest import digest


class Entry(Record):
    at: datetime
    code: str
    message: str
    alert: bool = False
    by: str = "nodesmith"
    # The ids of the drain and the migration that it is a part of.
    drain: str = ""
    migration: str = ""
    # A drain's, as in Karpenter.
    reason: str = ""
    node_pool: str = ""
    nodes: list[str] = []
    launches: int = 0
    # By pod: its workload.
    pods: dict[str, str] = {}
    saves_usd_per_hour: float | None = None
    # The windows and budgets that let it happen.
    allowed_by: list[str] = []

    @property
    def id(self) -> str:
        return digest([self.at, self.code, self.message, self.drain, self.migration, self.pods], 20)
