"""Sends a pod that fails on a replacement node back to the old node, which is still there.

The pod is down already, so this waits for no window. The stop switch and its PDB still hold.
"""

from collections.abc import Iterable
from datetime import timedelta

from nodesmith.control.draining.evicting import workloads_pods
from nodesmith.control.draining.work import Work
from nodesmith.control.ports import Eviction
from nodesmith.control.reading import read_nodes
from nodesmith.disruption.protection import protection
from nodesmith.disruption.replicas import workload_of
from nodesmith.model import labels
from nodesmith.model.pods import Pod

_RETURN_LASTS = timedelta(minutes=5)


def plan_return(work: Work, failing: Iterable[Pod]) -> None:
    """Note the workloads to send back. One whose old pod still serves needs nothing."""
    drain, pods = work.drain, workloads_pods(work)
    evicted = {mover.workload for mover in drain.movers.values() if mover.evicted}
    own = {workload_of(pod) for pod in failing if pod.node} & evicted
    drain.returning = {workload: len(pods[workload]) for workload in sorted(own)}
    drain.deadline = work.tick.now + _RETURN_LASTS


def is_returning(work: Work) -> bool:
    """Evict the failing pods from the new nodes, and say whether any has yet to land elsewhere."""
    tick, drain = work.tick, work.drain
    if not drain.returning or tick.now >= drain.deadline:
        return False
    for key in (labels.QUEUED, labels.WAITING):
        work.untaint(drain.step.remove, key)
    pods = workloads_pods(work)
    read_nodes(tick)
    own = (pod for workload in drain.returning for pod in pods[workload])
    failing = [pod for pod in own if _fails_on_new_node(work, pod)]
    if failing:
        drain.reserved = sorted({*drain.reserved, *(pod.node for pod in failing)})
        work.save()
        work.taint(drain.reserved, labels.RESERVED)
    drain.waits_for = "a pod that failed is going back to its old node"
    for pod in failing:
        tick.keep_lease()
        if not tick.reread_policy() or tick.policy.paused or not tick.acting:
            return False
        if tick.kubernetes.evict(pod) is Eviction.DONE:
            work.count_eviction(pod, workload_of(pod), len(pods[workload_of(pod)]))
        else:
            drain.waits_for = f"a PodDisruptionBudget does not let pod {pod.key} go back"
    bound = {
        workload: sum(bool(pod.node) for pod in pods[workload]) for workload in drain.returning
    }
    return bool(failing) or any(bound[name] < count for name, count in drain.returning.items())


def _fails_on_new_node(work: Work, pod: Pod) -> bool:
    tick, drain = work.tick, work.drain
    node = tick.nodes.get(pod.node)
    if pod.ready or node is None or node.name in drain.step.remove:
        return False
    is_current = node.agent_pool in tick.state.pools.keys() - tick.agenda.outdated.keys()
    is_new = node.name in drain.launched.values() or is_current
    is_guarded = (kept := protection(node, [pod], tick.now)) and kept.code == "do-not-disrupt"
    return is_new and pod.uid not in drain.unready_before and not is_guarded
