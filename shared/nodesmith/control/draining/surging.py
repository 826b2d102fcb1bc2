"""Lets a Deployment's pod serve until its successor does.

A pod that loses its template hash leaves its ReplicaSet, which starts another, and stays in its
Services. The Deployment is not written to, so an HPA or a GitOps tool has nothing to undo.
"""

from datetime import datetime

from nodesmith.control.ports import Kubernetes
from nodesmith.model.labels import RELEASED, RELEASED_UID, TEMPLATE_HASH
from nodesmith.model.pods import Pod


def release(kubernetes: Kubernetes, pod: Pod, deadline: datetime) -> None:
    if own := pod.labels.get(TEMPLATE_HASH):
        mark = f"{int(deadline.timestamp())}.{own}"
        kubernetes.label_pod(pod, {TEMPLATE_HASH: None, RELEASED: mark, RELEASED_UID: pod.uid})


def readopt(kubernetes: Kubernetes, pod: Pod) -> None:
    """Its ReplicaSet then has a pod too many, and drops one that is not Ready before any other."""
    if not (own := pod.released_from) or pod.terminating:
        return
    if kubernetes.has_replica_set(pod.namespace, own):
        kubernetes.label_pod(pod, {TEMPLATE_HASH: own, RELEASED: None, RELEASED_UID: None})
    elif pod.labels.get(RELEASED_UID) == pod.uid:
        kubernetes.evict(pod)  # Its Deployment has been deleted, and would have taken it along.
