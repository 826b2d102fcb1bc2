"""The pods by which a migration's wave has NAP launch its nodes first, and keep them."""

from collections.abc import Container

from nodesmith.control.agenda import Replacement
from nodesmith.control.draining.work import Work
from nodesmith.model import labels
from nodesmith.model.digest import digest
from nodesmith.model.nodes import Node


def placeholders_node(work: Work, each: Replacement) -> Node | None:
    """Once it is in service."""
    tick, name = work.tick, _name(work, each)
    if pod := next(
        (p for p in tick.kubernetes.pods_in(labels.OWN_NAMESPACE) if p.name == name), None
    ):
        node = tick.nodes.get(pod.node)
        return node if node and node.ready and not node.starting else None
    work.save()
    lapses = work.lapses + work.drain_lasts
    metadata = {
        "name": name,
        "namespace": labels.OWN_NAMESPACE,
        "labels": {labels.PLACEHOLDER: f"{int(lapses.timestamp())}.{work.drain.id}"},
        "annotations": {labels.DO_NOT_DISRUPT: "true"},
    }
    tick.kubernetes.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": each.placeholder}
    )
    return None


def drop_placeholders(work: Work, but_on: Container[str] = ()) -> None:
    kubernetes = work.tick.kubernetes
    own = {_name(work, each) for each in work.drain.step.launch if each.placeholder}
    for pod in kubernetes.pods_in(labels.OWN_NAMESPACE) if own else ():
        if pod.name in own and pod.node not in but_on:
            kubernetes.delete_pod(pod, 0)


def _name(work: Work, each: Replacement) -> str:
    return f"placeholder-{digest(work.drain.claim_key(each), 10)}"
