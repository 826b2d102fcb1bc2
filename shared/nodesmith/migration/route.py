"""The way from a cluster's state to a goal. What is so already is left out."""

from dataclasses import dataclass, field
from typing import Any

from nodesmith.migration.estate import Pool
from nodesmith.migration.evidence import Evidence
from nodesmith.migration.rehearsal import Rehearsal, Supply
from nodesmith.migration.steps import Act, Blocker, Step
from nodesmith.model.pods import Pod


@dataclass
class Route:
    steps: list[Step] = field(default_factory=list)
    # The agent pools that it is about, whether or not anything is left to do to them.
    pools: list[Pool] = field(default_factory=list)
    # The nodes that it drains, their pods, and what becomes of those.
    nodes: set[str] = field(default_factory=set)
    pods: list[Pod] = field(default_factory=list)
    supply: Supply = field(default_factory=Supply)
    rehearsal: Rehearsal = field(default_factory=Rehearsal)
    proposed: list[dict[str, Any]] = field(default_factory=list)
    blockers: list[Blocker] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def has(self, step_id: str) -> bool:
        return any(step.id == step_id for step in self.steps)

    def doing(self, act: Act) -> list[Step]:
        return [step for step in self.steps if step.act is act]

    @property
    def reimages(self) -> bool:
        return any(step.reimages for step in self.steps)

    def knows_pods(self, evidence: Evidence) -> bool:
        """Files that show no pod on the nodes which go are taken to have left those out."""
        return evidence.objects.is_whole or bool(self.pods)

    def block(self, code: str, reason: str, fix: str) -> None:
        self.blockers.append(Blocker(code, reason, fix))
