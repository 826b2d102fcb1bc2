"""Finds whatever else answers pending pods, and whatever else stops a launch."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from nodesmith.control.ports import Forbidden, Kubernetes
from nodesmith.control.report import Note
from nodesmith.control.state import Facts, held
from nodesmith.control.tick import Tick
from nodesmith.model import labels
from nodesmith.model.phrases import some

# Each controller's leader-election Lease, and the `app` labels that its charts use.
_CONTROLLERS = {
    "Karpenter": ("karpenter-leader-election", labels.KARPENTER_APPS),
    "A self-hosted cluster autoscaler": ("cluster-autoscaler", labels.AUTOSCALER_APPS),
}
# Long enough to bridge a restart, or a change of leader. A clock may be as far ahead.
_LEASE_OUTLASTS = timedelta(minutes=2)
_SYSTEM = "kube-system"


class Provisioner(NamedTuple):
    """A pod or a Lease that looks like a self-hosted Karpenter's or cluster autoscaler's."""

    controller: str
    kind: str
    namespace: str
    name: str
    is_believed: bool
    # False if the app's role may not read who can change nodes.
    is_checked: bool = True

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


def find_provisioners(kubernetes: Kubernetes, now: datetime) -> list[Provisioner]:
    """Return every sign of a self-hosted provisioner, and whether to believe it.

    A tenant can make any pod or Lease. So a sign counts only in kube-system, or in a namespace
    whose service accounts may change nodes, which only a cluster's administrator can grant.
    """
    found = list(dict.fromkeys(_signs(kubernetes, now)))
    others = {each.namespace for each in found} - {_SYSTEM}
    try:
        trusted = {_SYSTEM, *(kubernetes.may_change_nodes(others) if others else ())}
    except Forbidden:
        # Two provisioners do more harm than none, so whatever could be one counts.
        return [each._replace(is_checked=each.namespace == _SYSTEM) for each in found]
    return [each._replace(is_believed=each.namespace in trusted) for each in found]


def _signs(kubernetes: Kubernetes, now: datetime) -> Iterator[Provisioner]:
    """Yield each sign, believed if it could be true: the charts make a service account."""
    named = {app: controller for controller, (_, apps) in _CONTROLLERS.items() for app in apps}
    for key in labels.APP_KEYS:
        for pod in kubernetes.pods_labelled(key, list(named)):
            if pod.node and not pod.finished and (controller := named.get(pod.labels.get(key, ""))):
                could_be = pod.namespace == _SYSTEM or pod.service_account not in ("", "default")
                yield Provisioner(controller, "Pod", pod.namespace, pod.name, could_be)
    for controller, (lease, _) in _CONTROLLERS.items():
        for namespace, renewed in kubernetes.lease_renewals(lease).items():
            if abs(now - renewed) < _LEASE_OUTLASTS:
                yield Provisioner(controller, "Lease", namespace, lease, True)


def rival(tick: Tick, facts: Facts | None) -> str:
    if facts and facts.cluster.nap:
        return "Node auto-provisioning (NAP) is on"
    if facts and facts.autoscaled_pools:
        return f"The cluster autoscaler is on for agent pool {', '.join(facts.autoscaled_pools)}"
    found = find_provisioners(tick.kubernetes, tick.now)
    if doubted := some(str(each) for each in found if not each.is_believed):
        why = "nothing shows that its namespace may change nodes"
        tick.report.notice("warning", f"Named like a provisioner, and ignored, as {why}: {doubted}")
    believed = (each for each in found if each.is_believed)
    if (first := max(believed, key=lambda each: each.is_checked, default=None)) is None:
        return ""
    doubt = "; if that is untrue, run `nodesmith connect` again so that its rights can be checked"
    return f"{first.controller} is running ({first}{'' if first.is_checked else doubt})"


def launch_blocker(tick: Tick, facts: Facts) -> Note | None:
    if other := rival(tick, facts):
        fix = "turn it off, or set the policy's mode to observe"
        message = f"{other}, and would answer the same pods, so nodesmith launches nothing; {fix}."
        return Note(code="other-provisioner", message=message)
    if not facts.cluster.running:
        return Note(code="cluster-stopped", message="The cluster is stopped.")
    if facts.cluster.busy:
        message = f"The cluster is {facts.cluster.provisioning_state}, which blocks launches."
        return Note(code="cluster-busy", message=message)
    reason = held(tick.state.hold, tick.now)
    return Note(code="cluster-busy", message=reason) if reason else None
