"""Taints against tolerations."""

from collections.abc import Iterable, Sequence

from nodesmith.model import labels
from nodesmith.model.nodes import Node
from nodesmith.model.taints import Taint, Toleration

HARD = ("NoSchedule", "NoExecute")
SOFT = ("PreferNoSchedule",)

CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")
NOT_READY = Taint("node.kubernetes.io/not-ready", "NoSchedule")

# Every node has these for a while, and loses them without help.
_BOOT_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cilium.io/agent-not-ready",
    "karpenter.sh/unregistered",
    "readiness.k8s.io/",
    labels.HELD,
)


def untolerated(
    taints: Iterable[Taint], tolerations: tuple[Toleration, ...], effects: tuple[str, ...] = HARD
) -> Taint | None:
    for taint in taints:
        if taint.effect in effects and not any(t.tolerates(taint) for t in tolerations):
            return taint
    return None


def is_boot_taint(taint: Taint) -> bool:
    return taint.key.startswith(_BOOT_TAINTS)


def is_among(taint: Taint, taints: Iterable[Taint]) -> bool:
    """Kubernetes tells taints apart by key and effect, whatever their values."""
    return any((taint.key, taint.effect) == (other.key, other.effect) for other in taints)


def lasting_taints(node: Node, startup_taints: Sequence[Taint]) -> tuple[Taint, ...]:
    """The taints that pods will have to tolerate once the node has started."""
    taints = (*node.taints, CORDON) if node.cordoned else node.taints
    if not node.starting:
        return taints if node.ready or NOT_READY in taints else (*taints, NOT_READY)
    return tuple(t for t in taints if not is_boot_taint(t) and not is_among(t, startup_taints))
