"""One look at a cluster's new nodes. They register and turn Ready faster than the timer comes."""

from nodesmith.control.holding import hold_new_nodes, hold_on, is_up, needs_guiding
from nodesmith.control.ports import Ports
from nodesmith.control.registry import Registry
from nodesmith.control.state import ClusterState, stored_state
from nodesmith.model.policy import ClusterId


def state_to_watch(ports: Ports, cluster: ClusterId) -> ClusterState | None:
    """None unless a launch is in flight whose pods are yet to be guided."""
    state = stored_state(ports.store, cluster).load()
    if state is None or all(claim.guided for claim in state.in_flight()):
        return None
    policy = Registry(ports.store).policy(cluster)
    return state if policy and needs_guiding(policy.spec, state) else None


def look(ports: Ports, cluster: ClusterId, state: ClusterState) -> bool:
    """Holds the nodes that have registered. True if one has come up, and waits for the loop."""
    kubernetes = ports.kubernetes(cluster)
    nodes = kubernetes.new_nodes()
    hold_new_nodes(kubernetes, state, nodes, ports.clock.now())
    guided = {claim.node for claim in state.claims() if claim.guided}
    return any(is_up(node) and hold_on(node) and node.name not in guided for node in nodes)
