"""Keeps a cluster's books. It has a lease of its own, and holds up no launch and no move."""

import logging
from datetime import datetime, timedelta

from nodesmith.control.agenda import load_agenda
from nodesmith.control.books.filing import Books, file_entries, is_time_to_send, send, stored_books
from nodesmith.control.books.health import Signal, announce, loop_trouble
from nodesmith.control.books.history import forget_old
from nodesmith.control.books.stocktaking import take_stock
from nodesmith.control.documents import UnreadableError
from nodesmith.control.entries import Entry
from nodesmith.control.migrating.tenure import restore_tenure
from nodesmith.control.ports import Ports
from nodesmith.control.report import last_run
from nodesmith.control.settings import Settings
from nodesmith.control.tick import BOOKS_LEASE, leased, visit
from nodesmith.model.digest import digest
from nodesmith.model.policy import ClusterId

log = logging.getLogger("nodesmith")

_TIDY_EVERY = timedelta(days=1)


def keep_books(ports: Ports, settings: Settings, cluster: ClusterId) -> bool:
    """True if it has taken a sample."""
    now, stored = ports.clock.now(), stored_books(ports.store, cluster)
    books = stored.load_if_readable() or Books()
    last = books.sampled_at and _slot(books.sampled_at, cluster, settings)
    is_due = last != _slot(now, cluster, settings)
    if is_due:
        books.sampled_at = now
        _check_loop(ports, settings, cluster, books)
        stored.save(books)  # Of two runs, only one gets past this.
    entries = _unfiled(ports, cluster)
    if entries or is_time_to_send(books, settings, now):
        with leased(ports, settings, cluster, "filing-lease"):
            books = stored.load_if_readable() or books
            try:
                if entries := _unfiled(ports, cluster):
                    file_entries(ports, settings, cluster, entries, stored, books)
            except UnreadableError as error:
                log.warning("%s: entries wait to be filed. %s", cluster.name, error)
            if is_time_to_send(books, settings, now):
                send(ports, cluster, books)
                stored.save(books)
    if not is_due:
        return False
    if now >= (books.tidied_at or now - _TIDY_EVERY) + _TIDY_EVERY:
        forget_old(ports.store, cluster, now, settings.history_days)
        books.tidied_at = now
        stored.save(books)
    restore_tenure(ports, cluster)
    with visit(ports, settings, cluster, BOOKS_LEASE) as tick:
        take_stock(tick)
    return True


def _slot(at: datetime, cluster: ClusterId, settings: Settings) -> int:
    """Each cluster's begin at a time of its own, which spreads a fleet's samples out."""
    return (int(at.timestamp()) + int(digest(cluster.key, 6), 16)) // settings.sample_seconds


def _unfiled(ports: Ports, cluster: ClusterId) -> list[Entry]:
    try:
        return load_agenda(ports.store, cluster).unfiled
    except UnreadableError:  # The loop reports it.
        return []


def _check_loop(ports: Ports, settings: Settings, cluster: ClusterId, books: Books) -> None:
    """One failed run is no reason to wake anybody."""
    run = last_run(ports.store, cluster).load_if_readable()
    trouble = loop_trouble(run, ports.clock.now(), settings)
    if trouble and books.troubled:
        announce(Signal.STOPPED, cluster.name, trouble)
    else:
        announce(Signal.ALIVE, cluster.name, trouble or "the loop is running")
    books.troubled = bool(trouble)
