"""`nodesmith rightsize`. Its output may gain keys, and never lose one."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import msgspec

from nodesmith.api.inputs import Inputs, moment
from nodesmith.control.books.overview import stored_overview
from nodesmith.control.ports import Ports
from nodesmith.control.registry import Registry
from nodesmith.disruption.tidying import as_planned
from nodesmith.model.duration import format_duration
from nodesmith.model.maintenance import Disruption
from nodesmith.model.policy import ClusterId, Rightsizing
from nodesmith.rightsizing.advice import Advice, WorkloadAdvice, advise
from nodesmith.rightsizing.patches import patch_for
from nodesmith.rightsizing.subjects import subjects

_COSTS = ("usdPerHour", "repackedUsdPerHour", "rightsizedUsdPerHour")


def rightsize_inputs(inputs: Inputs, now: datetime | None = None) -> dict[str, Any]:
    """With no history of our own, only VPAs can recommend."""
    snapshot, policy, bundle, taken_at = inputs.gather(for_moves=True, for_sizing=True)
    snapshot = as_planned(snapshot, policy.disruption if policy else Disruption())
    settings = policy.rightsizing if policy else Rightsizing()
    own = list(subjects(bundle, snapshot.objects))
    advice = advise(bundle, snapshot, own, {}, settings, moment(now or taken_at))
    advice.warnings += filter(None, [snapshot.catalog.caveat, *snapshot.objects.warnings])
    if not snapshot.objects.nodes:
        advice.warnings.append("There are no Nodes in the input, so nothing is repacked.")
    elif not own:
        advice.warnings.append(
            "The input has no Deployment, StatefulSet or DaemonSet, so no request is recommended."
        )
    return _answer({"": advice}, [])


def rightsize_clusters(ports: Ports, clusters: Iterable[ClusterId]) -> dict[str, Any]:
    store, now = ports.store, ports.clock.now()
    advices, warnings = {}, []
    for cluster in clusters:
        name, overview = Registry(store).name_of(cluster), stored_overview(store, cluster).load()
        if overview and overview.failure:
            warnings.append(f"{name}: the last sample failed. {overview.failure}")
        if overview and overview.advice:
            advices[name] = overview.advice
            if overview.failure or overview.is_stale(now):
                age = format_duration(now - overview.at)
                warnings.append(f"{name}: this is from a sample of {age} ago.")
        else:
            warnings.append(
                f"{name} has not been sampled yet; `nodesmith reconcile` takes a sample."
            )
    return _answer(advices, warnings)


def _answer(advices: Mapping[str, Advice], warnings: list[str]) -> dict[str, Any]:
    clusters = []
    for name, advice in advices.items():
        own = msgspec.to_builtins(advice) | {"workloads": list(map(_with_patch, advice.workloads))}
        del own["digest"], own["plannedAt"]
        clusters.append({"cluster": name, **own})
    costs = {key: round(sum((each[key] for each in clusters), 0.0), 6) for key in _COSTS}
    return {**costs, "clusters": clusters, "warnings": warnings}


def _with_patch(advice: WorkloadAdvice) -> dict[str, Any]:
    return {**msgspec.to_builtins(advice), "patch": patch_for(advice) if advice.changes else None}
