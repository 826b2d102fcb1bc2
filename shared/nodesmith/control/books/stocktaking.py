"""One sample of a cluster: its nodes and their cost, what waits, and what its pods use."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from msgspec import structs

from nodesmith.control.arm_errors import ArmError
from nodesmith.control.books.health import STUCK_AFTER, Signal, announce
from nodesmith.control.books.ledger import Ledger, Sample, own_usd_per_hour, stored_ledger
from nodesmith.control.books.overview import (
    NodeRow,
    Overview,
    PendingRow,
    PoolRow,
    Reach,
    stored_overview,
)
from nodesmith.control.books.pending import Answers, answers_of_run
from nodesmith.control.migrating.scaling import not_scaling
from nodesmith.control.ports import KubernetesError, Superseded
from nodesmith.control.registry import Registry
from nodesmith.control.report import last_run
from nodesmith.control.resizing.tending import follow_resizes, tend_requests
from nodesmith.control.survey import recent_facts
from nodesmith.control.tick import Tick
from nodesmith.disruption.bill import Bill
from nodesmith.disruption.demand import demand_usd_per_hour
from nodesmith.disruption.emptiness import pods_by_node
from nodesmith.disruption.reach import reach, worth_planning_again
from nodesmith.disruption.replicas import movers
from nodesmith.errors import NodesmithError
from nodesmith.manifests.bundle import Bundle
from nodesmith.manifests.pods import PodObject
from nodesmith.model import labels
from nodesmith.model.digest import digest
from nodesmith.model.quantity import CPU, MEMORY, PODS, Resources, total
from nodesmith.model.snapshot import NodeModel, Snapshot
from nodesmith.provisioning.allowance import pool_usage

_MOST_PENDING = 500
_SAMPLES_MISSED = 3
_CODES = {"existing-node": "awaited", "new-node": "planned"}


def take_stock(tick: Tick) -> None:
    stored = stored_overview(tick.ports.store, tick.cluster)
    before = stored.load_if_readable() or Overview(at=tick.now)
    # Apart from the sample, so that neither's failure hides the other. Unknown is not mended.
    with suppress(ArmError, KubernetesError):
        before.not_scaling = not_scaling(tick)
    try:
        overview = _sample(tick, before)
    except Superseded:
        raise
    except NodesmithError as error:
        overview = structs.replace(before, failure=str(error))
    stored.replace(overview)
    if overview.not_scaling:
        announce(Signal.NOT_SCALING, tick.report.cluster, overview.not_scaling.message)
    stuck = [row for row in overview.pending if overview.at - row.since >= STUCK_AFTER]
    if stuck and not overview.failure:
        which = f"{len(stuck)} pod(s) stay Pending, such as {stuck[0].pod}: {stuck[0].reason}"
        announce(Signal.PODS_STUCK, tick.report.cluster, which)


def _sample(tick: Tick, before: Overview) -> Overview:
    bundle = tick.kubernetes.inventory()
    objects = bundle.objects()
    resizer = follow_resizes(tick, bundle, objects)
    facts = recent_facts(tick)
    market = tick.market(facts)
    snapshot = Snapshot(
        objects,
        market.priced_sizes(),
        NodeModel.NAP if facts.cluster.nap else NodeModel.AGENT_POOL,
        facts.cluster.default_max_pods,
        tick.policy.prices,
        learnt=tick.state.learnt,
    )
    run = last_run(tick.ports.store, tick.cluster).load_if_readable()
    nodes = list(_node_rows(snapshot))
    answers = answers_of_run(run, before.not_scaling) if run else {}
    pending = sorted(_pending_rows(tick, bundle, answers), key=lambda row: (row.since, row.pod))
    advice, freed = tend_requests(tick, resizer, bundle, snapshot, before.advice)
    overview = Overview(
        at=tick.now,
        region=facts.cluster.region,
        prices_of=market.priced_at,
        usd_per_hour=round(sum(node.usd_per_hour or 0 for node in nodes), 6),
        nodes=nodes,
        pools=[
            PoolRow(name=p.name, usage=dict(pool_usage(objects.nodes, p.name)), limits={**p.limits})
            for p in objects.node_pools
        ],
        pending_pods=len(pending),
        pending=pending[:_MOST_PENDING],
        reach=_reach(tick, snapshot, before.reach),
        advice=advice,
        not_scaling=before.not_scaling,
    )
    _enter_in_ledger(tick, overview, demand_usd_per_hour(snapshot, freed))
    return overview


def _node_rows(snapshot: Snapshot) -> Iterator[NodeRow]:
    bill, pods = Bill(snapshot), pods_by_node(snapshot.objects)
    nodes = sorted(snapshot.objects.nodes, key=lambda node: node.name)
    prices = bill.each(nodes)
    for node in nodes:
        yield NodeRow(
            name=node.name,
            node_pool=node.node_pool,
            agent_pool=node.agent_pool,
            vm_size=node.vm_size,
            zone=node.labels.get(labels.ZONE, ""),
            capacity_type=node.capacity_type,
            ready=node.ready,
            usd_per_hour=None if bill.list_price(node) is None else prices[node.name],
            pods=len(movers(pods[node.name])),
            allocatable=_shown(node.allocatable),
            requested=_shown(total(p.needs.requests for p in pods[node.name] if not p.finished)),
        )


def _shown(amounts: Resources) -> dict[str, int]:
    return {name: amounts.get(name, 0) for name in (CPU, MEMORY, PODS)}


def _pending_rows(tick: Tick, bundle: Bundle, answers: Answers) -> Iterator[PendingRow]:
    """With the loop's own reasons, which know of quota and shortages."""
    reasons = {
        key: (each.get("code") or _CODES[each["outcome"]], each["reason"])
        for key, each in answers.items()
    }
    for written in (pod for pod in bundle.of("Pod", PodObject) if not pod.spec.node_name):
        if (pod := written.model()).wants_node and pod.unschedulable:
            code, reason = reasons.get(pod.key, ("new", "The loop has not planned it yet."))
            since = written.metadata.creation_timestamp or tick.now
            yield PendingRow(pod=pod.key, since=since, code=code, reason=reason)


def _reach(tick: Tick, snapshot: Snapshot, known: Reach | None) -> Reach:
    objects, settings = snapshot.objects, tick.policy.disruption
    pods = [
        (p.node, p.needs.amounts, p.ready, p.do_not_disrupt, p.safe_to_evict) for p in objects.pods
    ]
    nodes = [(node.name, node.ready, node.cordoned) for node in objects.nodes]
    rules = (objects.node_pools, objects.pod_budgets, objects.overlays, tick.policy)
    own = digest([pods, nodes, rules])
    if known and not worth_planning_again(objects, tick.now - known.at, known.digest != own):
        return known
    with tick.renewing_lease():
        outlook = reach(snapshot, settings, tick.now)
    staying = list(outlook.layout.nodes.values())
    return Reach(
        at=tick.now,
        digest=own,
        usd_per_hour=round(sum(outlook.layout.bill.each(staying).values()), 6),
        kept={each.node: each.reason for each in outlook.kept},
        going=[name for series in outlook.series for name in series.removed],
    )


def _enter_in_ledger(tick: Tick, overview: Overview, demand: float) -> None:
    store, settings = tick.ports.store, tick.settings
    own = own_usd_per_hour(settings, len(Registry(store).clusters()))
    sample = Sample(tick.now, overview.usd_per_hour, overview.reachable_usd_per_hour, demand, own)
    has_acted = tick.acting or bool(tick.agenda.lines_taken)
    period = timedelta(seconds=max(settings.sample_seconds, settings.tick_seconds))

    def enter(ledger: Ledger | None) -> Ledger:
        ledger = ledger or Ledger()
        ledger.record(sample, has_acted, period * _SAMPLES_MISSED)
        return ledger

    stored_ledger(store, tick.cluster).update(enter, strict=True)
