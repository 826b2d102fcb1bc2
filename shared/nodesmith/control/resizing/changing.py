"""Sets the requests of Deployments that have opted in, watches them, and undoes what harms."""

from datetime import datetime, timedelta
from enum import StrEnum
from itertools import starmap

import msgspec

from nodesmith.control.agenda import load_agenda
from nodesmith.control.documents import Stored
from nodesmith.control.entries import Entry
from nodesmith.control.ports import KubernetesError, Store
from nodesmith.control.situating import standstill
from nodesmith.control.state import Record
from nodesmith.control.tick import Tick
from nodesmith.disruption.pod_budgets import PodBudgets
from nodesmith.disruption.spans import moment_text
from nodesmith.manifests.workloads import Workload
from nodesmith.model.duration import parse_duration
from nodesmith.model.policy import ClusterId
from nodesmith.model.quantity import describe, total
from nodesmith.model.snapshot import Objects
from nodesmith.rightsizing import rollouts
from nodesmith.rightsizing.advice import Advice, WorkloadAdvice
from nodesmith.rightsizing.rollouts import Written, are_alike, as_written
from nodesmith.rightsizing.subjects import Sized, lasting

_ROLLOUT_TAKES = timedelta(minutes=10)


class Stage(StrEnum):
    INTENDED = "intended"
    ROLLING = "rolling"
    WATCHED = "watched"
    UNDOING = "undoing"
    KEPT = "kept"
    UNDONE = "undone"
    OVERRIDDEN = "overridden"


_UNDER_WAY = (Stage.INTENDED, Stage.ROLLING, Stage.WATCHED, Stage.UNDOING)
_RESTS = {
    Stage.KEPT: timedelta(days=7),
    Stage.UNDONE: timedelta(days=30),
    Stage.OVERRIDDEN: timedelta(days=30),
}


class Resize(Record):
    """A workload's latest change. A stored format: add fields with defaults."""

    stage: Stage
    at: datetime
    before: Written
    after: Written
    # Of each pod: by this change, and by those that were kept before it.
    frees: dict[str, int]
    freed_before: dict[str, int] = {}
    why: str = ""


def stored_resizes(store: Store, cluster: ClusterId) -> Stored[dict[str, Resize]]:
    return Stored(store, f"clusters/{cluster.key}/resizes.json", dict[str, Resize])


def has_resizes_under_way(store: Store, cluster: ClusterId) -> bool:
    resizes = stored_resizes(store, cluster).load() or {}
    return any(each.stage in _UNDER_WAY for each in resizes.values())


class Resizer:
    def __init__(self, tick: Tick, subjects: list[Sized], objects: Objects) -> None:
        self._tick, self._objects = tick, objects
        self.subjects = {each.key: each for each in subjects}
        self._stored = stored_resizes(tick.ports.store, tick.cluster)
        self._resizes = self._stored.load() or {}

    def follow(self) -> None:
        """An undo takes our own edit back, so it waits for no window, mode or stop switch."""
        for key, resize in list(self._resizes.items()):
            if key not in self.subjects:
                del self._resizes[key]
            else:
                self._follow(self.subjects[key], resize)
        if self._resizes or self._stored.exists:
            self._save()

    def start(self, advice: Advice) -> None:
        budgets = PodBudgets(self._objects.pod_budgets, self._objects.pods)
        for each in advice.workloads:
            sized = self.subjects[each.workload]
            if each.opted_in:
                each.status = self._hindrance(sized, each, budgets) or self._start(sized, each)
            elif sized.wish:
                each.status = f"its annotation is {sized.wish[:40]!r}, and should be apply or off"

    def freed(self) -> dict[str, dict[str, int]]:
        standing = (Stage.ROLLING, Stage.WATCHED, Stage.KEPT)
        return {
            key: total([own.freed_before, own.frees if own.stage in standing else {}])
            for key, own in self._resizes.items()
        }

    def _follow(self, sized: Sized, resize: Resize) -> None:
        tick, present = self._tick, as_written(sized.spec)
        if resize.stage is Stage.UNDONE and not are_alike(present, resize.before):
            resize.freed_before = {}
        if resize.stage in (Stage.UNDONE, Stage.OVERRIDDEN):
            return
        if resize.stage is Stage.INTENDED and are_alike(present, resize.before):
            self._forget(sized, resize)
        elif resize.stage is Stage.UNDOING:
            self._undo(sized, resize)
        elif not are_alike(present, resize.after):
            resize.stage, resize.at, resize.freed_before = Stage.OVERRIDDEN, tick.now, {}
            resize.why = "somebody else has set its resources; if Git owns them, commit the patch"
            self._tell(sized, "resize-overridden", f"{sized.key}: {resize.why}")
        elif resize.stage is not Stage.KEPT:
            self._watch(sized, resize)

    def _watch(self, sized: Sized, resize: Resize) -> None:
        tick, age = self._tick, self._tick.now - resize.at
        patience = parse_duration(tick.policy.disruption.drain_deadline)
        watch = parse_duration(tick.policy.rightsizing.watch)
        new = rollouts.renewed(sized, resize.after)
        is_through = all(pod.key in new and pod.ready for pod in sized.alive)
        harms = rollouts.harms(sized, resize.before, resize.after, age, patience, tick.now)
        resize.why = next(harms, "")
        if resize.stage is not Stage.WATCHED and not is_through and age >= max(watch, patience):
            resize.why = resize.why or "its rollout has not ended"
        if resize.why:
            resize.stage = Stage.UNDOING
            self._save()
            self._undo(sized, resize)
        elif is_through and age >= watch:
            resize.stage = Stage.KEPT
            self._tell(sized, "resize-kept", f"{sized.key} has done well with its new requests")
        elif resize.stage is not Stage.WATCHED:
            resize.stage = Stage.WATCHED if is_through else Stage.ROLLING

    def _undo(self, sized: Sized, resize: Resize) -> None:
        if self._write(sized, resize.after, resize.before) is not None:
            resize.stage, resize.at = Stage.UNDONE, self._tick.now
            message = f"The requests of {sized.key} are put back, because {resize.why}"
            self._tell(sized, "resize-undone", message, restarts=True, alert=True)

    def _hindrance(self, sized: Sized, advice: WorkloadAdvice, budgets: PodBudgets) -> str:
        tick, last = self._tick, self._resizes.get(sized.key)
        if last and last.stage in _UNDER_WAY:
            return f"changed at {moment_text(last.at)}; {last.stage}"
        if last and tick.now < (until := last.at + _RESTS[last.stage]):
            why = f", because {last.why}" if last.why else ""
            return f"{last.stage}{why}; left alone until {moment_text(until)}"
        if not advice.changes:
            return "nothing to change"
        why = next(rollouts.hindrances(sized, budgets, tick.now), "") or self._cluster_hindrance()
        return why and f"waits: {why}"

    def _cluster_hindrance(self) -> str:
        tick = self._tick
        if any(own.stage in (Stage.INTENDED, Stage.ROLLING) for own in self._resizes.values()):
            return "one workload is rolled out at a time"
        if not tick.reread_policy():
            return "the cluster has no ClusterPolicy"
        tick.agenda = load_agenda(tick.ports.store, tick.cluster)
        draining = "nodes are being drained" if tick.agenda.drains else ""
        return (
            standstill(tick)
            or tick.out_of_hours()
            or tick.calendar.closed(tick.now, _ROLLOUT_TAKES)
            or draining
        )

    def _start(self, sized: Sized, advice: WorkloadAdvice) -> str:
        self._resizes[sized.key] = resize = Resize(
            stage=Stage.INTENDED,
            at=self._tick.now,
            before=as_written(sized.spec),
            after=rollouts.with_advice(sized, advice),
            frees=advice.frees,
            freed_before=self.freed().get(sized.key, {}),
        )
        self._save()
        try:
            is_written = self._write(sized, resize.before, resize.after)
        except KubernetesError as error:  # The next sample sees whether it has arrived.
            return f"waits: {error}"
        if is_written:
            resize.stage = Stage.ROLLING
            changes = (
                f"{each.container} to {' and '.join(starmap(describe, each.new_requests.items()))}"
                for each in advice.changes
            )
            message = f"Rolling out {sized.key} with new requests: {'; '.join(changes)}"
            self._tell(sized, "resized", message, restarts=True)
        else:
            self._forget(sized, resize)
        self._save()
        return (
            "its new requests are being rolled out" if is_written else "waits: it has just changed"
        )

    def _forget(self, sized: Sized, resize: Resize) -> None:
        """It never took effect. What earlier changes have freed still stands."""
        resize.stage, resize.after, resize.frees = Stage.KEPT, resize.before, {}
        resize.at -= _RESTS[Stage.KEPT]
        if not resize.freed_before:
            del self._resizes[sized.key]

    def _write(self, sized: Sized, old: Written, new: Written) -> bool | None:
        """False if it does not have the old resources. None if it has changed under the write."""
        kubernetes, (_, name, namespace) = self._tick.kubernetes, sized.workload.identity
        body = kubernetes.read("Deployment", name, namespace)
        fresh = msgspec.convert(body, Workload) if body else None
        if fresh is None or not are_alike(as_written(spec := fresh.spec.template.spec), old):
            return False
        fields = {
            f"/spec/template/spec/{place}/resources/{kind}": amounts
            for place, container in lasting(spec).items()
            for kind, amounts in new[container.name].items()
            if amounts != old[container.name][kind]
        }
        return (
            kubernetes.set_fields(namespace, name, fresh.metadata.resource_version, fields) or None
        )

    def _save(self) -> None:
        self._tick.keep_lease()
        self._stored.save(self._resizes)

    def _tell(
        self, sized: Sized, code: str, message: str, restarts: bool = False, alert: bool = False
    ) -> None:
        pods = {pod.key: sized.key for pod in sized.alive if restarts}
        allowed_by = ["its annotation nodesmith.io/rightsize: apply"] * (code == "resized")
        entry = Entry(
            at=self._tick.now,
            code=code,
            message=message,
            alert=alert,
            pods=pods,
            allowed_by=allowed_by,
        )
        self._tick.amend_agenda(lambda agenda: agenda.tell(entry))
