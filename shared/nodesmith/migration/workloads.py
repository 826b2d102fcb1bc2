"""What among a cluster's pods stands in the way of a route. Each workload is named once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from msgspec import structs

from nodesmith.disruption.pod_budgets import PodBudgets
from nodesmith.disruption.protection import LOCAL_DATA, RUNNING_JOB, Kept, only_copy, protections
from nodesmith.disruption.replicas import Replicas, movers, workload_of
from nodesmith.migration.cluster_steps import CAS_BLOCK, NAP_BLOCK
from nodesmith.migration.evidence import Evidence
from nodesmith.migration.rehearsal import rehearse
from nodesmith.migration.request import Goal, Request
from nodesmith.migration.route import Route
from nodesmith.migration.steps import Act, Blocker
from nodesmith.model import labels
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.scheduling.refusal import Rule
from nodesmith.scheduling.taints import untolerated

_ANY_NODE = Node("", {}, {}, {})
_ASKS_NOT_TO = "though it asks not to be disrupted"
_AT_STAKE = {
    RUNNING_JOB: "which loses the work of its running pods",
    "host-path": "which loses what it has written to a hostPath volume",
    "empty-dir": "which loses its only copy of an emptyDir",
    "unreadable": "which could not be read",
}


def pod_blockers(evidence: Evidence, request: Request, route: Route) -> Iterator[Blocker]:
    drains = any(step.act.drains for step in route.steps)
    evicted = movers(evidence.objects.pods) if route.reimages else route.pods * drains
    yield from _budgets(evidence, evicted)
    yield from _kept_apart(evidence, route)
    if not drains:
        return
    yield from _protected(evidence, route)
    leaving = {pool.name for pool in route.pools}
    pinned = {workload_of(p): (p, why) for p in route.pods if (why := _pin(p, leaving, request.to))}
    for pod, why in pinned.values():
        fix = "Select a label that the new nodes have too, or allow both old and new."
        yield Blocker("pinned-pod", f"{_name(pod)} selects {why}.", fix)
    for name, (pod, refusal) in {
        workload_of(p): (p, r) for p, r in route.rehearsal.homeless
    }.items():
        why = refusal.reason
        fix = "Widen a NodePool, or change the workload."
        if request.to is Goal.POOL:
            fix = "Choose another size or count, or change the workload."
            if refusal.rule is Rule.LIMIT:
                why = f"{request.count} node(s) of {request.target} are too few."
        if name not in pinned:
            yield Blocker("no-room", f"{_name(pod)} has nowhere to go: {why}", fix)
    if any(step.onto_nap for step in route.steps):
        yield from _quota(evidence, route)


def pod_warnings(evidence: Evidence, request: Request, route: Route) -> Iterator[str]:
    objects, now = evidence.objects, evidence.now
    replicas = Replicas(objects)
    if route.reimages:
        for pod, kept in _guarded(movers(objects.pods), replicas, now):
            yield f"AKS will restart {_name(pod)}, {_AT_STAKE.get(kept.code, _ASKS_NOT_TO)}."
        for node in (node for node in objects.nodes if node.local_volumes):
            claims = ", ".join(node.local_volumes)
            yield f"AKS will reimage {node.name}, which holds the local volume of {claims}."
    if not any(step.act.drains for step in route.steps):
        for pod, refusal in {workload_of(p): (p, r) for p, r in route.rehearsal.homeless}.values():
            yield f"{_name(pod)} would get no new node: {refusal.reason}"
        return
    for pod in _one_each(route.pods):
        if why := replicas.restart(pod):
            yield f"{_name(pod)} has one replica, which will restart: {why}."
    for pod, kept in _guarded(route.pods, replicas, now):
        if kept.code == RUNNING_JOB:
            yield f"The migration will wait for {_name(pod)}: {kept.reason}."
        elif kept.code == "do-not-disrupt" and _will_let_go(pod):
            yield f"{_name(pod)} asks not to be disrupted for now, so its node goes last."
    for pod in objects.daemon_sets:
        if why := _pin(pod, {pool.name for pool in route.pools}, request.to):
            yield f"DaemonSet {pod.namespace}/{pod.owner_name} selects {why}, and will not run."


def _budgets(evidence: Evidence, pods: Sequence[Pod]) -> Iterator[Blocker]:
    objects = evidence.objects
    # A replica that is only written down is taken to work.
    running = [
        p if p.node or objects.is_whole else structs.replace(p, ready=True) for p in objects.pods
    ]
    budgets = PodBudgets(objects.pod_budgets, running)
    for pod in _one_each([pod for pod in pods if pod.ready or not pod.node]):
        if bar := budgets.bar(structs.replace(pod, ready=True)):
            fix = "Add a replica, mend the pods that are not Ready, or loosen the budget."
            reason, _, own_fix = bar[1].partition("; ")
            yield Blocker("pdb", f"{reason}.", f"{own_fix.capitalize()}." if own_fix else fix)


def _protected(evidence: Evidence, route: Route) -> Iterator[Blocker]:
    lift = "Remove the annotation for the time of the migration."
    for node in (node for node in evidence.objects.nodes if node.name in route.nodes):
        for kept in protections(node, [], evidence.now):
            reason, fix = _split(kept, lift)
            yield Blocker(kept.code, f"{node.name} has to stay: {reason}.", fix)
    keeps = evidence.policy is not None and evidence.policy.disruption.only_replica == "keep"
    replicas = Replicas(evidence.objects)
    for pod, kept in _guarded(route.pods, replicas, evidence.now):
        if kept.code in (*LOCAL_DATA, "unreadable"):
            reason, fix = _split(kept, "Mend or delete that object.")
            yield Blocker(kept.code, f"{_name(pod)} cannot be moved: {reason}.", fix)
        elif kept.code == "do-not-disrupt" and not _will_let_go(pod):
            yield Blocker("do-not-disrupt", f"{_name(pod)} asks not to be disrupted.", lift)
    for pod in _one_each(route.pods):
        if not pod.owner_kind:
            reason = f"{_name(pod)} has no controller, so nothing would recreate it."
            yield Blocker("bare-pod", reason, "Delete it, or run it as a Deployment.")
        elif keeps and (why := replicas.restart(pod)):
            reason = f"{_name(pod)} has one replica, which would restart: {why}."
            yield Blocker("only-replica", reason, "Add a replica, or set onlyReplica: restart.")


def _guarded(pods: Sequence[Pod], replicas: Replicas, now: datetime) -> list[tuple[Pod, Kept]]:
    """Return what protects the pods, once for each workload and kind of protection."""
    found: dict[tuple[str, str], tuple[Pod, Kept]] = {}
    for pod in sorted(pods, key=lambda pod: pod.key):
        alone = only_copy(_ANY_NODE, pod) if replicas.is_alone(pod) else None
        for kept in (*protections(_ANY_NODE, [pod], now), *filter(None, [alone])):
            found.setdefault((_name(pod), kept.code), (pod, kept))
    return list(found.values())


def _split(kept: Kept, usual_fix: str) -> tuple[str, str]:
    """Return its reason, and the waiver that the reason ends with, as a sentence."""
    reason, _, waiver = kept.reason.partition("; ")
    return reason, f"{waiver[0].upper()}{waiver[1:]}." if waiver else usual_fix


def _will_let_go(pod: Pod) -> bool:
    return pod.owner_kind == "Job" or (pod.safe_to_evict and pod.do_not_disrupt != "true")


def _pin(pod: Pod, pools: set[str], goal: Goal) -> str:
    """What each of its alternatives asks for, that only the nodes which go can give."""
    by_name = (labels.NODE_POOL, labels.NODE_CLASS) if goal in (Goal.FIXED, Goal.AUTOSCALER) else ()
    pins = [
        next(
            (
                str(each)
                for each in term
                if each.operator in ("In", "Exists")
                if each.key in by_name
                or (each.key in labels.AGENT_POOL_KEYS and each.values and {*each.values} <= pools)
            ),
            "",
        )
        for term in pod.needs.node_terms
    ]
    return pins[0] if pins and all(pins) else ""


def _kept_apart(evidence: Evidence, route: Route) -> Iterator[Blocker]:
    """While both run, no pod may suit the autoscaler's nodes and NAP's alike."""
    if not route.has("move-workloads"):
        return
    for pool in evidence.objects.node_pools:
        if all(taint.key != NAP_BLOCK.key for taint in pool.taints):
            reason = f"NodePool {pool.name} would answer the autoscaler's pods too."
            yield Blocker("toleration", reason, f"Add the taint {NAP_BLOCK} to its template.")
    tainting = {step.pool for step in route.doing(Act.CHANGE_POOL) if "nodeTaints" in step.fields}
    elsewhere = {n.name for n in evidence.objects.nodes if n.agent_pool not in tainting}
    for pod in _one_each([pod for pod in route.pods if tainting and pod.node not in elsewhere]):
        if untolerated([CAS_BLOCK], pod.needs.tolerations):
            reason = f"{_name(pod)} could start no new pod once its pool is tainted."
            yield Blocker("toleration", reason, f"Give it a toleration of {CAS_BLOCK}.")


def _quota(evidence: Evidence, route: Route) -> Iterator[Blocker]:
    """Each wave frees quota for the next, so what counts is the first node and the end."""
    catalog, by_node = evidence.snapshot.catalog, dict[str, list[Pod]]()
    for pod in route.pods if catalog.quota else ():
        by_node.setdefault(pod.node, []).append(pod)
    if not by_node:
        return
    freed = dict(catalog.quota)
    for pool in route.pools:
        if size := catalog.size(pool.vm_size):
            for name in freed.keys() & size.quota_names(pool.capacity_type):
                freed[name] += size.vcpus * pool.count
    at_end = structs.replace(evidence.snapshot, catalog=structs.replace(catalog, quota=freed))
    fullest = max(
        by_node.values(), key=lambda own: sum(p.needs.requests.get("cpu", 0) for p in own)
    )
    for seen, pods in ((evidence, fullest), (replace(evidence, snapshot=at_end), route.pods)):
        result = rehearse(seen, pods, route.nodes, route.supply, with_quota=True)
        for pod, refusal in (pair for pair in result.homeless if pair[1].rule is Rule.QUOTA):
            fix = f"Ask Azure for more quota in {catalog.region}, or allow another family."
            yield Blocker("quota", f"{_name(pod)} would get no node: {refusal.reason}", fix)
            return


def _one_each(pods: Sequence[Pod]) -> list[Pod]:
    ordered = sorted(pods, key=lambda pod: pod.key, reverse=True)
    return sorted({_name(pod): pod for pod in ordered}.values(), key=lambda pod: pod.key)


def _name(pod: Pod) -> str:
    namespace, kind, name = workload_of(pod).split("/", 2)
    return f"{kind} {namespace}/{name}" if kind else f"Pod {pod.key}"
