"""A scheduler that spreads pods, and knows nothing of the plan or of the planner's census."""

import copy
from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from nodesmith.model.nodes import Node
from nodesmith.model.pods import Needs, Pod
from nodesmith.model.quantity import CPU, MEMORY, total
from nodesmith.model.requirements import term_matches
from nodesmith.model.topology import PodSelector, Spread
from nodesmith.sandbox.kubectl import Object
from nodesmith.scheduling.taints import CORDON, SOFT, untolerated

UNSCHEDULABLE = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]


def admits(node: Node, needs: Needs) -> bool:
    """By all the taints that it has now, and not only those that the planner expects to last."""
    taints = (*node.taints, CORDON) if node.cordoned else node.taints
    return _is_selected(node, needs) and untolerated(taints, needs.tolerations) is None


class Scheduler:
    def __init__(self, nodes: Sequence[Node], pods: Sequence[Pod]) -> None:
        self._nodes = {node.name: node for node in nodes}
        self._placed = [pod for pod in pods if pod.holds_room_on in self._nodes]
        self._repelling = [pod for pod in self._placed if pod.needs.anti_affinity]
        self._used: dict[str, dict[str, int]] = {name: {} for name in self._nodes}
        for pod in self._placed:
            self._use(pod, pod.holds_room_on)

    def try_pod(self, body: Object, pod: Pod) -> bool:
        """Whether it has changed the pod."""
        if node := self._nodes.get(pod.nominated_node):
            # Its room has been kept, so it only waits for the node to admit it.
            fits = all(
                self._used[node.name][r] <= node.allocatable.get(r, 0) for r in pod.needs.requests
            )
            if not (pod.unschedulable and fits and admits(node, pod.needs)):
                return False
            body["spec"]["nodeName"] = body["status"].pop("nominatedNodeName")
        elif not pod.wants_node:
            return False
        elif best := self._best(pod):
            body["spec"]["nodeName"] = best
            self._use(pod, best)
            self._placed.append(placed := structs.replace(pod, node=best))
            self._repelling += [placed] * bool(pod.needs.anti_affinity)
        elif pod.unschedulable:
            return False
        body["status"]["conditions"] = (
            [] if "nodeName" in body["spec"] else copy.deepcopy(UNSCHEDULABLE)
        )
        return True

    def _use(self, pod: Pod, name: str) -> None:
        self._used[name] = total([self._used[name], pod.needs.requests])

    def _best(self, pod: Pod) -> str:
        scores, requests = {}, pod.needs.requests
        for name, node in self._nodes.items():
            used = self._used[name]
            shares = {
                r: (used.get(r, 0) + n) / (node.allocatable.get(r) or 0.1)
                for r, n in requests.items()
            }
            if max(shares.values()) <= 1 and admits(node, pod.needs):
                shunned = untolerated(node.taints, pod.needs.tolerations, SOFT) is not None
                scores[name] = (shunned, shares.get(CPU, 0) + shares.get(MEMORY, 0))
        ranked = sorted(scores, key=scores.__getitem__)
        return next((name for name in ranked if self._suits(pod, self._nodes[name])), "")

    def _suits(self, pod: Pod, node: Node) -> bool:
        def near(other: Pod, key: str) -> bool:
            theirs = self._nodes[other.holds_room_on].labels
            return key in node.labels and theirs.get(key) == node.labels[key]

        for other in self._repelling:
            if any(
                not t.weight and _picks(t.pods, pod) and near(other, t.key)
                for t in other.needs.anti_affinity
            ):
                return False
        for term in (term for term in pod.needs.anti_affinity if not term.weight):
            if any(_picks(term.pods, other) and near(other, term.key) for other in self._placed):
                return False
        for term in (term for term in pod.needs.affinity if not term.weight):
            wanted = [other for other in self._placed if _picks(term.pods, other)]
            if not (
                any(near(other, term.key) for other in wanted) if wanted else _picks(term.pods, pod)
            ):
                return False
        return all(self._is_even(pod, node, spread) for spread in pod.needs.spreads if spread.hard)

    def _is_even(self, pod: Pod, node: Node, spread: Spread) -> bool:
        nodes = (
            n for n in self._nodes.values() if spread.key in n.labels and _is_selected(n, pod.needs)
        )
        domains = {each.name: each.labels[spread.key] for each in nodes}
        others = (p for p in self._placed if _picks(spread.pods, p) and not p.terminating)
        counts = Counter(domains.get(other.holds_room_on) for other in others)
        least = min((counts[domain] for domain in domains.values()), default=0)
        after = counts[domains.get(node.name)] + _picks(spread.pods, pod)
        return node.name in domains and after - least <= spread.max_skew


def _is_selected(node: Node, needs: Needs) -> bool:
    return any(term_matches(term, node.labels) for term in needs.node_terms)


def _picks(selector: PodSelector, pod: Pod) -> bool:
    in_reach = pod.namespace in selector.namespaces or selector.namespace_labels == ()
    return in_reach and selector.labels is not None and term_matches(selector.labels, pod.labels)
