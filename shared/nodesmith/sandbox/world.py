"""What the two worlds share: a cluster in an emulated Azure, and the app that serves it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from nodesmith.api.app import App
from nodesmith.control.agenda import Agenda, load_agenda
from nodesmith.control.connecting.roles import EXTRAS
from nodesmith.control.entries import Entry
from nodesmith.control.listing import ClaimRow, list_claims
from nodesmith.control.registry import Registry
from nodesmith.control.report import Report, last_run
from nodesmith.errors import NodesmithError
from nodesmith.model.policy import Mode
from nodesmith.sandbox import fixtures, granting
from nodesmith.sandbox.arm.replies import Reply
from nodesmith.sandbox.arm.resources import Cluster
from nodesmith.sandbox.arm.routes import Routes
from nodesmith.sandbox.host import LocalHost, reply_of
from nodesmith.sandbox.kubectl import Kubectl, Object
from nodesmith.sandbox.tenant import Tenant


class World(ABC):
    def __init__(
        self,
        app: App,
        operator: App,
        arm: Routes,
        cluster: Cluster,
        kubectl: Kubectl,
        tenant: Tenant,
    ) -> None:
        """The app has only the shipped roles. The operator is an owner and an administrator."""
        self.operator, self.roles = operator, set[str]()
        self.app, self.arm, self.cluster, self.kubectl = app, arm, cluster, kubectl
        self.cloud, self.clock = arm.cloud, app.ports.clock
        self.tenant, self.host = tenant, LocalHost(app)
        self.on_report: Callable[[Report], None] = lambda report: None
        self.on_entry: Callable[[Entry], None] | None = None
        self._heard: list[Entry] = []
        self._last_report: Report | None = None
        self._timer_due = self.host.next_timer(self.clock.now())

    @abstractmethod
    def let_time_pass(self) -> None:
        """A short while, in which Kubernetes and Azure do their work."""

    @abstractmethod
    def watch(self) -> None:
        """Lets the watch on new nodes, which runs beside all else, have its turn."""

    def register(self, mode: Mode = "provision", **spec: Any) -> None:
        """As after `connect`, a cluster that goes back to observe keeps its role, to tidy up."""
        self.grant(mode, *(role for role in self.roles if role in EXTRAS or mode == "observe"))
        Registry(self.app.ports.store).apply(fixtures.policy(self.cluster.id, mode, **spec))

    def grant(self, *roles: str) -> None:
        if self.roles != {*roles}:
            self.roles = {*roles}
            granting.grant(self.arm, self.kubectl, self.cluster.id, roles)

    def step(self, with_app: bool = True) -> None:
        self.let_time_pass()
        if not with_app:
            return
        while self.arm.events:
            self.host.hub.queues["nodesmith-events"].append(json.dumps(self.arm.events.pop(0)))
            self.host.work("queued_event")
            self._announce()
        self.watch()
        self._announce()
        if self.clock.now() >= self._timer_due:
            self.tick()
            self.host.work("maintain")
            self._timer_due = self.host.next_timer(self.clock.now())
        self.host.run_orchestrations()
        if self.on_entry:
            journal = self.agenda().journal
            for entry in (entry for entry in journal if entry not in self._heard):
                self.on_entry(entry)
            self._heard = journal

    def ask(self, method: str, path: str, body: Any = None, **headers: str) -> Reply:
        """Calls the HTTP API, as an operator unless `headers` say otherwise."""
        own = {name.replace("_", "-"): value for name, value in headers.items()}
        own = {"authorization": f"Bearer {self.tenant.token()}"} | own
        data = body if isinstance(body, bytes) else json.dumps(body).encode() if body else b""
        return self.send(method, f"/api/{path}", {k: v for k, v in own.items() if v}, data)

    def send(self, method: str, path: str, headers: dict[str, str], data: bytes) -> Reply:
        return reply_of(self.host.http(method, f"http://127.0.0.1{path}", headers, data))

    def agenda(self) -> Agenda:
        return load_agenda(self.app.ports.store, self.cluster.id)

    def tick(self) -> Report | None:
        """Fires the timer trigger, and returns the cluster's latest report."""
        self.host.fire_timer()
        self.host.work("reconcile")
        return self._announce()

    def run(self, seconds: float, with_app: bool = True) -> None:
        end = self.clock.now() + timedelta(seconds=seconds)
        while self.clock.now() < end:
            self.step(with_app)

    def run_until(self, done: Callable[[], object], within: float, with_app: bool = True) -> None:
        end = self.clock.now() + timedelta(seconds=within)
        while not done():
            if self.clock.now() >= end:
                raise NodesmithError(
                    f"still waiting after {within:g} s; last run: {self._last_report}"
                )
            self.step(with_app)

    def claims(self) -> list[ClaimRow]:
        return list_claims(self.app.ports.store, self.cluster.id)

    def user_nodes(self) -> list[Object]:
        nodes = self.kubectl.all("Node")
        return [n for n in nodes if n["metadata"]["labels"].get("agentpool") != "system"]

    def user_pods(self, phase: str = "") -> list[Object]:
        fields = "metadata.namespace!=kube-system" + (f",status.phase={phase}" if phase else "")
        return self.kubectl.all("Pod", fields)

    def _announce(self) -> Report | None:
        report = last_run(self.app.ports.store, self.cluster.id).load()
        if report and report != self._last_report:
            self._last_report = report
            self.on_report(report)
        return report
