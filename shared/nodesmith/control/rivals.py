"""Finds whatever else answers pending pods, and whatever else stops a launch."""

from datetime import timedelta

from nodesmith.control.report import Note
from nodesmith.control.state import Facts, held
from nodesmith.control.tick import Tick
from nodesmith.model import labels

# Each controller's leader-election Lease, and the `app` labels that its charts use.
_CONTROLLERS = {
    "Karpenter": ("karpenter-leader-election", labels.KARPENTER_APPS),
    "A self-hosted cluster autoscaler": ("cluster-autoscaler", labels.AUTOSCALER_APPS),
}
# Long enough to bridge a restart, or a change of leader.
_LEASE_OUTLASTS = timedelta(minutes=2)


def rival(tick: Tick, facts: Facts | None) -> str:
    if facts and facts.cluster.nap:
        return "Node auto-provisioning (NAP) is on"
    if facts and facts.autoscaled_pools:
        return f"The cluster autoscaler is on for agent pool {', '.join(facts.autoscaled_pools)}"
    known = [name for _, names in _CONTROLLERS.values() for name in names]
    apps = {
        pod.labels[key]
        for key in labels.APP_KEYS
        for pod in tick.kubernetes.pods_labelled(key, known)
        if pod.node and not pod.finished
    }
    for controller, (lease, names) in _CONTROLLERS.items():
        renewed = tick.kubernetes.lease_renewed(lease)
        if apps.intersection(names) or (renewed and tick.now - renewed < _LEASE_OUTLASTS):
            return f"{controller} is running"
    return ""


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
