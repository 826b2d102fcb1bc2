"""Whether a Deployment may be given new requests, and whether it has suffered from them."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from nodesmith.disruption.pod_budgets import PodBudgets
from nodesmith.disruption.protection import only_copy, protection
from nodesmith.manifests.pods import PodObject, PodSpec
from nodesmith.model.duration import format_duration
from nodesmith.model.nodes import Node
from nodesmith.model.quantity import CPU, parse_resources
from nodesmith.rightsizing.advice import WorkloadAdvice, quantities
from nodesmith.rightsizing.subjects import Sized, lasting, statuses

# By a container's name: its `requests` and `limits`, as they are written.
Written = dict[str, dict[str, dict[str, Any]]]

_AT_THE_LIMIT = 0.95
_NO_NODE = Node("", {}, {}, {})


def as_written(spec: PodSpec) -> Written:
    return {
        each.name: {"requests": {**each.resources.requests}, "limits": {**each.resources.limits}}
        for each in lasting(spec).values()
    }


def with_advice(sized: Sized, advice: WorkloadAdvice) -> Written:
    written = as_written(sized.spec)
    for each in advice.changes:
        written[each.container]["requests"] |= quantities(each.new_requests)
        written[each.container]["limits"] |= quantities(each.new_limits)
    return written


def are_alike(first: Written, second: Written) -> bool:
    """The API server spells quantities its own way."""

    def amounts(written: Written) -> object:
        return {
            name: [parse_resources(own[k]) for k in sorted(own)] for name, own in written.items()
        }

    return amounts(first) == amounts(second)


def hindrances(sized: Sized, budgets: PodBudgets, now: datetime) -> Iterator[str]:
    """A rollout passes no eviction check, so those are made here."""
    spec, pods = sized.workload.spec, sized.alive
    if sized.workload.kind != "Deployment":
        yield "only a Deployment can start new pods before it stops old ones; use the patch"
    if sized.qos == "BestEffort":
        yield "requests would change its QoS class; use the patch"
    if bar := spec.strategy.surge_bar():
        yield f"{bar}; use the patch"
    if any(pod.sole_writer for pod in pods):
        yield "it has a volume that only one pod may write to; use the patch"
    if spec.paused:
        yield "its rollouts are paused"
    if kept := protection(_NO_NODE, pods, now):
        yield kept.reason
    if len(pods) == 1 and (kept := only_copy(_NO_NODE, pods[0])):
        yield kept.reason
    revisions = {pod.owner_name for pod in pods}
    if len(pods) != spec.replicas or len(revisions) > 1 or not all(pod.ready for pod in pods):
        yield "its pods are not all Ready, or it is being rolled out or scaled"
    down = _rounded_down(spec.strategy.rolling_update.max_unavailable, spec.replicas)
    if down >= spec.replicas:
        yield "its maxUnavailable would let every pod stop at once"
    for key in sorted(budgets.drawn_by(pods)):
        if down > budgets.allowed[key]:
            yield f"its maxUnavailable of {down} is more than PodDisruptionBudget {key} allows"


def _rounded_down(amount: int | str, whole: int) -> int:
    if not (match := re.fullmatch(r"([0-9]{1,9})(%?)", str(amount))):
        return whole
    return int(match[1]) * whole // 100 if match[2] else int(match[1])


def renewed(sized: Sized, after: Written) -> dict[str, PodObject]:
    """The pods that have those requests."""

    def has_them(pod: PodObject) -> bool:
        own = {c.name: c.resources.effective() for c in lasting(pod.spec).values()}
        wanted = ((name, parse_resources(each["requests"])) for name, each in after.items())
        return all(amounts.items() <= own.get(name, {}).items() for name, amounts in wanted)

    return {key: pod for key, pod in sized.written.items() if has_them(pod)}


def harms(
    sized: Sized,
    before: Written,
    after: Written,
    age: timedelta,
    patience: timedelta,
    now: datetime,
) -> Iterator[str]:
    """`age` is the change's."""
    new, models = renewed(sized, after), {pod.key: pod for pod in sized.pods}
    for key, pod in sorted(new.items()):
        for status in statuses(pod):
            if status.oom_kill:
                yield f"container {status.name} of pod {key} has run out of memory"
            if status.restart_count > 1:
                yield f"container {status.name} of pod {key} keeps restarting"
        if pod.status.reason == "Evicted":
            yield f"the kubelet has evicted pod {key}"
        model, created = models[key], pod.metadata.creation_timestamp or now
        if not (model.ready or model.terminating or model.finished) and now - created >= patience:
            yield f"pod {key} is not Ready"
        if model.ready:
            yield from _throttled(key, sized.usage.get(key, {}), before, after)
    if sized.workload.spec.replicas and not new and age >= patience:
        yield f"no pod with the new requests exists after {format_duration(patience)}"


def _throttled(
    key: str, usage: Mapping[str, Mapping[str, int]], before: Written, after: Written
) -> Iterator[str]:
    for name, used in usage.items():
        old, new = (
            parse_resources(each.get(name, {}).get("limits", {})).get(CPU, 0)
            for each in (before, after)
        )
        if 0 < new < old and used.get(CPU, 0) >= new * _AT_THE_LIMIT:
            yield f"container {name} of pod {key} is at its lowered CPU limit"
