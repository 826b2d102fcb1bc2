"""Reads the cluster: every pod if some need a node, and otherwise as few as will do."""

from bisect import bisect_right
from collections.abc import Sequence

from msgspec import structs

from nodesmith.control.refusals import may_wait, pods_digest, setting_digest
from nodesmith.control.report import Refused
from nodesmith.control.state import IN_FLIGHT, Phase
from nodesmith.control.tick import Tick
from nodesmith.disruption.protection import occupant
from nodesmith.manifests.unreadable import warnings_about
from nodesmith.model import labels
from nodesmith.model.finding import Subject
from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Objects

# Of the nodes that were last seen in use, so many are looked at in one run, or this share if more.
_NODES_IN_TURN, _SHARE_IN_TURN = 24, 0.05


def read_cluster(tick: Tick, refused: Refused | None = None) -> None:
    """Reads every pod if the scheduler has given up on some, unless `refused` still stands."""
    unbound = tick.kubernetes.unbound_pods()
    pending = [pod for pod in unbound if pod.unschedulable and _as_written(tick, pod).wants_node]
    pods = pods_digest(pending)
    waiting = refused is not None and refused.pods == pods and may_wait(tick, refused)
    whole = bool(pending) and not waiting
    objects = tick.kubernetes.objects(whole)
    setting = setting_digest(tick, objects) if pending else ""
    if refused and (refused.pods, refused.setting) != (pods, setting):
        refused = None
    if not whole and (objects.headroom or (pending and not refused)):
        whole, objects = True, tick.kubernetes.objects(True)
    tick.refusals_stand = bool(pending) and not whole
    if pending and whole:
        since = refused.since if refused else tick.now
        refused = Refused(pods=pods, setting=setting, since=since, planned_at=tick.now)
    tick.report.refused = refused
    tick.nodes = {node.name: node for node in objects.nodes}
    _take_in(tick, objects, objects.pods if whole else (*unbound, *_sample(tick)))


def read_whole(tick: Tick) -> None:
    """With all that a move depends on."""
    objects = tick.kubernetes.objects(True, for_moves=True)
    tick.nodes, tick.unseen = {node.name: node for node in objects.nodes}, set()
    _take_in(tick, objects, objects.pods)


def read_nodes(tick: Tick) -> None:
    tick.objects = tick.kubernetes.objects(False)
    tick.nodes = {node.name: node for node in tick.objects.nodes}
    tick.unseen = set(tick.nodes)


def _take_in(tick: Tick, objects: Objects, found: Sequence[Pod]) -> None:
    if found is not objects.pods:
        unreadable = [pod for pod in found if pod.unreadable]
        more = warnings_about(
            (Subject("Pod", p.name, p.namespace), p.unreadable) for p in unreadable
        )
        objects = structs.replace(objects, warnings=(*objects.warnings, *more))
    written = (_as_written(tick, pod) for pod in found)
    pods = tuple(pod for pod in written if pod.unschedulable or not pod.wants_node)
    tick.objects = structs.replace(objects, pods=pods)
    tick.report.pending_pods = sum(pod.wants_node for pod in pods)
    tick.unbound = {pod.uid for pod in found if not (pod.node or pod.terminating or pod.finished)}


def _as_written(tick: Tick, pod: Pod) -> Pod:
    """Without what we did to land it. A pod that we nominated still counts as pending."""
    if pod.is_placeholder:
        return structs.replace(pod, gated=True)  # It is for NAP to answer.
    guidance = tick.state.guided.get(pod.uid)
    if guidance and pod.nominated_node == guidance.node:
        pod = structs.replace(pod, nominated_node="")
    tolerations = pod.needs.tolerations
    if any(each.key == labels.HELD for each in tolerations):
        own = tuple(each for each in tolerations if each.key != labels.HELD)
        pod = structs.replace(pod, needs=structs.replace(pod.needs, tolerations=own))
    return pod


def _sample(tick: Tick) -> list[Pod]:
    """Enough to tell which of some nodes are empty. The others go into `tick.unseen`."""
    state = tick.state
    claims = state.claims()
    if tick.acting:
        ours = (name for name, node in tick.nodes.items() if node.agent_pool in state.pools)
        settled = {c.node for c in claims if c.phase is Phase.READY and not c.empty_since}
        settled -= tick.agenda.leaving()
        names = {*ours, *(claim.node for claim in claims if claim.phase not in IN_FLIGHT)} - {""}
    else:
        names = {
            name for name, node in tick.nodes.items() if node.labels.get(labels.MODE) == "user"
        }
        settled = names - set(state.seen_empty)

    in_use = sorted(names & settled)
    turn = max(_NODES_IN_TURN, int(len(in_use) * _SHARE_IN_TURN))
    if len(in_use) > turn:
        start = bisect_right(in_use, tick.report.last_looked_at)
        in_use = (in_use[start:] + in_use[:start])[:turn]
        tick.report.last_looked_at = in_use[-1]
    pods = {name: tick.kubernetes.glance_at(name) for name in sorted({*in_use, *names - settled})}
    tick.unseen = tick.nodes.keys() - pods.keys()
    state.seen_empty = [] if tick.acting else [n for n in pods if not occupant(pods[n])]
    return [pod for own in pods.values() for pod in own]
