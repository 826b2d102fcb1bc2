"""The routes. One table serves both the dispatch and the OpenAPI description."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nodesmith.api.http import reading, views
from nodesmith.api.http.access import OPERATOR, READER, Caller
from nodesmith.api.http.messages import Call, Problem, Reply
from nodesmith.api.http.reading import clusters_asked_for, named_cluster
from nodesmith.control.agenda import load_agenda
from nodesmith.control.books.scaling import latest_not_scaling
from nodesmith.control.migrating.orders import Orders
from nodesmith.control.migrating.record import (
    Migration,
    id_prefix,
    read_migrations,
    stored_migration,
)
from nodesmith.control.ports import Ports
from nodesmith.control.registry import Registry
from nodesmith.control.settings import Settings
from nodesmith.model.policy import ClusterId

_MOST_LISTED = 100
_RETRY_SECONDS = "10"
KEY_PATTERN = r"[!-~]{1,200}"


@dataclass(frozen=True)
class Exchange:
    ports: Ports
    settings: Settings
    call: Call
    caller: Caller

    def report(self, _: None) -> Reply:
        return reading.page(self.ports, self.settings, self.call)

    def metrics(self, _: None) -> Reply:
        return reading.metrics(self.ports, self.call)

    def start(self, body: views.Start) -> Reply:
        if not body.dry_run:
            self.caller.require(OPERATOR)
        orders = self._orders(named_cluster(self.ports, body.cluster))
        if body.dry_run:
            return Reply(200, views.plan_view(orders.check(body.request)))
        if not re.fullmatch(KEY_PATTERN, key := self.call.headers.get("idempotency-key", "")):
            needed = "an Idempotency-Key header of up to 200 visible ASCII characters"
            raise Problem("bad-request", f"Starting a migration takes {needed}.")
        if held := load_agenda(self.ports.store, orders.cluster).tenure:
            # If that cannot be read, the blob is the cause to give: no order would end the hold.
            stored_migration(self.ports.store, orders.cluster, held.migration).load()
        return self._accepted(orders.start(body.request, key, body.plan))

    def listing(self, _: None) -> Reply:
        clusters = clusters_asked_for(self.ports, self.call)
        read = [read_migrations(self.ports.store, cluster) for cluster in clusters]
        found = [migration for own, _ in read for migration in own]
        found.sort(key=lambda each: (not each.state.has_ended, each.started_at), reverse=True)
        faults = [fault for _, own in read for fault in own]
        return Reply(200, views.Listing(list(map(views.summary, found[:_MOST_LISTED])), faults))

    def status(self, _: None) -> Reply:
        migration = self._migration()
        again = {"Retry-After": _RETRY_SECONDS} if migration.state.is_at_work else {}
        return Reply(200, self._status(migration), again)

    def journal(self, _: None) -> Reply:
        if not re.fullmatch("[0-9]{1,9}", after := self.call.query.get("after", "0")):
            raise Problem("bad-request", "`after` must be an entry's number.")
        lines = self._migration().journal
        return Reply(200, views.Journal([line for line in lines if line.number > int(after)]))

    def approve(self, body: views.Approval) -> Reply:
        return self._order(lambda orders, name: orders.approve(name, body.plan))

    def pause(self, _: views.Nothing) -> Reply:
        return self._order(Orders.pause)

    def resume(self, _: views.Nothing) -> Reply:
        return self._order(Orders.resume)

    def cancel(self, _: views.Nothing) -> Reply:
        return self._order(Orders.cancel)

    def rollback(self, body: views.Rollback) -> Reply:
        return self._order(lambda orders, name: orders.roll_back(name, body.scope == "wave"))

    def _order(self, give: Callable[[Orders, str], Migration]) -> Reply:
        migration = self._migration()
        return self._accepted(give(self._orders(ClusterId.parse(migration.cluster)), migration.id))

    def _accepted(self, migration: Migration) -> Reply:
        location = f"{self.call.base_url}/migrations/{migration.id}"
        headers = {"Location": location, "Retry-After": _RETRY_SECONDS}
        return Reply(202, self._status(migration), headers)

    def _status(self, migration: Migration) -> views.Status:
        if migration.state.is_at_work:
            return views.status(migration)
        cluster = ClusterId.parse(migration.cluster)
        return views.status(migration, latest_not_scaling(self.ports, self.settings, cluster))

    def _orders(self, cluster: ClusterId) -> Orders:
        if (policy := Registry(self.ports.store).policy(cluster)) is None:
            raise Problem("not-found", f"{cluster.name} is not registered.")
        return Orders(self.ports, cluster, policy.spec, self.caller.name)

    def _migration(self) -> Migration:
        store, name = self.ports.store, self.call.path[1]
        for cluster in Registry(store).clusters() if re.fullmatch("[0-9a-f-]{19}", name) else ():
            if name.startswith(id_prefix(cluster)) and (
                migration := stored_migration(store, cluster, name).load()
            ):
                return migration
        raise Problem("not-found", "No registered cluster has a migration with that id.")


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    summary: str
    handle: Callable[[Exchange, Any], Reply]
    # By status.
    replies: dict[int, type]
    body: type | None = None
    role: str = READER
    query: tuple[str, ...] = ()
    media: str = "application/json"

    def matches(self, path: tuple[str, ...]) -> bool:
        own = self.path.split("/")
        return len(own) == len(path) and all(
            a in (b, "{id}") for a, b in zip(own, path, strict=True)
        )


def _order(handle: Callable[[Exchange, Any], Reply], summary: str, body: type) -> Route:
    path = f"migrations/{{id}}/{handle.__name__}"
    return Route("POST", path, summary, handle, {202: views.Status}, body, OPERATOR)


ROUTES = (
    Route(
        "POST",
        "migrations",
        "Start a migration, which takes the role Operator; or with dryRun, only check it",
        Exchange.start,
        {200: views.PlanView, 202: views.Status},
        views.Start,
    ),
    Route(
        "GET",
        "migrations",
        f"List up to {_MOST_LISTED} migrations: those that have not ended, and then the latest",
        Exchange.listing,
        {200: views.Listing},
        query=("cluster",),
    ),
    Route(
        "GET",
        "migrations/{id}",
        "Status, with progress by pool",
        Exchange.status,
        {200: views.Status},
    ),
    Route(
        "GET",
        "migrations/{id}/journal",
        "What has happened, and who asked for it",
        Exchange.journal,
        {200: views.Journal},
        query=("after",),
    ),
    _order(Exchange.approve, "Approve the plan that waits", views.Approval),
    _order(Exchange.pause, "Call the wave in hand off, and start no other step", views.Nothing),
    _order(Exchange.resume, "Go on after a pause or a halt", views.Nothing),
    _order(Exchange.cancel, "End the migration, and leave what has been done", views.Nothing),
    _order(Exchange.rollback, "Roll back the last wave, or all that can be", views.Rollback),
    Route(
        "GET",
        "report",
        "The web page. A browser without a token is sent to sign in",
        Exchange.report,
        {200: str},
        query=("cluster", "days"),
        media="text/html",
    ),
    Route(
        "GET",
        "metrics",
        "Metrics, for Prometheus",
        Exchange.metrics,
        {200: str},
        query=("cluster",),
        media="text/plain",
    ),
)
