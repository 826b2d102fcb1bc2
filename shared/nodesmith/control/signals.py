"""What Azure's events leave on the agenda. They come late, twice and out of order."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from nodesmith.control.agenda import Agenda, Roll, RollState, Upkeep, VersionNews
from nodesmith.control.state import Facts, held
from nodesmith.control.waking import AzureEvent
from nodesmith.model.aks import is_older

_ROLLS: dict[str, RollState] = {
    "NodePoolRollingStarted": "started",
    "NodePoolRollingSucceeded": "succeeded",
    "NodePoolRollingFailed": "failed",
}
# ARM may not show a roll yet when its event arrives.
_ROLL_SHOWS_WITHIN = timedelta(minutes=5)
# The event does not say how long it lasts. This is AKS's shortest maintenance window.
_UPKEEP_LASTS = timedelta(hours=4)
_RESUME = "`nodesmith cluster resume` lifts that"


def take_in(agenda: Agenda, event: AzureEvent, now: datetime) -> None:
    kind, data = event.type.rpartition(".")[2], event.data
    at, vm = min(event.at or now, now), event.resource.lower()
    if kind in _ROLLS:
        _roll(agenda, data.get("nodePoolName", ""), Roll(state=_ROLLS[kind], at=at), now)
    elif kind == "ScheduledEventEmitted":
        _upkeep(agenda, data, at)
    elif data.get("annotationName") == "VirtualMachinePreempted":
        agenda.preempted[vm] = at
    elif data.get("availabilityState") == "Unavailable":
        agenda.unavailable[vm] = at
    elif data.get("availabilityState") == "Available" and agenda.unavailable.get(vm, at) <= at:
        agenda.unavailable.pop(vm, None)
    elif (news := _news(kind, data)) and agenda.news.get(_code(kind)) != news:
        agenda.news[_code(kind)] = news
        agenda.note(now, _code(kind), news.message, alert=kind == "ClusterSupportEnded")
    agenda.forget_old(now)
    agenda.next_review = None


def square_with_arm(agenda: Agenda, facts: Facts, now: datetime) -> None:
    """Ends what ARM shows to have ended, in case its event never comes."""
    for name, roll in agenda.rolls.items():
        if roll.state == "succeeded" or facts.read_at <= roll.at:
            continue
        state = facts.pool_states.get(name)
        if state not in (None, "Succeeded"):
            roll.seen = True
            if state in ("Failed", "Canceled") and roll.state == "started":
                _roll(agenda, name, Roll(state="failed", at=facts.read_at, seen=True), now)
        elif roll.seen or (
            facts.read_at >= roll.at + _ROLL_SHOWS_WITHIN and (roll.state == "started" or not state)
        ):
            _roll(agenda, name, Roll(state="succeeded", at=facts.read_at), now)
    for code, news in list(agenda.news.items()):
        if code == "new-version":
            if not is_older(facts.cluster.version, news.version):
                del agenda.news[code]
        elif is_older(".".join(news.version.split(".")[:2]), facts.cluster.version):
            del agenda.news[code]


def roll_pause(agenda: Agenda) -> str:
    for name, roll in sorted(agenda.rolls.items()):
        if roll.state == "started":
            return f"AKS is rolling agent pool {name}"
        if roll.state == "failed":
            return f"AKS failed to roll agent pool {name}; mend the pool, or {_RESUME}"
    return ""


def move_pause(agenda: Agenda) -> str:
    """Why nodesmith moves and removes nothing of its own accord."""
    if agenda.tenure:
        return f"migration {agenda.tenure.migration} has not ended"
    return roll_pause(agenda)


def standing_news(agenda: Agenda, now: datetime) -> Iterator[tuple[str, str]]:
    """Codes and messages, of what a user should know for as long as it holds."""
    yield from ((code, news.message) for code, news in sorted(agenda.news.items()))
    if pause := roll_pause(agenda):
        yield "rolling", f"Disruption is paused: {pause}"
    if agenda.tenure:
        look = f"see `nodesmith migrate status {agenda.tenure.migration}`"
        yield "migrating", f"Consolidation and renewal wait: {move_pause(agenda)}; {look}"
    for pool, halt in sorted(agenda.halts.items()):
        yield "halted", f"Drift and expiry in NodePool {pool} are halted: {halt.reason}; {_RESUME}"
    if rest := held(agenda.rest, now):
        yield "resting", f"Consolidation rests: {rest}; {_RESUME}"


def lift_halts(agenda: Agenda, now: datetime) -> None:
    agenda.halts, agenda.bars, agenda.rest, agenda.next_review = {}, {}, None, None
    agenda.held_workloads = {}
    for roll in agenda.rolls.values():
        if roll.state == "failed":
            roll.state, roll.at = "succeeded", now


def _roll(agenda: Agenda, name: str, roll: Roll, now: datetime) -> None:
    known = agenda.rolls.get(name)
    # Of two with one time, the start cannot have been the later.
    if known and (known.at, known.state != "started") > (roll.at, roll.state != "started"):
        return
    if known is None or known.state != roll.state:
        message = f"AKS's roll of agent pool {name} has {roll.state}"
        if known or roll.state != "succeeded":
            agenda.note(now, f"roll-{roll.state}", message, alert=roll.state == "failed")
    agenda.rolls[name] = roll


def _upkeep(agenda: Agenda, data: Mapping[str, str], at: datetime) -> None:
    key, status = data.get("eventId", ""), data.get("eventStatus")
    if key in agenda.upkeep and agenda.upkeep[key].told_at > at:
        return
    start = at
    with suppress(ValueError, OverflowError):
        written = datetime.fromisoformat(data.get("scheduledTime", ""))
        if status == "Scheduled" and abs(written.year - at.year) <= 1:
            start = written.replace(tzinfo=written.tzinfo or UTC).astimezone(UTC)
    lasts = _UPKEEP_LASTS * (status in ("Scheduled", "Started"))
    agenda.upkeep[key] = Upkeep(start=start, end=start + lasts, told_at=at)


def _code(kind: str) -> str:
    return {"ClusterSupportEnding": "support-ending", "ClusterSupportEnded": "support-ended"}.get(
        kind, "new-version"
    )


def _news(kind: str, data: Mapping[str, str]) -> VersionNews | None:
    if kind == "NewKubernetesVersionAvailable":
        version = data.get("latestSupportedKubernetesVersion", "")
        message = f"Kubernetes {version} is available; once the cluster is on it, nodes will drift"
        return VersionNews(version=version, message=message) if version else None
    if kind in ("ClusterSupportEnding", "ClusterSupportEnded"):
        version = data.get("kubernetesVersion", "")
        tense = "has ended" if kind.endswith("Ended") else "is ending"
        message = f"AKS's support for Kubernetes {version} {tense}; upgrade the cluster"
        return VersionNews(version=version, message=message)
    return None
