"""Follows each claim from launched through registered to ready, by looking at the nodes."""

from datetime import timedelta

from msgspec import structs

from nodesmith.control.agent_pools import labels_we_set
from nodesmith.control.pauses import (
    count_missing,
    count_ready,
    count_waste,
    forget_failures,
    strike,
)
from nodesmith.control.state import IN_FLIGHT, Claim, OwnPool, Phase
from nodesmith.control.tick import Tick
from nodesmith.disruption.emptiness import pods_by_node
from nodesmith.disruption.protection import occupant
from nodesmith.model.duration import format_duration
from nodesmith.model.labels import IN_SERVICE
from nodesmith.model.nodes import Node
from nodesmith.scheduling.allocatable import observed_allocatable
from nodesmith.scheduling.taints import is_boot_taint

JOIN_DEADLINE = timedelta(minutes=15)
READY_DEADLINE = timedelta(minutes=10)


def match_nodes(tick: Tick) -> None:
    """A pool's VMs are alike, so a new node goes to the pool's oldest claim that has none."""
    for record in tick.state.pools.values():
        named = {claim.node for claim in record.claims}
        nodes = (
            n for n in tick.nodes.values() if n.agent_pool == record.name and n.name not in named
        )
        unnamed = (claim for claim in record.claims if not claim.node)
        for claim, node in zip(unnamed, nodes, strict=False):
            claim.node = node.name
        # The node may be the first sign that a PUT has arrived.
        for claim in (claim for claim in record.in_phase(Phase.INTENDED) if claim.node):
            tick.state.count_launch(claim, tick.now)


def follow_claims(tick: Tick) -> None:
    state, pods = tick.state, pods_by_node(tick.objects)
    state.learnt |= observed_allocatable(tick.nodes.values())
    landing = {guidance.node for guidance in state.guided.values()}
    for record in state.pools.values():
        for claim in record.claims:
            node = tick.nodes.get(claim.node)
            if record.handed_to:
                # Its nodes are only ever consolidated, and never given up on or relabelled.
                claim.phase = Phase.READY if node and claim.phase in IN_FLIGHT else claim.phase
            elif claim.node not in landing:
                if claim.phase is Phase.FAILED and occupant(pods[claim.node]):
                    # In use without its devices, so it is consolidated like any other node.
                    claim.awaited = []
                _advance(tick, record, claim, node)
            if node and claim.phase is not Phase.DELETING and not record.handed_to:
                with tick.attempt():
                    _decorate(tick, record, claim, node)
            if claim.phase is not Phase.READY or claim.node in tick.unseen:
                continue
            if occupant(pods[claim.node]):
                for workload in claim.workloads:
                    state.wasted.pop(workload, None)
                claim.empty_since, claim.pod_uids, claim.workloads = None, [], []
            else:
                claim.empty_since = claim.empty_since or tick.now
    forget_failures(tick)


def give_up_on(tick: Tick, claim: Claim, why: str, grace: timedelta = timedelta(0)) -> None:
    claim.phase, claim.failure, claim.deadline = Phase.FAILED, why, tick.now + grace
    claim.empty_since = None
    tick.report.act("failed", f"{claim.node or claim.name} no longer counts as capacity: {why}")


def _advance(tick: Tick, record: OwnPool, claim: Claim, node: Node | None) -> None:
    lacking = (
        _lacks(node, claim) if node else f"it did not join in {format_duration(JOIN_DEADLINE)}"
    )
    if claim.phase is Phase.REMOVING and not lacking:
        claim.failure = ""
    elif claim.phase is Phase.READY and node is None:
        give_up_on(tick, claim, "its Node object is gone", JOIN_DEADLINE)
    elif claim.phase in (*IN_FLIGHT, Phase.FAILED) and not lacking:
        if claim.phase is not Phase.FAILED:
            count_waste(tick, claim)
        claim.phase, claim.deadline, claim.failure, claim.bought_for = Phase.READY, None, "", {}
        claim.offers = {}
        count_ready(tick, record.node_pool, claim)
        tick.report.act("ready", f"{claim.node} is Ready")
    elif claim.phase in (Phase.INTENDED, Phase.LAUNCHED) and node:
        claim.phase, claim.deadline = Phase.REGISTERED, tick.now + READY_DEADLINE
        tick.report.act("registered", f"{claim.node} has joined the cluster")
    elif claim.phase in IN_FLIGHT and claim.deadline and tick.now >= claim.deadline:
        give_up_on(tick, claim, lacking)
        if node and _has_booted(node):
            count_missing(tick, claim, _missing(node, claim))
        else:
            strike(tick, record.node_pool, claim, lacking)


def _has_booted(node: Node) -> bool:
    return node.ready and not any(map(is_boot_taint, node.taints))


def _missing(node: Node, claim: Claim) -> list[str]:
    return [name for name in claim.awaited if not node.allocatable.get(name)]


def _lacks(node: Node, claim: Claim) -> str:
    if not _has_booted(node):
        return "it joined but did not become Ready"
    if missing := _missing(node, claim):
        return f"it does not offer {', '.join(missing)}; check that the device plugin runs on it"
    return ""


def _decorate(tick: Tick, record: OwnPool, claim: Claim, node: Node) -> None:
    wanted = labels_we_set(record) | ({IN_SERVICE: "true"} if claim.phase is Phase.READY else {})
    labels = {k: v for k, v in wanted.items() if k not in node.labels}
    annotations = {k: v for k, v in record.annotations.items() if k not in node.annotations}
    if labels or annotations:
        tick.kubernetes.add_metadata(node.name, labels, annotations)
        tick.nodes[node.name] = structs.replace(
            node, labels={**node.labels, **labels}, annotations={**node.annotations, **annotations}
        )
