"""The running app: what each trigger does. The bindings in `functions/` only call these."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from http import HTTPStatus

from nodesmith.control.loop import reconcile
from nodesmith.control.ports import Ports
from nodesmith.control.registry import Registry
from nodesmith.control.report import Report, last_run
from nodesmith.control.settings import Settings, read_settings
from nodesmith.control.waking import AzureEvent, clusters_concerned
from nodesmith.errors import InputError
from nodesmith.model.policy import ClusterId

log = logging.getLogger("nodesmith")

# A rollout forwards one event for each pod, and one run answers them all.
_WAKE_GAP = timedelta(seconds=2)


@dataclass(frozen=True)
class App:
    settings: Settings
    ports: Ports

    def on_timer(self) -> list[Report]:
        return self._reconcile(Registry(self.ports.store).clusters())

    def on_event(self, event: AzureEvent | None) -> list[Report]:
        clusters = clusters_concerned(self.ports.store, event) if event else []
        return self._reconcile(clusters, refresh=True)

    def on_wake(self, name: str) -> HTTPStatus:
        """The caller learns nothing about the cluster, and has no say in what the loop does."""
        try:
            cluster = Registry(self.ports.store).find(name)
        except InputError:
            return HTTPStatus.NOT_FOUND
        last = last_run(self.ports.store, cluster).load_if_readable()
        if last is None or self.ports.clock.now() - last.at >= _WAKE_GAP:
            self._reconcile([cluster])
        return HTTPStatus.ACCEPTED

    def _reconcile(self, clusters: Iterable[ClusterId], refresh: bool = False) -> list[Report]:
        reports, defects = [], []
        for cluster in clusters:
            try:
                reports.append(report := reconcile(self.ports, self.settings, cluster, refresh))
            except Exception as defect:  # It must not keep the other clusters from their turn.
                defects.append(defect)
                continue
            for action in report.actions:
                log.info("%s: %s", report.cluster, action.message)
            for notice in report.notices if report.outcome in ("incomplete", "failed") else ():
                log.warning("%s: %s", report.cluster, notice.message)
        if defects:
            raise defects[0] if len(defects) == 1 else ExceptionGroup("the loop failed", defects)
        return reports


_hosted: ContextVar[App | None] = ContextVar("hosted", default=None)


def current_app() -> App:
    return _hosted.get() or _app_from_environment()


def current_settings() -> Settings:
    """Raises InputError, which stops the function app from starting with faulty settings."""
    hosted = _hosted.get()
    return hosted.settings if hosted else read_settings(os.environ)


def connect(settings: Settings) -> App:
    from nodesmith.adapters.wiring import azure_ports  # Importing the SDKs takes a second or two.

    return App(settings, azure_ports(settings))


@cache
def _app_from_environment() -> App:
    return connect(current_settings())


@contextmanager
def hosting(app: App) -> Iterator[None]:
    """Lets a local host run the registered functions against ports of its choice."""
    token = _hosted.set(app)
    try:
        yield
    finally:
        _hosted.reset(token)
