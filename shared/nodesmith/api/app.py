"""The running app: what each trigger does. The bindings in `functions/` only call these."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, cached_property
from http import HTTPStatus
from typing import Any

from nodesmith.api.http.access import Gate
from nodesmith.api.http.messages import Call, Reply
from nodesmith.api.http.serving import serve
from nodesmith.api.http.views import Status
from nodesmith.control.agenda import amend_agenda, load_agenda
from nodesmith.control.books.health import Signal, announce
from nodesmith.control.books.keeping import keep_books
from nodesmith.control.books.metrics import metrics_of
from nodesmith.control.documents import UnreadableError
from nodesmith.control.draining.orchestration import step, tickets
from nodesmith.control.entries import Entry
from nodesmith.control.errands import cluster_of, errand, round_of_errands
from nodesmith.control.loop import reconcile
from nodesmith.control.migrating import tenure
from nodesmith.control.migrating.runner import advance
from nodesmith.control.pacing import Ticket
from nodesmith.control.ports import Ports
from nodesmith.control.registry import Registry
from nodesmith.control.report import Report, last_run
from nodesmith.control.reviewing import review_if_due
from nodesmith.control.settings import Settings, read_settings
from nodesmith.control.signals import take_in
from nodesmith.control.tick import leased
from nodesmith.control.wake_ups import leave_wake_up, take_wake_up
from nodesmith.control.waking import AzureEvent, clusters_concerned
from nodesmith.control.watching import look, state_to_watch
from nodesmith.errors import InputError, NodesmithError
from nodesmith.model.policy import ClusterId

log = logging.getLogger("nodesmith")

# A rollout forwards one event for each pod, and one run answers them all.
_WAKE_GAP = timedelta(seconds=2)

# So that steady wake-ups do not keep one function going. The next tick answers the rest.
_MOST_RUNS = 4

_LOOK_SECONDS = 1
# Within the function's time-out. The next tick takes the watch up again.
_LONGEST_WATCH = timedelta(minutes=7)


@dataclass(frozen=True)
class App:
    settings: Settings
    ports: Ports

    def on_timer(self) -> list[str]:
        """One queue message for each cluster."""
        if not (errands := round_of_errands(self.ports, self.settings)):
            announce(Signal.ALIVE, "", "No cluster is registered.")
        return errands

    def on_reconcile(self, message: bytes | str) -> str | None:
        """Returns a message for the watch, if a launch needs watching."""
        if cluster := self._cluster_of(message):
            with _contained(cluster):
                self._reconcile([cluster], woken=False)
                if state_to_watch(self.ports, cluster):
                    return errand(cluster, self.ports.clock.now())
        return None

    def _cluster_of(self, message: bytes | str) -> ClusterId | None:
        return cluster_of(message, self.ports.clock.now(), self.settings)

    def on_event(self, event: AzureEvent | None) -> list[Report]:
        clusters = clusters_concerned(self.ports.store, event) if event else []
        for cluster in clusters:
            assert event
            # The loop reports it. Other failures have Event Grid try again.
            with suppress(UnreadableError):
                self._take_in(cluster, event)
        return self._reconcile(clusters, refresh=True)

    def _take_in(self, cluster: ClusterId, event: AzureEvent) -> None:
        now = self.ports.clock.now()
        amend_agenda(self.ports.store, cluster, lambda agenda: take_in(agenda, event, now))

    def on_maintenance(self, message: bytes | str) -> dict[str, Ticket]:
        """Reviews the cluster, if that is due. Returns the orchestrations to start, by id."""
        starting: dict[str, Ticket] = {}
        if cluster := self._cluster_of(message):
            with _contained(cluster):
                review_if_due(self.ports, self.settings, cluster)
            with _contained(cluster):
                agenda = load_agenda(self.ports.store, cluster)
                starting |= tickets(self.ports, cluster, agenda)
                starting |= tenure.tickets(self.ports, cluster, agenda)
        return starting

    def on_bookkeeping(self, message: bytes | str) -> None:
        if cluster := self._cluster_of(message):
            self._keep_books(cluster)

    def _keep_books(self, cluster: ClusterId) -> None:
        with _contained(cluster):
            if keep_books(self.ports, self.settings, cluster) and self.settings.otlp_url:
                self.ports.export(metrics_of(self.ports, [cluster]))

    def tend(self, cluster: ClusterId) -> list[Entry]:
        """The review, and a step of all that is under way, with no Durable host. Returns news."""
        start, news = self.ports.clock.now(), []
        with _contained(cluster):
            review_if_due(self.ports, self.settings, cluster)
            if held := load_agenda(self.ports.store, cluster).tenure:
                advance(self.ports, self.settings, cluster, held.migration)
            for drain in load_agenda(self.ports.store, cluster).drains:
                step(self.ports, self.settings, cluster, drain)
            news = load_agenda(self.ports.store, cluster).journal
        self._keep_books(cluster)
        return [entry for entry in news if entry.at >= start]

    def on_drain_step(self, ticket: Ticket) -> dict[str, Any]:
        cluster = ClusterId.parse(ticket["cluster"])
        return step(self.ports, self.settings, cluster, ticket["drain"], ticket["start"])

    def on_migration_step(self, ticket: Ticket) -> dict[str, Any]:
        cluster = ClusterId.parse(ticket["cluster"])
        return advance(self.ports, self.settings, cluster, ticket["migration"], ticket["start"])

    def on_call(self, call: Call) -> tuple[Reply, dict[str, Ticket]]:
        """Also the orchestration to start. If that fails, the timer starts one."""
        reply, starting = serve(self._gate, self.ports, self.settings, call), {}
        if reply.status == HTTPStatus.ACCEPTED and isinstance(reply.content, Status):
            with suppress(NodesmithError):
                cluster = ClusterId.parse(reply.content.cluster)
                starting = tenure.tickets(
                    self.ports, cluster, load_agenda(self.ports.store, cluster)
                )
        return reply, starting

    @cached_property
    def _gate(self) -> Gate:
        return Gate(self.settings, self.ports)

    def on_watch(self, message: bytes | str) -> None:
        if cluster := self._cluster_of(message):
            self.watch(cluster)

    def watch(
        self, cluster: ClusterId, heard: Callable[[list[Report]], object] = lambda reports: None
    ) -> None:
        """Returns once no launch needs watching. The loop runs aside, so that no look is missed."""
        clock, runs = self.ports.clock, list[Future[object]]()
        end = clock.now() + _LONGEST_WATCH
        with (
            _contained(cluster),
            leased(self.ports, self.settings, cluster, "watch-lease") as lease,
            ThreadPoolExecutor(1) as pool,
        ):

            def start(cluster: ClusterId) -> None:
                if not runs or runs[0].done():
                    runs[:] = [pool.submit(lambda: heard(self._wake(cluster)))]
                    runs[0].add_done_callback(_log_defect)

            while clock.now() < end and self.look_at(cluster, start):
                clock.sleep(_LOOK_SECONDS)
                lease.renew()

    def look_at(
        self, cluster: ClusterId, wake: Callable[[ClusterId], object] | None = None
    ) -> bool:
        """False if there is nothing to watch for."""
        state = None
        try:
            if (state := state_to_watch(self.ports, cluster)) and look(self.ports, cluster, state):
                (wake or self._wake)(cluster)
        except NodesmithError as error:  # The loop will meet the same trouble, and report it.
            log.debug("%s: %s", cluster.name, error)
        return state is not None

    def on_wake(self, name: str) -> HTTPStatus:
        """The caller learns nothing about the cluster, and has no say in what the loop does."""
        try:
            cluster = Registry(self.ports.store).find(name)
        except InputError:
            return HTTPStatus.NOT_FOUND
        self._wake(cluster)
        return HTTPStatus.ACCEPTED

    def _wake(self, cluster: ClusterId) -> list[Report]:
        last = last_run(self.ports.store, cluster).load_if_readable()
        due = last is None or self.ports.clock.now() - last.at >= _WAKE_GAP
        return self._reconcile([cluster] if due else [])

    def _runs(self, cluster: ClusterId, refresh: bool, woken: bool) -> Iterator[Report]:
        """Runs the loop, and again for each wake-up that has met it running."""
        for left in reversed(range(_MOST_RUNS)):
            report = reconcile(self.ports, self.settings, cluster, refresh)
            if woken and report.outcome == "skipped":
                leave_wake_up(self.ports, cluster, refresh)
                # The other run may have ended too early to see it.
                report = reconcile(self.ports, self.settings, cluster, refresh)
            yield report
            if not (left and report.wake_up):
                return
            if (wake_up := take_wake_up(self.ports, cluster, report)) is None:
                return
            refresh, woken = wake_up.refresh, True

    def _reconcile(
        self, clusters: Iterable[ClusterId], refresh: bool = False, woken: bool = True
    ) -> list[Report]:
        reports, defects = [], []
        for cluster in clusters:
            try:
                for report in self._runs(cluster, refresh, woken):
                    reports.append(report)
                    _log_run(report)
                    # A spot notice is shorter than the wait for an orchestration to start.
                    for drain in report.urgent:
                        step(self.ports, self.settings, cluster, drain)
            except Exception as defect:  # It must not keep the other clusters from their turn.
                defects.append(defect)
        if defects:
            raise defects[0] if len(defects) == 1 else ExceptionGroup("the loop failed", defects)
        return reports


@contextmanager
def _contained(cluster: ClusterId) -> Iterator[None]:
    """The next tick tries again, so the platform is to retry nothing."""
    try:
        yield
    except UnreadableError as error:
        log.warning("%s: %s", cluster.name, error)
    except NodesmithError as error:  # The loop meets the same, and reports it.
        log.debug("%s: %s", cluster.name, error)
    except Exception:
        log.exception("%s: a run failed", cluster.name)


def _log_run(report: Report) -> None:
    for action in report.actions:
        log.info("%s: %s", report.cluster, action.message)
    for notice in report.notices if report.outcome in ("incomplete", "failed") else ():
        log.warning("%s: %s", report.cluster, notice.message)


def _log_defect(run: "Future[object]") -> None:
    if defect := run.exception():
        log.error("the loop failed", exc_info=defect)


_hosted: ContextVar[App | None] = ContextVar("hosted", default=None)


def current_app(as_operator: bool = False) -> App:
    return _hosted.get() or _app_from_environment(as_operator)


def current_settings() -> Settings:
    """Raises InputError, which stops the function app from starting with faulty settings."""
    hosted = _hosted.get()
    return hosted.settings if hosted else read_settings(os.environ)


def connect(settings: Settings, as_operator: bool = False) -> App:
    from nodesmith.adapters.wiring import azure_ports  # Importing the SDKs takes a second or two.

    return App(settings, azure_ports(settings, as_operator))


@cache
def _app_from_environment(as_operator: bool) -> App:
    return connect(current_settings(), as_operator)


@contextmanager
def hosting(app: App) -> Iterator[None]:
    """Lets a local host run the registered functions against ports of its choice."""
    token = _hosted.set(app)
    try:
        yield
    finally:
        _hosted.reset(token)
