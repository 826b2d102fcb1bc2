"""What keeps a node from being treated as empty."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from nodesmith.model import labels
from nodesmith.model.duration import parse_duration
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod


class Kept(Struct, frozen=True):
    node: str
    code: str
    reason: str


def occupant(pods: Iterable[Pod]) -> Pod | None:
    """A pod counts from the moment that it is bound or nominated until it is gone."""
    return next((pod for pod in pods if not (pod.is_node_agent or pod.finished)), None)


def protection(node: Node, pods: Iterable[Pod], now: datetime) -> Kept | None:
    for key in (labels.DO_NOT_DISRUPT, labels.SCALE_DOWN_DISABLED):
        if node.annotations.get(key) == "true":
            return Kept(node.name, "do-not-disrupt", f"the node has the annotation {key}")
    for pod in pods:
        if not pod.finished and (key := _protecting_annotation(pod, now)):
            return Kept(node.name, "do-not-disrupt", f"pod {pod.key} has the annotation {key}")
    return None


def _protecting_annotation(pod: Pod, now: datetime) -> str:
    if not pod.safe_to_evict:
        return labels.SAFE_TO_EVICT
    if pod.do_not_disrupt == "true":
        return labels.DO_NOT_DISRUPT
    try:
        lasts = parse_duration(pod.do_not_disrupt)
    except ValueError:
        return ""
    in_force = lasts and (pod.started_at is None or now < pod.started_at + lasts)
    return labels.DO_NOT_DISRUPT if in_force else ""
