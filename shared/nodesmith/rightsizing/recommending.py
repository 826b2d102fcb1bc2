"""One container's requests and limits: what it needs, and then what may be changed."""

import math
from datetime import datetime

from msgspec import Struct

from nodesmith.manifests.containers import Container
from nodesmith.model.duration import format_duration, parse_duration
from nodesmith.model.policy import Rightsizing
from nodesmith.model.quantity import CPU, MEMORY, MIB, parse_quantity, parse_resources
from nodesmith.rightsizing.subjects import SIZED, Sized, qos_class
from nodesmith.rightsizing.usage import History, Usage, was_killed_at

_LEAST = {CPU: 10, MEMORY: 32 * MIB}
_STEP = {CPU: 5, MEMORY: 8 * MIB}
_CPU_PERCENTILE = 95
_AFTER_A_KILL = 1.25


class Recommendation(Struct, rename="camel"):
    """CPU is in millicores, and memory in bytes."""

    container: str
    # Its place in the pod's spec, such as `containers/0`.
    place: str
    requests: dict[str, int]
    limits: dict[str, int]
    # Just those that should change.
    new_requests: dict[str, int] = {}
    new_limits: dict[str, int] = {}
    # `usage`, `vpa`, or nothing if there is no recommendation yet.
    source: str = ""
    notes: list[str] = []


def recommend(
    sized: Sized,
    place: str,
    container: Container,
    usage: Usage,
    settings: Rightsizing,
    now: datetime,
) -> Recommendation:
    name, is_guaranteed = container.name, sized.qos == "Guaranteed"
    result = Recommendation(name, place, *sized.resources(container))
    history = usage.get(f"{sized.key}/{name}")
    if why := _left_alone(sized):
        result.notes.append(why)
        return result
    if needs := _by_vpa(sized, name, settings, now):
        result.source = "vpa"
    elif history and not _too_little(history, settings, now):
        result.source, needs = "usage", _by_usage(history, settings, is_guaranteed)
    else:
        result.notes.append(_too_little(history, settings, now))
        return result
    if is_guaranteed and result.source == "vpa":  # Its target is no peak, and so no fit limit.
        needs = {r: math.ceil(n * (1 + settings.margin_percent / 100)) for r, n in needs.items()}
    killed = was_killed_at(sized, name, history, now)
    if killed:
        least = max(result.requests.get(MEMORY, 0), math.ceil(killed * _AFTER_A_KILL))
        needs[MEMORY] = max(needs.get(MEMORY, 0), least)
        result.notes.append("it has run out of memory lately, so memory is not lowered")
    held = sized.held_by_hpa(name)
    for resource in (resource for resource in SIZED if resource in needs):
        if resource in held:
            result.notes.append(f"HPA {held[resource]} scales on its {resource} utilisation")
        else:
            _settle(result, sized, resource, needs[resource], settings, bool(killed))
    _keep_class(result, sized)
    return result


def _left_alone(sized: Sized) -> str:
    if sized.vpa and not sized.vpa.only_recommends:
        return f"VPA {sized.vpa.metadata.name} sets its requests"
    own = sized.spec.resources
    return "its pod has requests or limits as a whole" if own.requests or own.limits else ""


def _by_vpa(sized: Sized, name: str, settings: Rightsizing, now: datetime) -> dict[str, int]:
    """Its target has a margin already."""
    if (vpa := sized.vpa) is None or vpa.is_unsure:
        return {}
    created = vpa.metadata.creation_timestamp
    if created is None or now - created < parse_duration(settings.min_history):
        return {}
    own = (c for c in vpa.status.recommendation.containers or () if c.container_name == name)
    return next((parse_resources(each.target) for each in own), {})


def _too_little(history: History | None, settings: Rightsizing, now: datetime) -> str:
    needed = parse_duration(settings.min_history)
    if history is None:
        return f"there is no history of its usage, and no VPA with {settings.min_history} of it"
    if now - history.since < needed:
        has = format_duration(now - history.since)
        return f"it has {has} of history, and needs {settings.min_history}"
    if history.sampled < needed / 2:
        return f"samples cover only {format_duration(history.sampled)} of its history"
    return ""


def _by_usage(history: History, settings: Rightsizing, is_guaranteed: bool) -> dict[str, int]:
    """A request that is also the limit has to cover the peak, and what samples miss of it."""
    margin = 1 + settings.margin_percent / 100 * (1 + is_guaranteed)
    cpu = history.percentile(CPU, 100 if is_guaranteed else _CPU_PERCENTILE)
    return {
        CPU: math.ceil(cpu * margin),
        MEMORY: math.ceil(history.percentile(MEMORY, 100) * margin),
    }


def _settle(
    result: Recommendation,
    sized: Sized,
    resource: str,
    need: int,
    settings: Rightsizing,
    killed: bool,
) -> None:
    request, limit = result.requests.get(resource, 0), result.limits.get(resource, 0)
    is_guaranteed, step = sized.qos == "Guaranteed", _STEP[resource]
    if is_guaranteed and resource == CPU and request % 1000 == 0:
        step = 1000  # Only whole CPUs can be pinned.
    wanted = -(-max(need, _LEAST[resource]) // step) * step
    moves_limit = is_guaranteed or (killed and resource == MEMORY and 0 < limit < wanted)
    if limit and not moves_limit and wanted > limit:
        wanted = limit
        result.notes.append(f"its {resource} limit is lower than it needs")
    for each in sized.ranges:
        ratio = parse_quantity(CPU, str(each.max_limit_request_ratio.get(resource, 0))) / 1000
        by_ratio = math.ceil(limit / ratio) if ratio and not moves_limit else 0
        wanted = max(wanted, parse_resources(each.min).get(resource, 0), by_ratio)
        wanted = min(wanted, parse_resources(each.max).get(resource, wanted))
    if wanted == request or abs(wanted - request) < request * settings.min_change_percent / 100:
        return
    result.new_requests[resource] = wanted
    if moves_limit and wanted != limit:
        result.new_limits[resource] = wanted


def _keep_class(result: Recommendation, sized: Sized) -> None:
    after = (result.requests | result.new_requests, result.limits | result.new_limits)
    if sized.qos == "BestEffort" and result.new_requests:
        result.notes.append("requests would make it Burstable, where it is BestEffort now")
    elif qos_class([after]) == "Guaranteed" != qos_class([(result.requests, result.limits)]):
        resource = next(name for name in SIZED if name in result.new_requests)
        result.new_requests[resource] -= min(_STEP[resource], result.new_requests[resource] - 1)
