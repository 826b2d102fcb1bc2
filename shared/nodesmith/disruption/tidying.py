"""Nodes as the planners should see them."""

from msgspec import structs

from nodesmith.model import labels
from nodesmith.model.maintenance import Disruption
from nodesmith.model.nodes import Node
from nodesmith.model.snapshot import Snapshot
from nodesmith.scheduling.node_labels import size_labels

_STEERING = (labels.QUEUED, labels.RESERVED)


def without_steering(node: Node) -> Node:
    """These taints of ours only steer pods while others move."""
    if not node.taints:
        return node
    taints = tuple(t for t in node.taints if t.key not in _STEERING)
    return structs.replace(node, taints=taints)


def with_governor(node: Node, settings: Disruption) -> Node:
    for handed in settings.handed_over:
        if handed.agent_pool == node.agent_pool:
            return structs.replace(node, handed_to=handed.node_pool)
    return node


def as_planned(snapshot: Snapshot, settings: Disruption) -> Snapshot:
    """A NodePool's node that was written by hand gets the labels that follow from its size."""
    sizes = {size.name.lower(): size for size in snapshot.catalog.sizes}
    nodes = []
    for node in snapshot.objects.nodes:
        if node.node_pool and (size := sizes.get(node.vm_size.lower())):
            node = structs.replace(node, labels={**size_labels(size), **node.labels})
        nodes.append(with_governor(without_steering(node), settings))
    return structs.replace(snapshot, objects=structs.replace(snapshot.objects, nodes=tuple(nodes)))
