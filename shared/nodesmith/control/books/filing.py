"""Takes new entries off the agenda: into the history and the counters, and out as CloudEvents."""

import logging
from datetime import datetime, timedelta
from typing import Any

import msgspec

from nodesmith.control.agenda import Agenda, amend_agenda
from nodesmith.control.books.history import add_to_history
from nodesmith.control.documents import Stored
from nodesmith.control.entries import Entry
from nodesmith.control.ports import Ports, Store
from nodesmith.control.settings import Settings
from nodesmith.control.state import Record
from nodesmith.errors import NodesmithError
from nodesmith.model.policy import ClusterId

log = logging.getLogger("nodesmith")

_MOST_UNSENT = 1000
_RESEND_AFTER = timedelta(minutes=1)


class Count(Record):
    code: str
    node_pool: str
    reason: str
    replaces: bool
    entries: int = 0
    nodes: int = 0
    launches: int = 0
    pods: int = 0


class Books(Record):
    counts: list[Count] = []
    # The ids of the last entries counted, which a crash may have left on the agenda.
    counted: list[str] = []
    unsent: list[Entry] = []
    send_at: datetime | None = None
    sampled_at: datetime | None = None
    # The loop was in trouble at that sample, too.
    troubled: bool = False
    tidied_at: datetime | None = None


def stored_books(store: Store, cluster: ClusterId) -> Stored[Books]:
    return Stored(store, f"clusters/{cluster.key}/books.json", Books)


def file_entries(
    ports: Ports,
    settings: Settings,
    cluster: ClusterId,
    entries: list[Entry],
    stored: Stored[Books],
    books: Books,
) -> None:
    add_to_history(ports.store, cluster, entries)
    counted = set(books.counted)
    for entry in (entry for entry in entries if entry.id not in counted):
        _count(books, entry)
        books.unsent += [entry] * bool(settings.events_url)
    books.counted, books.unsent = [entry.id for entry in entries], books.unsent[-_MOST_UNSENT:]
    stored.save(books)
    filed = set(books.counted)

    def take_off(agenda: Agenda) -> None:
        agenda.unfiled = [entry for entry in agenda.unfiled if entry.id not in filed]

    amend_agenda(ports.store, cluster, take_off)


def is_time_to_send(books: Books, settings: Settings, now: datetime) -> bool:
    return bool(books.unsent and settings.events_url) and now >= (books.send_at or now)


def send(ports: Ports, cluster: ClusterId, books: Books) -> None:
    """At least once: the ids stay the same."""
    try:
        ports.publish([cloud_event(cluster, entry) for entry in books.unsent])
        books.unsent, books.send_at = [], None
    except NodesmithError as error:
        books.send_at = ports.clock.now() + _RESEND_AFTER
        log.warning("%s: %d event(s) wait to be sent. %s", cluster.name, len(books.unsent), error)


def cloud_event(cluster: ClusterId, entry: Entry) -> dict[str, Any]:
    data = msgspec.to_builtins(entry)
    is_migrations = bool(entry.migration) and not entry.drain
    subject = f"drains/{entry.drain}" if entry.drain else "cluster"
    return {
        "id": entry.id,
        "source": str(cluster),
        "type": f"io.nodesmith.{'migration' if is_migrations else 'decision'}.{entry.code}",
        "subject": f"migrations/{entry.migration}" if entry.migration else subject,
        "time": data["at"],
        "datacontenttype": "application/json",
        "data": data,
    }


def _count(books: Books, entry: Entry) -> None:
    kind = (entry.code, entry.node_pool, entry.reason, bool(entry.launches))
    found = (c for c in books.counts if (c.code, c.node_pool, c.reason, c.replaces) == kind)
    if (count := next(found, None)) is None:
        count = Count(code=kind[0], node_pool=kind[1], reason=kind[2], replaces=kind[3])
        books.counts.append(count)
    count.entries += 1
    count.nodes += len(entry.nodes)
    count.launches += entry.launches
    count.pods += len(entry.pods)
