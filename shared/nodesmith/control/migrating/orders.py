"""What people ask of migrations. An order only changes the record; the runner carries it out."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from msgspec import structs

from nodesmith.control.agenda import load_agenda
from nodesmith.control.migrating.admission import differences
from nodesmith.control.migrating.inspecting import live_aspects, live_evidence
from nodesmith.control.migrating.record import (
    Consent,
    Migration,
    State,
    migration_id,
    stored_migration,
    tasks_for,
)
from nodesmith.control.migrating.tenure import take_tenure
from nodesmith.control.ports import Ports, Superseded
from nodesmith.errors import NodesmithError
from nodesmith.migration.preflight import Preflight, preflight
from nodesmith.migration.request import Goal, Request
from nodesmith.migration.rollback import way_back
from nodesmith.migration.steps import Act
from nodesmith.model.digest import digest
from nodesmith.model.policy import ClusterId, PolicySpec


class Refusal(NodesmithError):
    def __init__(self, code: str, message: str, plan: Preflight | None = None) -> None:
        super().__init__(message)
        self.code, self.plan = code, plan


@dataclass(frozen=True)
class Orders:
    """One person's, for one registered cluster."""

    ports: Ports
    cluster: ClusterId
    policy: PolicySpec
    by: str

    def check(self, request: Request) -> Preflight:
        return preflight(live_evidence(self.ports, self.cluster, self.policy, request), request)

    def start(self, request: Request, key: str, expected_plan: str = "") -> Migration:
        name = migration_id(self.cluster, key)
        stored = stored_migration(self.ports.store, self.cluster, name)
        if stored.load() is None:
            self._check_free(name)
            migration = self._planned(name, request, expected_plan)
            self._take(name)
            with suppress(Superseded):  # The same request has come twice at once.
                stored.save(migration)
        found = stored.load()
        assert found
        if found.request_digest != digest(request):
            raise Refusal("key-reused", f"That key has started {name}, with another request.")
        return found

    def approve(self, name: str, plan: str) -> Migration:
        now = live_aspects(self.ports, self.cluster, self.policy)
        refusal = ""

        def approve(migration: Migration) -> str:
            nonlocal refusal
            consent, refusal = migration.consent, ""
            if consent.plan == plan and consent.given_by and consent.steps:
                return ""
            _expect(migration, "approved", State.AWAITING_APPROVAL)
            if consent.plan != plan:
                raise Refusal("plan-changed", f"The plan that waits is {consent.plan}, not {plan}.")
            if changed := differences(consent.aspects, now):
                refusal = f"Plan {plan} is void: {changed} changed since. Another will be shown."
            else:
                consent.given_by = self.by
            migration.state = State.RUNNING
            return refusal or f"Approved plan {plan}"

        migration = self._order(name, "approve", approve)
        if refusal:
            raise Refusal("plan-changed", refusal)
        return migration

    def pause(self, name: str) -> Migration:
        def pause(migration: Migration) -> str:
            if migration.state is State.PAUSED or _is_heading_for(migration, State.PAUSED):
                return ""
            _expect(migration, "paused", State.RUNNING, State.ROLLING_BACK)
            migration.state, migration.then = State.STOPPING, State.PAUSED
            return "Asked for a pause"

        return self._order(name, "pause", pause)

    def resume(self, name: str) -> Migration:
        def resume(migration: Migration) -> str:
            if migration.state in (State.RUNNING, State.ROLLING_BACK):
                return ""
            if not _is_heading_for(migration, State.PAUSED):
                _expect(migration, "resumed", State.PAUSED, State.HALTED)
            if (task := migration.task) and migration.state is State.HALTED:
                task.tries, task.operation = 0, ""
            for task in migration.queue:
                task.waiting_since = None
            if migration.then is State.ROLLING_BACK:  # It halted before it had turned back.
                migration.state = State.STOPPING
            else:
                migration.state = State.ROLLING_BACK if migration.undoing else State.RUNNING
            migration.failure, migration.failing_since = "", None
            return "Resumed"

        return self._order(name, "resume", resume)

    def cancel(self, name: str) -> Migration:
        def cancel(migration: Migration) -> str:
            if migration.state is State.CANCELLED or _is_heading_for(migration, State.CANCELLED):
                return ""
            _expect(migration, "cancelled", *(state for state in State if not state.has_ended))
            migration.state, migration.then = State.STOPPING, State.CANCELLED
            return "Asked to cancel; what has been done stays"

        return self._order(name, "cancel", cancel)

    def roll_back(self, name: str, one_wave: bool) -> Migration:
        def roll_back(migration: Migration) -> str:
            is_going_back = migration.undoing or _is_heading_for(migration, State.ROLLING_BACK)
            is_at_it = migration.state.is_at_work or migration.state is State.ROLLED_BACK
            if is_going_back and is_at_it and migration.one_wave == one_wave:
                return ""
            if migration.undoing and (is_at_it or one_wave):
                raise Refusal("wrong-state", "Another rollback has begun.")
            _check_reversible(migration, one_wave)
            if migration.state.has_ended:
                self._take_again(migration)
            migration.state, migration.then = State.STOPPING, State.ROLLING_BACK
            migration.one_wave, migration.failure, migration.ended_at = one_wave, "", None
            migration.undoing = []
            return f"Asked to roll back {'the last wave' if one_wave else 'all that can be'}"

        return self._order(name, "rollback", roll_back)

    def _planned(self, name: str, request: Request, expected_plan: str) -> Migration:
        evidence = live_evidence(self.ports, self.cluster, self.policy, request)
        plan, now = preflight(evidence, request), self.ports.clock.now()
        if plan.blockers:
            raise Refusal("blocked", " ".join(each.reason for each in plan.blockers[:3]), plan)
        if expected_plan not in ("", plan.id):
            raise Refusal("plan-changed", f"The plan is now {plan.id}, not {expected_plan}.", plan)
        names_pools = request.to in (Goal.NAP, Goal.PROVISION)
        migration = Migration(
            id=name,
            cluster=str(self.cluster),
            request_digest=digest(request),
            # A pool that is added later is no part of it.
            request=structs.replace(request, pools=plan.pools) if names_pools else request,
            started_by=self.by,
            started_at=now,
            consent=Consent(plan=plan.id, aspects=plan.aspects, given_by=self.by),
            cost=plan.cost,
            warnings=list(plan.warnings),
            tasks=tasks_for(plan.steps, evidence.objects.nodes),
            crd_uids={n: crd["metadata"]["uid"] for n, crd in (evidence.crds or {}).items()},
        )
        message = f"Started plan {plan.id}, to {request.to}, with {len(plan.steps)} step(s)"
        migration.note(now, "start", message, self.by)
        return migration

    def _order(self, name: str, code: str, change: Callable[[Migration], str]) -> Migration:
        """`change` says what it has done, or nothing if the order has been given before."""

        def changed(migration: Migration | None) -> Migration:
            assert migration
            if message := change(migration):
                migration.waits_for = ""
                migration.note(self.ports.clock.now(), code, message, self.by)
            return migration

        return stored_migration(self.ports.store, self.cluster, name).update(changed, strict=True)

    def _check_free(self, but_for: str) -> None:
        tenure = load_agenda(self.ports.store, self.cluster).tenure
        if tenure and tenure.migration != but_for:
            raise _busy(tenure.migration)

    def _take(self, name: str) -> None:
        if (holder := take_tenure(self.ports, self.cluster, name, self.by)) != name:
            raise _busy(holder)

    def _take_again(self, migration: Migration) -> None:
        now = live_aspects(self.ports, self.cluster, self.policy)
        if changed := differences(migration.final_aspects, now):
            why = f"Since the migration ended, {changed} changed. Start another migration instead."
            raise Refusal("plan-changed", why)
        self._take(migration.id)


def _busy(holder: str) -> Refusal:
    return Refusal("cluster-busy", f"Migration {holder} of this cluster has not ended.")


def _is_heading_for(migration: Migration, state: State) -> bool:
    return migration.state is State.STOPPING and migration.then is state


def _expect(migration: Migration, verb: str, *states: State) -> None:
    if migration.state not in states:
        raise Refusal("wrong-state", f"The migration is {migration.state}, and cannot be {verb}.")


def _check_reversible(migration: Migration, one_wave: bool) -> None:
    last = migration.begun[-1] if migration.begun else None
    if one_wave:
        if not (last and last.step.act is Act.DRAIN_POOL and (last.last_wave or migration.wave)):
            raise Refusal("irreversible", "The last thing done is not a wave of an agent pool.")
    elif not way_back([task.trace for task in migration.begun]):
        since = f" since {last.step.id}, which is irreversible" if last else ""
        raise Refusal("irreversible", f"Nothing that can be rolled back has been done{since}.")
