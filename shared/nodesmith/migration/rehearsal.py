"""Tries a migration's moves on paper, with the planner that will make them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec import structs

from nodesmith.disruption.layout import Layout
from nodesmith.disruption.replicas import movers
from nodesmith.disruption.situation import Situation
from nodesmith.disruption.tidying import without_steering
from nodesmith.migration.evidence import Evidence
from nodesmith.model.nodepools import NodeClass, NodePool
from nodesmith.model.pods import BUFFER, Needs, Pod
from nodesmith.model.quantity import CPU, MEMORY
from nodesmith.model.snapshot import NodeModel
from nodesmith.provisioning.plan import NewNode
from nodesmith.scheduling.refusal import Refusal


@dataclass(frozen=True)
class Supply:
    """What can launch nodes for the pods that move."""

    pools: Sequence[NodePool] = ()
    classes: Sequence[NodeClass] = ()
    model: NodeModel = NodeModel.NAP


@dataclass(frozen=True)
class Rehearsal:
    launch: Sequence[NewNode] = ()
    homeless: Sequence[tuple[Pod, Refusal]] = ()


def pods_leaving(evidence: Evidence, nodes: Collection[str], pools: Collection[str]) -> list[Pod]:
    """Those on the nodes. In files, also those that may be in the agent pools, for all we know."""
    known, whole = {node.name for node in evidence.objects.nodes}, evidence.objects.is_whole
    prefixes = tuple(f"aks-{name}-" for name in pools)

    def leaves(pod: Pod) -> bool:
        if pod.node in known or whole:
            return pod.node in nodes
        return pod.node.startswith(prefixes) if pod.node else bool(pools)

    return list(filter(leaves, movers(evidence.objects.pods)))


def rehearse(
    evidence: Evidence,
    pods: Sequence[Pod],
    closed: Collection[str],
    supply: Supply,
    headroom_percent: int = 0,
    with_quota: bool = False,
) -> Rehearsal:
    """`closed` nodes take no pod."""
    if not pods:
        return Rehearsal()
    objects, snapshot = evidence.objects, evidence.snapshot
    known = {node.name for node in objects.nodes}
    defined = {each.name for each in supply.classes}
    assumed = (NodeClass(name) for name in sorted({p.node_class for p in supply.pools} - defined))
    objects = structs.replace(
        objects,
        nodes=tuple(map(without_steering, objects.nodes)),
        node_pools=tuple(supply.pools),
        node_classes=(*supply.classes, *assumed),
    )
    snapshot = structs.replace(
        snapshot,
        objects=objects,
        node_model=supply.model,
        catalog=snapshot.catalog if with_quota else structs.replace(snapshot.catalog, quota={}),
    )
    unplaced = [structs.replace(pod, node="", gated=False) for pod in pods if pod.node not in known]
    result = Layout(Situation(snapshot, evidence.now)).rehouse(
        sorted({pod.node for pod in pods} & known),
        closed,
        supply.pools,
        [*unplaced, *_spares(pods, headroom_percent)],
    )
    homeless = [(pod, refusal) for pod, refusal in result.homeless if not pod.is_headroom]
    return Rehearsal(list(result.launch.values()), homeless)


def _spares(pods: Sequence[Pod], percent: int) -> list[Pod]:
    """Copies of that share of the pods, from the largest on: the scheduler packs loosely."""

    def size(pod: Pod) -> tuple[int, int, str]:
        return -pod.needs.requests.get(CPU, 0), -pod.needs.requests.get(MEMORY, 0), pod.key

    ranked, count = sorted(pods, key=size), -(-len(pods) * percent // 100)
    chosen = (ranked[index * len(ranked) // count].needs for index in range(count))
    loose = (Needs(n.amounts, n.node_terms, tolerations=n.tolerations, priority=-1) for n in chosen)
    return [Pod("", f"spare-{i}", needs, owner_kind=BUFFER) for i, needs in enumerate(loose)]
