"""What a cluster could cost if nodesmith had every user node, whoever scales it today."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta

from msgspec import structs

from nodesmith.disruption.outlook import Outlook
from nodesmith.disruption.planner import plan_moves
from nodesmith.disruption.situation import Situation
from nodesmith.disruption.tidying import as_planned
from nodesmith.model import labels
from nodesmith.model.catalog import parse_size_name
from nodesmith.model.maintenance import Disruption
from nodesmith.model.nodepools import NodeClass, NodePool
from nodesmith.model.nodes import Node
from nodesmith.model.requirements import Requirement
from nodesmith.model.snapshot import Objects, Snapshot

_STAND_IN = "(agent pool)"
_PLATFORM_DOMAINS = ("kubernetes.io", "k8s.io", "azure.com", "karpenter.sh", "nodesmith.io")
_PLATFORM_LABELS = ("agentpool", "storageprofile", "storagetier", "accelerator")
_PLAN_LASTS, _REST_FOR_EACH_POD = timedelta(hours=6), timedelta(seconds=1)


def reach(snapshot: Snapshot, settings: Disruption, now: datetime) -> Outlook:
    """Whatever only needs time is taken to have had it. Protected pods stay where they are."""
    snapshot = as_if_managed(as_planned(snapshot, settings))
    pools = tuple(
        structs.replace(pool, consolidate_after=pool.consolidate_after and timedelta(0))
        for pool in snapshot.objects.node_pools
    )
    snapshot = structs.replace(
        snapshot, objects=structs.replace(snapshot.objects, node_pools=pools)
    )
    return plan_moves(Situation(snapshot, now, structs.replace(settings, min_node_age="0s")))


def worth_planning_again(objects: Objects, age: timedelta, has_changed: bool) -> bool:
    """A plan that is only shown is made the less often, the longer it takes."""
    rest = min(_REST_FOR_EACH_POD * len(objects.pods) * (len(objects.pods) > 100), _PLAN_LASTS)
    return not timedelta(0) <= age < (rest if has_changed else _PLAN_LASTS)


def as_if_managed(snapshot: Snapshot) -> Snapshot:
    """Each user pool that no NodePool governs gets one, for the same kind of machine."""
    objects, members = snapshot.objects, dict[str, list[Node]]()
    for node in objects.nodes:
        is_linux = node.labels.get(labels.OS, "linux") == "linux"
        if is_linux and node.labels.get(labels.MODE) == "user" and not node.governor:
            members.setdefault(f"{node.agent_pool} {_STAND_IN}", []).append(node)
    handed = {node.name: name for name, own in members.items() for node in own}
    nodes = (structs.replace(n, handed_to=handed.get(n.name, n.handed_to)) for n in objects.nodes)
    known = {each.name for each in objects.node_classes}
    pools = (*objects.node_pools, *(_stand_in(name, own) for name, own in members.items()))
    classes = [NodeClass(name) for name in sorted({pool.node_class for pool in pools} - known)]
    objects = structs.replace(
        objects,
        nodes=tuple(nodes),
        node_pools=pools,
        node_classes=(*objects.node_classes, *classes),
    )
    return structs.replace(snapshot, objects=objects)


def _stand_in(name: str, nodes: list[Node]) -> NodePool:
    first = nodes[0]
    shared = {
        key: value
        for key, value in first.labels.items()
        if _is_users(key) and all(node.labels.get(key) == value for node in nodes)
    }
    taints = (t for t in first.taints if _is_users(t.key) and all(t in n.taints for n in nodes))
    return NodePool(
        name, _STAND_IN, tuple(_requirements(nodes)), labels=shared, taints=tuple(taints)
    )


def _is_users(key: str) -> bool:
    return key not in _PLATFORM_LABELS and not key.rpartition("/")[0].endswith(_PLATFORM_DOMAINS)


def _requirements(nodes: list[Node]) -> Iterator[Requirement]:
    first = nodes[0]
    kind = Requirement(labels.SKU + "name", "In", (first.vm_size,))
    with suppress(ValueError):
        if (family := parse_size_name(first.vm_size).family) in "DEF":
            kind = Requirement(labels.SKU + "family", "In", (family,))
    yield kind
    yield Requirement(labels.ARCH, "In", (first.labels.get(labels.ARCH, "amd64"),))
    yield Requirement(labels.CAPACITY_TYPE, "In", (first.capacity_type,))
    zones = {node.labels.get(labels.ZONE, labels.NO_ZONE) for node in nodes}
    if labels.NO_ZONE not in zones:
        yield Requirement(labels.ZONE, "In", tuple(sorted(zones)))
