"""The API's bodies. Their keys keep working in later releases; what is stored stays behind them."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from nodesmith.control.migrating.record import Line, Migration, State, Task
from nodesmith.control.migrating.scaling import NotScaling
from nodesmith.migration.preflight import Cost, Preflight
from nodesmith.migration.request import Goal, Request
from nodesmith.migration.steps import Act, Blocker, Change, Remark, Step
from nodesmith.model.maintenance import Strict

_PlanId = Annotated[str, Meta(max_length=64)]


class Start(Request, frozen=True, kw_only=True):
    cluster: Annotated[
        str, Meta(min_length=1, max_length=400, description="A registered cluster's name or id.")
    ]
    dry_run: Annotated[bool, Meta(description="Return the plan, and start nothing.")] = False
    plan: Annotated[_PlanId, Meta(description="Start only if the plan still has this id.")] = ""

    @property
    def request(self) -> Request:
        return Request(**{name: getattr(self, name) for name in Request.__struct_fields__})


class Approval(Strict, frozen=True):
    plan: Annotated[_PlanId, Meta(description="The id under `approval` in the status.")]


class Rollback(Strict, frozen=True):
    scope: Literal["all", "wave"] = "all"


class Nothing(Strict, frozen=True):
    pass


class View(Struct, frozen=True, rename="camel"):
    pass


class StepView(View, frozen=True):
    id: str
    title: str
    irreversible: bool
    needs_approval: bool
    commands: tuple[str, ...]
    changes: tuple[Change, ...]
    status: Literal["pending", "running", "done"]


class PlanView(View, frozen=True):
    id: str
    steps: list[StepView]
    blockers: tuple[Blocker, ...]
    unchecked: tuple[Remark, ...]
    warnings: tuple[str, ...]
    cost: Cost
    proposed: Annotated[
        tuple[dict[str, Any], ...], Meta(description="NodePools equivalent to the agent pools.")
    ]


class Progress(View, frozen=True):
    name: str
    nodes: int
    drained: int
    draining: list[str]
    pods_moved: int


class Pending(View, frozen=True):
    """What waits for an approval."""

    plan: str
    steps: list[str]


class Summary(View, frozen=True):
    id: str
    cluster: str
    to: Goal
    state: State
    started_by: str
    started_at: datetime
    ended_at: datetime | None
    step: Annotated[str | None, Meta(description="The id of the step in hand.")]
    waits_for: str
    failure: str


class Status(Summary, frozen=True):
    approval: Pending | None
    pools: list[Progress]
    steps: list[StepView]
    rollback: list[StepView]
    cost: Cost
    warnings: list[str]
    not_scaling: Annotated[
        str, Meta(description="Why nothing scales the cluster, if the migration has left it so.")
    ] = ""


class Listing(View, frozen=True):
    migrations: list[Summary]
    unreadable: Annotated[
        list[str], Meta(description="For each migration that is left out, its blob and its fault.")
    ]


class Journal(View, frozen=True):
    entries: list[Line]


class ProblemView(View, frozen=True, omit_defaults=True):
    """RFC 9457."""

    type: str
    title: str
    status: int
    detail: str
    code: str
    plan: PlanView | None = None


def plan_view(plan: Preflight) -> PlanView:
    steps = [_step_view(Task(step=step)) for step in plan.steps]
    return PlanView(
        plan.id, steps, plan.blockers, plan.unchecked, plan.warnings, plan.cost, plan.proposed
    )


def summary(migration: Migration) -> Summary:
    return Summary(**_outline(migration))


def status(migration: Migration, stopped: NotScaling | None = None) -> Status:
    consent, is_waiting = migration.consent, migration.state is State.AWAITING_APPROVAL
    is_its_doing = stopped and stopped.migration == migration.id and not migration.state.is_at_work
    return Status(
        **_outline(migration),
        approval=Pending(consent.plan, consent.steps) if is_waiting else None,
        pools=[
            _progress(migration, task)
            for task in (*migration.tasks, *migration.undoing)
            if task.step.act in (Act.DRAIN_POOL, Act.DRAIN_NAP)
        ],
        steps=list(map(_step_view, migration.tasks)),
        rollback=list(map(_step_view, migration.undoing)),
        cost=migration.cost,
        warnings=migration.warnings,
        not_scaling=stopped.message if is_its_doing and stopped else "",
    )


def _outline(migration: Migration) -> dict[str, Any]:
    task = None if migration.state.has_ended else migration.task
    same = (
        "id",
        "cluster",
        "state",
        "started_by",
        "started_at",
        "ended_at",
        "waits_for",
        "failure",
    )
    own = {"to": migration.request.to, "step": task.step.id if task else None}
    return {name: getattr(migration, name) for name in same} | own


def _progress(migration: Migration, task: Task) -> Progress:
    step, wave = task.step, migration.wave
    return Progress(
        name=_subject(step),
        nodes=task.removed + task.left,
        drained=task.removed,
        draining=wave.nodes if wave and task is migration.task else [],
        pods_moved=sum(task.moved.values()),
    )


def _subject(step: Step) -> str:
    return step.pool or (f"NAP ({', '.join(step.names)})" if step.names else "NAP")


def _step_view(task: Task) -> StepView:
    step = task.step
    return StepView(
        step.id,
        step.title,
        step.irreversible,
        step.needs_approval,
        step.commands,
        step.changes,
        "done" if task.done_at else "running" if task.begun_at else "pending",
    )
