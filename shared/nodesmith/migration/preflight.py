"""The preflight: a migration's steps, what blocks them, and what they do to the bill."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from nodesmith.disruption.bill import Bill
from nodesmith.migration.eligibility import setting_blockers
from nodesmith.migration.evidence import MASQUERADE_CONFIG, SIDE_BY_SIDE_FEATURE, Evidence
from nodesmith.migration.playbooks.network import change_network, on_final_network
from nodesmith.migration.playbooks.provision import to_provision
from nodesmith.migration.playbooks.to_fixed import to_fixed
from nodesmith.migration.playbooks.to_nap import to_nap
from nodesmith.migration.playbooks.to_pool import to_pool
from nodesmith.migration.request import Goal, Request
from nodesmith.migration.route import Route
from nodesmith.migration.steps import Act, Blocker, Remark, Step
from nodesmith.migration.workloads import pod_blockers, pod_warnings
from nodesmith.model import labels
from nodesmith.model.aks import SETTLED
from nodesmith.model.digest import digest
from nodesmith.model.nodes import Node
from nodesmith.model.phrases import some

_PLAYBOOKS = {
    Goal.NAP: to_nap,
    Goal.POOL: to_pool,
    Goal.PROVISION: to_provision,
    Goal.FIXED: to_fixed,
    Goal.AUTOSCALER: to_fixed,
}


class Cost(Struct, frozen=True, rename="camel"):
    """None is not known."""

    before_usd_per_hour: float | None = None
    after_usd_per_hour: float | None = None


class Preflight(Struct, frozen=True):
    # Stands for these steps on this cluster.
    id: str
    steps: tuple[Step, ...]
    blockers: tuple[Blocker, ...]
    unchecked: tuple[Remark, ...]
    warnings: tuple[str, ...]
    cost: Cost
    proposed: tuple[dict[str, Any], ...]
    pools: tuple[str, ...]
    aspects: dict[str, str]


def preflight(evidence: Evidence, request: Request, is_under_way: bool = False) -> Preflight:
    """While a migration is under way, a pool that it names may have gone."""
    route, estate = Route(), evidence.estate
    evidence = on_final_network(evidence, request)
    if request.to is Goal.OVERLAY:
        change_network(route, evidence, request)
    else:
        _PLAYBOOKS[request.to](route, evidence, request, is_under_way)
    blockers = [
        *setting_blockers(evidence, request, route),
        *route.blockers,
        *pod_blockers(evidence, request, route),
    ]
    warnings = [*route.warnings, *pod_warnings(evidence, request, route)]
    if route.steps and estate.provisioning_state not in SETTLED:
        warnings.append(f"The cluster is {estate.provisioning_state}; a migration waits for that.")
    if ignored := evidence.ignored_controllers:
        warnings.append(
            "Nothing shows that their namespaces may change nodes, so these pods with a "
            f"provisioner's label are ignored: {some(ignored)}."
        )
    if route.doing(Act.SET_POLICY):
        warnings.append(
            "If the ClusterPolicy lives in Git, change its mode and handedOver there too."
        )
    warnings += filter(None, [*evidence.objects.warnings, evidence.snapshot.catalog.caveat])
    aspects = estate.aspects(evidence.handed_over)
    cost, unpriced = _cost(evidence, request, route)
    acts = [(step.id, step.fields, step.names, step.objects) for step in route.steps]
    return Preflight(
        id=digest([estate.id.lower(), acts, aspects], 16),
        steps=tuple(route.steps),
        blockers=tuple(dict.fromkeys(blockers)),
        unchecked=(*_unchecked(evidence, route), *unpriced),
        warnings=tuple(dict.fromkeys(warnings)),
        cost=cost,
        proposed=tuple(route.proposed),
        pools=tuple(pool.name for pool in route.pools),
        aspects=aspects,
    )


def _unchecked(evidence: Evidence, route: Route) -> Iterator[Remark]:
    evicts = any(step.disrupts for step in route.steps)
    if evicts and not evidence.snapshot.catalog.quota:
        yield Remark("quota", "Whether the subscription has quota for new and surge nodes.")
    if evicts and not (evidence.objects.is_whole or evidence.objects.pod_budgets):
        yield Remark("pdb", "Whether PodDisruptionBudgets allow evictions; none is in the input.")
    drains = any(step.act.drains for step in route.steps)
    if evicts and not (route.knows_pods(evidence) if drains else evidence.knows_pods):
        yield Remark(
            "pods", "Whether pods are pinned, protected or too large; the input shows none."
        )
    if route.doing(Act.CHANGE_CLUSTER):
        version = evidence.estate.version or "the cluster's version"
        yield Remark("version", f"Whether AKS still supports Kubernetes {version}.")
    if route.has("move-to-overlay"):
        yield Remark(
            "network", "Whether the pod range overlaps the VNet, and surge nodes fit in it."
        )
        if evidence.has_masquerade_config is None:
            yield Remark("network", f"Whether ConfigMap kube-system/{MASQUERADE_CONFIG} exists.")
    if route.has("move-workloads") and evidence.side_by_side_allowed is None:
        yield Remark("feature", f"Whether the subscription has registered {SIDE_BY_SIDE_FEATURE}.")
    if evidence.crds is None and (route.has("enable-nap") or route.doing(Act.APPLY)):
        yield Remark("crds", "Whether Karpenter's CRDs are installed, and by whom.")


def _cost(evidence: Evidence, request: Request, route: Route) -> tuple[Cost, list[Remark]]:
    estate, bill = evidence.estate, Bill(evidence.snapshot)

    def machines(name: str, size: str, kind: str, count: int) -> list[Node]:
        own = {labels.INSTANCE_TYPE: size, labels.CAPACITY_TYPE: kind}
        return [Node(f"{name}/{index}", own, {}, {}) for index in range(count)]

    def total(nodes: list[Node]) -> float | None:
        priced = all(bill.list_price(node) is not None for node in nodes)
        return round(sum(bill.each(nodes).values()), 6) if priced else None

    pools = (pool for pool in estate.pools if pool.is_user or pool.is_system)
    fleet = {p.name: machines(p.name, p.vm_size, p.capacity_type, p.count) for p in pools}
    fleet[""] = evidence.karpenter_nodes
    before = [node for own in fleet.values() for node in own]
    for step in route.doing(Act.SUPPLY_POOL):
        pool = estate.pool(step.pool)
        kind = labels.SPOT if step.fields.get("scaleSetPriority") else labels.ON_DEMAND
        size, kind = (pool.vm_size, pool.capacity_type) if pool else (step.fields["vmSize"], kind)
        fleet[step.pool] = machines(step.pool, size, kind, step.fields["count"])
    fleet |= {step.pool: [] for step in route.steps if step.act.drains}
    planned = request.to is Goal.PROVISION or any(step.onto_nap for step in route.steps)
    if planned:
        fleet |= {pool.name: [] for pool in route.pools}
        fleet["/"] = [new.node for new in route.rehearsal.launch]
    after = [node for own in fleet.values() for node in own]

    remarks = []
    if sizes := sorted({n.vm_size or "(none)" for n in (*before, *after) if total([n]) is None}):
        remarks.append(Remark("cost", f"The catalogue has no price for {', '.join(sizes)}."))
    sees_nap = not estate.nap or evidence.objects.is_whole or bool(evidence.objects.nodes)
    if not sees_nap:
        remarks.append(Remark("cost", "What NAP's nodes cost; no Node is in the input."))
    by_pods = planned or bool(route.doing(Act.DRAIN_NAP))
    if is_open := by_pods and not (route.knows_pods(evidence) and not route.rehearsal.homeless):
        remarks.append(Remark("cost", "The cost afterwards, which needs a place for every pod."))
    known_after = not is_open and (sees_nap or bool(route.doing(Act.DRAIN_NAP)))
    return Cost(total(before) if sees_nap else None, total(after) if known_after else None), remarks
