"""The answer of `nodesmith rightsize` for one cluster. Keys may be added, and never removed."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from msgspec import Struct, structs

from nodesmith.disruption.bill import Bill
from nodesmith.disruption.reach import worth_planning_again
from nodesmith.manifests.bundle import Bundle
from nodesmith.manifests.containers import Container, ResourceRequirements, peak_requests
from nodesmith.model.digest import digest
from nodesmith.model.policy import Rightsizing
from nodesmith.model.quantity import Resources, exact_quantity, total
from nodesmith.model.snapshot import Snapshot
from nodesmith.rightsizing.recommending import Recommendation, recommend
from nodesmith.rightsizing.repacking import repacked_usd_per_hour
from nodesmith.rightsizing.subjects import SIZED, Sized, lasting, usage_by_pod
from nodesmith.rightsizing.usage import Usage


class WorkloadAdvice(Struct, rename="camel"):
    # As `namespace/Kind/name`.
    workload: str
    replicas: int
    qos: str
    containers: list[Recommendation]
    # What each pod would request less. It is below zero for more.
    frees: dict[str, int]
    opted_in: bool = False
    # For one that has: what has been done, or what that waits for.
    status: str = ""

    @property
    def changes(self) -> list[Recommendation]:
        return [each for each in self.containers if each.new_requests]


class Advice(Struct, rename="camel"):
    # Of the pods whose usage is known, at the last sample.
    requested: dict[str, int]
    idle: dict[str, int]
    usd_per_hour: float
    # The user nodes' pods on the cheapest fleet: as they are, and with the recommended requests.
    repacked_usd_per_hour: float
    rightsized_usd_per_hour: float
    planned_at: datetime
    digest: str
    workloads: list[WorkloadAdvice]
    warnings: list[str]


def advise(
    bundle: Bundle,
    snapshot: Snapshot,
    subjects: Sequence[Sized],
    usage: Usage,
    settings: Rightsizing,
    now: datetime,
    known: Advice | None = None,
) -> Advice:
    """The costs of `known` are kept while they are fresh enough."""
    wanted = (each for each in subjects if each.alive and each.wish != "off")
    workloads = [_advice_for(each, usage, settings, now) for each in wanted]
    frees = {each.workload: each.frees for each in workloads if each.frees}
    objects = snapshot.objects
    own = digest([[pod.needs.amounts for pod in objects.pods], frees, snapshot.prices])
    if known and not worth_planning_again(objects, now - known.planned_at, known.digest != own):
        planned = (known.repacked_usd_per_hour, known.rightsized_usd_per_hour)
        planned_at, own = known.planned_at, known.digest
    else:
        as_it_is, planned_at = repacked_usd_per_hour(snapshot, {}), now
        planned = (as_it_is, repacked_usd_per_hour(snapshot, frees) if frees else as_it_is)
    requested, idle = _idle(bundle, snapshot)
    return Advice(
        requested,
        idle,
        round(sum(Bill(snapshot).each(objects.nodes).values(), 0.0), 6),
        *planned,
        planned_at,
        own,
        workloads,
        [f"No usage was sampled. {f.message}" for f in bundle.findings if f.code == "no-metrics"],
    )


def _advice_for(sized: Sized, usage: Usage, settings: Rightsizing, now: datetime) -> WorkloadAdvice:
    own = {
        place: recommend(sized, place, container, usage, settings, now)
        for place, container in lasting(sized.spec).items()
    }
    before, after = (_peak(sized, changes) for changes in ({}, own))
    frees = {name: n for name in SIZED if (n := before.get(name, 0) - after.get(name, 0))}
    containers = list(own.values())
    return WorkloadAdvice(
        sized.key, len(sized.alive), sized.qos, containers, frees, sized.wish == "apply"
    )


def _peak(sized: Sized, changes: Mapping[str, Recommendation]) -> Resources:
    """A large init container can leave nothing to be freed."""

    def changed(field: str, containers: Sequence[Container]) -> list[Container]:
        result = []
        for index, container in enumerate(containers):
            change = changes.get(f"{field}/{index}")
            requests = sized.resources(container)[0] | (change.new_requests if change else {})
            resources = ResourceRequirements(requests=dict(quantities(requests)))
            result.append(structs.replace(container, resources=resources))
        return result

    first = changed("initContainers", sized.spec.init_containers)
    return peak_requests(first, changed("containers", sized.spec.containers), {}, False)


def quantities(amounts: Resources) -> dict[str, str]:
    return {name: exact_quantity(name, amount) for name, amount in amounts.items()}


def _idle(bundle: Bundle, snapshot: Snapshot) -> tuple[dict[str, int], dict[str, int]]:
    usage, requested, idle = usage_by_pod(bundle), dict.fromkeys(SIZED, 0), dict.fromkeys(SIZED, 0)
    for pod in (p for p in snapshot.objects.pods if p.key in usage and not p.finished):
        used, requests = total(usage[pod.key].values()), pod.needs.requests
        for name in SIZED:
            requested[name] += requests.get(name, 0)
            idle[name] += max(requests.get(name, 0) - used.get(name, 0), 0)
    return (requested, idle) if usage else ({}, {})
