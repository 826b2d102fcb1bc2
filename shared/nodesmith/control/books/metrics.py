"""Metrics, from what the runs have stored. Where Karpenter has the same one, it has that name."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime

from nodesmith.control.agenda import load_agenda
from nodesmith.control.books.filing import Books, stored_books
from nodesmith.control.books.ledger import stored_ledger
from nodesmith.control.books.overview import STALE_AFTER, Overview, stored_overview
from nodesmith.control.documents import UnreadableError
from nodesmith.control.migrating.record import stored_migration
from nodesmith.control.ports import Metric, Ports, Store
from nodesmith.control.registry import Registry
from nodesmith.control.report import last_run
from nodesmith.disruption.moves import Reason
from nodesmith.model.policy import ClusterId
from nodesmith.model.quantity import CPU, Resources

HELP = {
    "karpenter_cluster_state_node_count": "Nodes in the cluster",
    "karpenter_nodes_allocatable": "What each node offers to pods",
    "karpenter_nodes_total_pod_requests": "What each node's pods request, DaemonSets included",
    "karpenter_nodepools_usage": "What each NodePool's nodes add up to",
    "karpenter_nodepools_limit": "Each NodePool's limits",
    "karpenter_scheduler_unschedulable_pods_count": "Pending pods that no node could be bought for",
    "karpenter_nodeclaims_created_total": "Nodes launched",
    "karpenter_nodeclaims_terminated_total": "Nodes of nodesmith's that have gone",
    "karpenter_nodeclaims_disrupted_total": "Nodes that a drain has been started for",
    "karpenter_voluntary_disruption_decisions_total": "Voluntary drains started",
    "nodesmith_cluster_info": "1, with the cluster's mode and stop switch",
    "nodesmith_last_run_timestamp_seconds": "When the loop last ran, and with what outcome",
    "nodesmith_last_sample_timestamp_seconds": "When the nodes and costs were last read",
    "nodesmith_pending_pods": "Pods that the scheduler has found no node for",
    "nodesmith_cost_usd_per_hour": "What the nodes cost",
    "nodesmith_reachable_usd_per_hour": "What they would cost after consolidation",
    "nodesmith_saved_usd": "Saved so far, net of overlap and of the app's own bill",
    "nodesmith_idle_requests": "Requested, and not used at the last sample",
    "nodesmith_drains": "Drains under way",
    "nodesmith_migration": "1, with the state of the migration that has the cluster",
    "nodesmith_evictions_total": "Pods evicted",
    "nodesmith_events_total": "Entries in the history, by code",
}

_Sample = tuple[str, dict[str, str], float]


def metrics_of(ports: Ports, clusters: Iterable[ClusterId]) -> list[Metric]:
    sums: dict[str, Counter[tuple[tuple[str, str], ...]]] = {name: Counter() for name in HELP}
    for cluster in clusters:
        with suppress(UnreadableError):  # Its last run says so.
            for name, labels, value in _samples(ports.store, cluster, ports.clock.now()):
                sums[name][tuple(labels.items())] += value  # type: ignore[assignment]
    return [
        Metric(name, HELP[name], [(dict(labels), value) for labels, value in samples.items()])
        for name, samples in sums.items()
        if samples
    ]


def _samples(store: Store, cluster: ClusterId, now: datetime) -> Iterator[_Sample]:
    own = {"cluster": Registry(store).name_of(cluster)}
    for name, labels, value in _of_cluster(store, cluster, now):
        yield name, own | labels, value


def _of_cluster(store: Store, cluster: ClusterId, now: datetime) -> Iterator[_Sample]:
    """A scrape stamps each value with its own time, so one that is not known now is left out."""
    if run := last_run(store, cluster).load_if_readable():
        yield "nodesmith_last_run_timestamp_seconds", {"outcome": run.outcome}, run.at.timestamp()
    if run and run.outcome != "failed" and now - run.at <= STALE_AFTER:
        yield "nodesmith_pending_pods", {}, run.pending_pods
        refused = run.plan["unschedulable"] if run.plan else ()
        yield "karpenter_scheduler_unschedulable_pods_count", {}, len(refused)
    if (overview := stored_overview(store, cluster).load_if_readable()) and overview.region:
        yield "nodesmith_last_sample_timestamp_seconds", {}, overview.at.timestamp()
        yield from () if overview.is_stale(now) else _of_overview(overview)
    yield from _of_counts(stored_books(store, cluster).load_if_readable() or Books())
    if (ledger := stored_ledger(store, cluster).load_if_readable()) and ledger.total:
        yield "nodesmith_saved_usd", {}, round(ledger.claimed(ledger.total).saved_usd, 6)
    if policy := Registry(store).policy(cluster):
        paused = str(bool(policy.spec.paused)).lower()
        yield "nodesmith_cluster_info", {"mode": policy.spec.mode, "paused": paused}, 1
    agenda = load_agenda(store, cluster)
    yield "nodesmith_drains", {}, len(agenda.drains)
    if agenda.tenure and (held := stored_migration(store, cluster, agenda.tenure.migration).load()):
        yield "nodesmith_migration", {"migration": held.id, "state": held.state.value}, 1


def _of_overview(overview: Overview) -> Iterator[_Sample]:
    yield "nodesmith_cost_usd_per_hour", {}, overview.usd_per_hour
    yield "nodesmith_reachable_usd_per_hour", {}, overview.reachable_usd_per_hour
    yield "karpenter_cluster_state_node_count", {}, len(overview.nodes)
    if overview.advice:
        yield from _by_resource("nodesmith_idle_requests", {}, overview.advice.idle)
    for pool in overview.pools:
        yield from _by_resource("karpenter_nodepools_usage", {"nodepool": pool.name}, pool.usage)
        yield from _by_resource("karpenter_nodepools_limit", {"nodepool": pool.name}, pool.limits)
    for node in overview.nodes:
        labels = {
            "node_name": node.name,
            "nodepool": node.node_pool,
            "instance_type": node.vm_size,
            "capacity_type": node.capacity_type,
            "zone": node.zone,
        }
        yield from _by_resource("karpenter_nodes_allocatable", labels, node.allocatable)
        yield from _by_resource("karpenter_nodes_total_pod_requests", labels, node.requested)


def _by_resource(name: str, labels: dict[str, str], amounts: Resources) -> Iterator[_Sample]:
    for resource, amount in amounts.items():
        own = {"resource_type": resource.replace("-", "_")}
        yield name, labels | own, amount / 1000 if resource == CPU else amount


def _of_counts(books: Books) -> Iterator[_Sample]:
    for count in books.counts:
        pool, reason = {"nodepool": count.node_pool}, {"reason": count.reason.lower()}
        yield "nodesmith_events_total", {"code": count.code}, count.entries
        if count.code == "launched":
            yield "karpenter_nodeclaims_created_total", pool, count.launches
        elif count.code in ("removed", "lost"):
            yield "karpenter_nodeclaims_terminated_total", pool, count.nodes
        elif count.code == "evicted":
            yield "nodesmith_evictions_total", reason, count.pods
        elif count.code == "drain-started":
            yield "karpenter_nodeclaims_disrupted_total", pool | reason, count.nodes
            if not Reason(count.reason).is_urgent:
                labels = reason | {"decision": "replace" if count.replaces else "delete"}
                yield "karpenter_voluntary_disruption_decisions_total", labels, count.entries
