"""Has NAP launch a chosen machine, through a static NodePool.

Each has one replica, so that its node can be removed by name, and not by lowering a count.
"""

from collections.abc import Iterable

from msgspec import structs

from nodesmith.control.agenda import Drain, Replacement
from nodesmith.control.tick import Tick
from nodesmith.disruption.protection import Kept
from nodesmith.disruption.replicas import movers
from nodesmith.model import labels
from nodesmith.model.digest import digest
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Objects

_OWNER, _SOURCE = "nodesmith.io/owner", "nodesmith.io/source-nodepool"


def sources(tick: Tick) -> dict[str, str]:
    """By static NodePool of ours: the NodePool that it stands in for."""
    owner = digest(tick.cluster.key)
    own = (
        p for p in tick.objects.node_pools if p.own_annotations.get(_OWNER) == owner and p.static
    )
    return {pool.name: pool.own_annotations.get(_SOURCE, "") for pool in own}


def as_of_their_sources(tick: Tick, objects: Objects) -> Objects:
    """So that their nodes count against the source's limits and budgets."""
    if not (source_of := sources(tick)):
        return objects
    nodes = (
        structs.replace(n, labels={**n.labels, labels.NODE_POOL: source_of[n.node_pool]})
        if n.node_pool in source_of
        else n
        for n in objects.nodes
    )
    pools = (pool for pool in objects.node_pools if pool.name not in source_of)
    return structs.replace(objects, nodes=tuple(nodes), node_pools=tuple(pools))


def nap_keeper(tick: Tick, node: Node, pods: Iterable[Pod]) -> Kept | None:
    if node.node_pool in sources(tick):
        return None
    always = tick.policy.disruption.rebalance == "in-windows" and tick.agenda.rebalance != "undo"
    if not (always or tick.agenda.rebalance == "asked"):
        return Kept(node.name, "nap", "it is NAP's; `nodesmith rebalance` hands it over")
    for pod in (*movers(pods), *tick.objects.daemon_sets):
        terms = (r for term in pod.needs.node_terms for r in term if r.key == labels.NODE_POOL)
        if any(node.node_pool in each.values and each.operator == "In" for each in terms):
            why = f"{pod.key} selects NodePool {node.node_pool} by name, which a static pool lacks"
            return Kept(node.name, "selects-nodepool", why)
    return None


def static_pool_name(drain: Drain, replacement: Replacement) -> str:
    return f"ns-{digest(drain.claim_key(replacement), 10)}"


def ensure_static_pool(tick: Tick, name: str, replacement: Replacement, region: str) -> bool:
    """False if the source is gone."""
    if (source := tick.kubernetes.read("NodePool", replacement.node_pool)) is None:
        return False
    shape, template = replacement.shape, source["spec"]["template"]
    written = template["spec"].get("requirements", [])
    keys = {each["key"] for each in written}
    chosen = {key: value for key, value in replacement.labels.items() if key in keys} | {
        labels.SKU + "name": shape.vm_size,
        labels.ZONE: labels.zone_label(region, shape.zone),
        labels.CAPACITY_TYPE: shape.capacity_type,
    }
    # One size cannot meet minValues.
    template["spec"]["requirements"] = [
        *({k: v for k, v in each.items() if k != "minValues"} for each in written),
        *({"key": key, "operator": "In", "values": [value]} for key, value in chosen.items()),
    ]
    budgets = source["spec"].get("disruption", {}).get("budgets")
    theirs = source["metadata"].get("annotations", {})
    annotations = {_OWNER: digest(tick.cluster.key), _SOURCE: replacement.node_pool}
    annotations |= {key: value for key, value in theirs.items() if key == labels.OUR_BUDGETS}
    tick.kubernetes.create(
        {
            "apiVersion": "karpenter.sh/v1",
            "kind": "NodePool",
            "metadata": {"name": name, "annotations": annotations},
            "spec": {
                "replicas": 1,
                "template": template,
                "disruption": {"consolidateAfter": "Never"}
                | ({} if budgets is None else {"budgets": budgets}),
            },
        }
    )
    return True


def delete_nap_node(tick: Tick, node: Node) -> None:
    """NAP's finalizer takes the VM along."""
    if node.node_pool in sources(tick):
        tick.kubernetes.delete("NodePool", node.node_pool)
    elif labels.NODE_CLASS in node.labels:
        tick.kubernetes.delete_node(node.name)


def drop_unused_static_pools(tick: Tick, drain: Drain) -> None:
    """One with a Ready node, or with any node in a pause, is left for the review to drain."""
    tick.objects = tick.kubernetes.objects(with_pods=False)
    in_use = {node.node_pool for node in tick.objects.nodes if node.ready or tick.policy.paused}
    for name in (static_pool_name(drain, each) for each in drain.step.launch):
        if name in sources(tick) and name not in in_use:
            tick.kubernetes.delete("NodePool", name)
