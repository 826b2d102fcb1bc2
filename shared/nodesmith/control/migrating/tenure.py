"""One migration to a cluster: its hold on the agenda, and the tickets for its orchestration."""

from datetime import timedelta

from nodesmith.control.agenda import Agenda, Tenure, amend_agenda, load_agenda
from nodesmith.control.entries import Entry
from nodesmith.control.migrating.record import Migration, read_migrations, stored_migration
from nodesmith.control.pacing import Ticket, is_silent, ticket_for
from nodesmith.control.ports import Ports
from nodesmith.control.tick import Tick
from nodesmith.model.policy import ClusterId

_HEARTBEAT = timedelta(seconds=30)
# One that has ended can still be rolled back.
_MIGRATIONS_REMEMBERED = 20
# The hold is taken before the migration is stored. After this long, that is unlikely to follow.
_RECORD_FOLLOWS_IN = timedelta(minutes=2)


def take_tenure(ports: Ports, cluster: ClusterId, name: str, by: str) -> str:
    """Returns the migration that has the cluster afterwards."""
    now = ports.clock.now()

    def take(agenda: Agenda) -> None:
        if agenda.tenure is None:
            agenda.tenure = Tenure(migration=name, since=now)
            agenda.note(now, "migration-started", f"{by} has started migration {name}")
        elif agenda.tenure.migration == name:
            agenda.tenure.since = now

    tenure = amend_agenda(ports.store, cluster, take).tenure
    return tenure.migration if tenure else ""


def restore_tenure(ports: Ports, cluster: ClusterId) -> None:
    """Give a free cluster back to a migration that has not ended, since only the holder runs.

    An order can be stored after its hold has lapsed, and the agenda can be deleted.
    """
    if load_agenda(ports.store, cluster).tenure:
        return
    unended = [m for m in read_migrations(ports.store, cluster)[0] if not m.state.has_ended]
    if not unended:
        return
    name, now = min(unended, key=lambda each: each.started_at).id, ports.clock.now()

    def restore(agenda: Agenda) -> None:
        if agenda.tenure is None:
            agenda.tenure = Tenure(migration=name, since=now)
            agenda.note(now, "migration-started", f"Migration {name} has the cluster again")

    amend_agenda(ports.store, cluster, restore)


def keep_tenure(tick: Tick, migration: Migration) -> None:
    """Or gives it up, if the migration has ended."""
    held, now = tick.agenda.tenure, tick.now

    def keep(agenda: Agenda) -> None:
        _take_lines(agenda, migration)
        if agenda.tenure is None or held is None or agenda.tenure.since != held.since:
            return
        agenda.tenure.alive_at = now if migration.state.is_at_work else None
        if migration.state.has_ended:
            agenda.tenure, agenda.next_review = None, None
            agenda.note(now, "migration-ended", f"Migration {migration.id}: {migration.state}")

    is_fresh = held and held.alive_at and now < held.alive_at + _HEARTBEAT
    has_news = tick.agenda.lines_taken.get(migration.id) != migration.journal[-1].number
    if has_news or not (is_fresh and migration.state.is_at_work):
        tick.amend_agenda(keep)


def _take_lines(agenda: Agenda, migration: Migration) -> None:
    taken = agenda.lines_taken.pop(migration.id, 0)
    agenda.file(
        Entry(
            at=line.at,
            code=line.code,
            message=line.message,
            alert=line.code == "halted",
            by=line.by,
            migration=migration.id,
        )
        for line in migration.journal
        if line.number > taken
    )
    agenda.lines_taken[migration.id] = max(taken, migration.journal[-1].number)
    agenda.lines_taken = dict(list(agenda.lines_taken.items())[-_MIGRATIONS_REMEMBERED:])


def tickets(ports: Ports, cluster: ClusterId, seen: Agenda) -> dict[str, Ticket]:
    """By instance id: the input for a migration at work with no orchestration, or a silent one."""
    now, held, result = ports.clock.now(), seen.tenure, dict[str, Ticket]()
    if held is None or not is_silent(held.starts, held.alive_at, now):
        return {}
    name = held.migration
    migration = stored_migration(ports.store, cluster, name).load()
    is_over = migration is None or migration.state.has_ended
    if (migration and not (is_over or migration.state.is_at_work)) or (
        is_over and now < held.since + _RECORD_FOLLOWS_IN
    ):
        return {}

    def issue(agenda: Agenda) -> None:
        result.clear()
        if (tenure := agenda.tenure) is None or tenure != held:
            return
        if is_over:
            agenda.tenure = None
            return
        tenure.starts, tenure.alive_at = tenure.starts + 1, now
        ticket = ticket_for(cluster, tenure.starts, migration=name)
        result[f"migrate-{name}-{int(now.timestamp())}-{tenure.starts}"] = ticket

    amend_agenda(ports.store, cluster, issue)
    return result
