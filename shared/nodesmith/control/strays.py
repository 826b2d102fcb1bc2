"""Undoes edits of ours that have outlived their deadline. Each carries it, so state can be lost."""

import logging
from collections import Counter

from nodesmith.control.clearing import is_out_of_traffic, put_back_in_traffic
from nodesmith.control.draining.surging import readopt
from nodesmith.control.ports import KubernetesError
from nodesmith.control.state import Phase
from nodesmith.control.tick import Tick
from nodesmith.model import labels
from nodesmith.model.taints import has_passed

# Each takes requests, and one namespace must not hold up the review.
_MOST_IN_A_NAMESPACE = 50
_log = logging.getLogger("nodesmith")


def lift_stray_taints(tick: Tick) -> None:
    pools = tick.state.pools.values()
    going = {c.node for p in pools for c in p.in_phase(Phase.REMOVING, Phase.DELETING)}
    called_off = {(c.node, labels.REMOVING, c.called_off) for c in tick.state.claims()}
    for node in (node for node in tick.nodes.values() if node.name not in going):
        own = [taint for taint in node.taints if taint.key in labels.TIMED_TAINTS]
        with tick.attempt():
            for taint in own:
                is_called_off = (node.name, taint.key, taint.value) in called_off
                if is_called_off or has_passed(taint.value, tick.now):
                    tick.keep_lease()
                    if tick.kubernetes.lift_taint(node.name, taint):
                        tick.report.act("kept", f"A stray taint of ours is lifted from {node.name}")
            is_doomed = any(taint.key in (labels.REMOVING, labels.DRAINING) for taint in own)
            if is_out_of_traffic(node) and not is_doomed:
                put_back_in_traffic(tick, node)


def tidy_stray_pods(tick: Tick) -> None:
    """Give back released pods and delete placeholders that are overdue. Each fails alone."""
    kubernetes, tried = tick.kubernetes, Counter[str]()
    released = [pod for pod in kubernetes.pods_labelled(labels.RELEASED) if pod.released_from]
    released.sort(key=lambda pod: pod.labels.get(labels.RELEASED_UID) != pod.uid)
    placeholders = [p for p in kubernetes.pods_labelled(labels.PLACEHOLDER) if p.is_placeholder]
    for pod in (*placeholders, *released):
        mark = pod.labels[labels.PLACEHOLDER if pod.is_placeholder else labels.RELEASED]
        is_due = has_passed(mark.partition(".")[0], tick.now)
        if not is_due or tried[pod.namespace] == _MOST_IN_A_NAMESPACE:
            continue
        tried[pod.namespace] += 1
        try:
            if pod.is_placeholder:
                kubernetes.delete_pod(pod, 0)
            else:
                readopt(kubernetes, pod)
        except KubernetesError as error:
            _log.warning("%s: stray pod %s stays: %s", tick.cluster.name, pod.key, error)
