"""Holds a new node with a taint before it is Ready, so that the scheduler cannot fill it unasked.

AKS never lets a pool's own taint be lifted, so this one is added after the node has registered.
That takes no lease: the taint carries its own deadline, and every run lifts one that is not due.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from nodesmith.control.ports import Kubernetes
from nodesmith.control.state import IN_FLIGHT, ClusterState
from nodesmith.model import labels
from nodesmith.model.digest import digest
from nodesmith.model.nodes import Node
from nodesmith.model.policy import PolicySpec
from nodesmith.model.taints import Taint, has_passed
from nodesmith.scheduling.taints import is_boot_taint

_LONGEST_HOLD = timedelta(minutes=5)


def needs_guiding(policy: PolicySpec, state: ClusterState) -> bool:
    """One kind of pod, or one node, leaves the scheduler no way to pack worse than the plan."""
    claims = state.in_flight()
    kinds = {kind for claim in claims for kind in claim.bought_for}
    return policy.guides_pods and min(len(claims), len(kinds)) > 1


def hold_new_nodes(
    kubernetes: Kubernetes, state: ClusterState, nodes: Iterable[Node], now: datetime
) -> dict[str, Taint]:
    """Returns the taints that it has set, by node."""
    taints = {}
    for node in nodes:
        if not (is_up(node) or hold_on(node)) and _is_expected(state, node):
            # The value differs between nodes, so that a pod can tolerate just one.
            value = f"{int((now + _LONGEST_HOLD).timestamp())}-{digest(node.name, 8)}"
            taints[node.name] = Taint(labels.HELD, "NoSchedule", value)
            kubernetes.add_taint(node.name, taints[node.name])
    return taints


def hold_on(node: Node) -> Taint | None:
    return next((taint for taint in node.taints if taint.key == labels.HELD), None)


def is_overdue(hold: Taint, now: datetime) -> bool:
    return has_passed(hold.value.partition("-")[0], now)


def is_up(node: Node) -> bool:
    """Whether it would take pods, but for our hold."""
    return node.ready and not any(is_boot_taint(t) and t.key != labels.HELD for t in node.taints)


def _is_expected(state: ClusterState, node: Node) -> bool:
    if (pool := state.pools.get(node.agent_pool)) is None:
        return False
    own = [claim for claim in pool.claims if claim.node == node.name]
    claims = own or [claim for claim in pool.claims if not claim.node]
    coming = [claim for claim in claims if claim.phase in IN_FLIGHT and not claim.guided]
    # A device plugin seldom tolerates every taint, and the node is of no use without it.
    return bool(coming) and not any(claim.awaited for claim in coming)
