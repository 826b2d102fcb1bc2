"""The last step before any node is deleted: traffic and disks must have left it too.

Its DaemonSet pods are never evicted, so they work until the machine stops.
"""

from datetime import timedelta

from nodesmith.control.tick import Tick
from nodesmith.model import labels
from nodesmith.model.duration import parse_duration
from nodesmith.model.nodes import Node

# Kubernetes itself gives up on a detachment after six.
_VOLUMES_WAIT = timedelta(minutes=5)
_OURS = "nodesmith-"


def take_out_of_traffic(tick: Tick, node: Node) -> None:
    """Only once its pods have gone: with a local traffic policy, they are reached through it."""
    if labels.NOT_BALANCED not in node.labels:
        since = f"{_OURS}{int(tick.now.timestamp())}"
        tick.kubernetes.add_metadata(node.name, {labels.NOT_BALANCED: since}, {})


def put_back_in_traffic(tick: Tick, node: Node) -> None:
    if is_out_of_traffic(node):
        tick.kubernetes.add_metadata(node.name, {labels.NOT_BALANCED: None}, {})


def is_out_of_traffic(node: Node) -> bool:
    return node.labels.get(labels.NOT_BALANCED, "").startswith(_OURS)


def still_clearing(tick: Tick, node: Node, waited: timedelta) -> str:
    delay = parse_duration(tick.policy.disruption.load_balancer_delay)
    if waited < delay and any(service.load_balancer for service in tick.kubernetes.services()):
        return f"load balancers may still have connections to {node.name}"
    if waited < _VOLUMES_WAIT and (volumes := tick.kubernetes.volumes_attached(node.name)):
        return f"volume {volumes[0]} is still attached to {node.name}"
    return ""
