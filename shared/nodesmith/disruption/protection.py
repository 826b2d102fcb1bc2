"""What a node and its pods themselves say against its removal: annotations, work and data."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct, structs

from nodesmith.model import labels
from nodesmith.model.duration import parse_duration
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod

RUNNING_JOB = "running-job"
LOCAL_DATA = ("local-volume", "host-path", "empty-dir")
_SAFE = f'{labels.SAFE_TO_EVICT}: "true"'


class Kept(Struct, frozen=True):
    node: str
    code: str
    reason: str


def occupant(pods: Iterable[Pod]) -> Pod | None:
    """A pod counts from the moment that it is bound or nominated until it is gone."""
    return next((pod for pod in pods if not (pod.is_node_agent or pod.finished)), None)


def protection(node: Node, pods: Iterable[Pod], now: datetime) -> Kept | None:
    return next(protections(node, pods, now), None)


def protections(
    node: Node, pods: Iterable[Pod], now: datetime, is_overridden: bool = False
) -> Iterator[Kept]:
    """Yield all that protects the node. `is_overridden` leaves out what a grace period ends."""
    for key in (labels.DO_NOT_DISRUPT, labels.SCALE_DOWN_DISABLED):
        if node.annotations.get(key) == "true":
            yield Kept(node.name, "do-not-disrupt", f"the node has the annotation {key}")
    if node.unreadable:
        yield Kept(node.name, "unreadable", f"it cannot be read: {node.unreadable}")
    for pod in (pod for pod in pods if not pod.finished):
        if pod.unreadable:
            yield Kept(node.name, "unreadable", f"pod {pod.key} cannot be moved: {pod.unreadable}")
        if is_overridden:
            continue
        if key := _protecting_annotation(pod, now):
            yield Kept(node.name, "do-not-disrupt", f"pod {pod.key} has the annotation {key}")
        if not (pod.terminating or pod.is_node_agent):
            yield from _losses(node, pod)
    for claim in () if is_overridden else node.local_volumes:
        loss = f"the data of PersistentVolumeClaim {claim} is on its own disk, and would be lost"
        waiver = f"to allow that, delete the claim or annotate it {_SAFE}"
        yield Kept(node.name, "local-volume", f"{loss}; {waiver}")


def only_copy(node: Node, pod: Pod) -> Kept | None:
    """Say what is lost with the emptyDirs of a pod that is its workload's only replica."""
    # A Job that may be evicted starts afresh, and a released pod's successor has taken over.
    if not pod.empty_dirs or pod.owner_kind == "Job" or pod.released_from:
        return None
    names = ",".join(each.name for each in pod.empty_dirs)
    loss = f"pod {pod.key} is the only replica, and its emptyDir {names} would be lost"
    return Kept(node.name, "empty-dir", f"{loss}; {_waiver_of(names)}")


def with_price(kept: Kept, usd_per_hour: float) -> Kept:
    """Add what the node costs to a reason that its owner can waive."""
    if not usd_per_hour or kept.code not in (RUNNING_JOB, *LOCAL_DATA):
        return kept
    return structs.replace(kept, reason=f"{kept.reason}; the node costs ${usd_per_hour:.3f}/h")


def _losses(node: Node, pod: Pod) -> Iterator[Kept]:
    if pod.runs_job:
        loss = f"pod {pod.key} of Job {pod.owner_name} has not finished, and would lose its work"
        waiver = (
            f"to allow that, annotate the pod {_SAFE}, or give the Job a podFailurePolicy that "
            "ignores DisruptionTarget"
        )
        yield Kept(node.name, RUNNING_JOB, f"{loss}; {waiver}")
    if names := ",".join(pod.host_paths):
        loss = f"pod {pod.key} can write to the hostPath volume {names}, which would be lost"
        yield Kept(node.name, "host-path", f"{loss}; {_waiver_of(names)}")


def _waiver_of(volumes: str) -> str:
    return f'to allow that, annotate the pod {labels.SAFE_VOLUMES}: "{volumes}", or {_SAFE}'


def _protecting_annotation(pod: Pod, now: datetime) -> str:
    if not pod.safe_to_evict:
        return labels.SAFE_TO_EVICT
    if pod.do_not_disrupt == "true":
        return labels.DO_NOT_DISRUPT
    try:
        lasts = parse_duration(pod.do_not_disrupt)
    except ValueError:
        return ""
    in_force = lasts and (pod.started_at is None or now < pod.started_at + lasts)
    return labels.DO_NOT_DISRUPT if in_force else ""
