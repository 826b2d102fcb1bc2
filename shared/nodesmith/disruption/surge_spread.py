"""Spread across zones, for a pod whose successor starts while it still runs.

The scheduler counts both. It may then allow another zone, which leaves a gap once the pod is gone.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from nodesmith.disruption.neighbours import Neighbours
from nodesmith.model.labels import HOSTNAME
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.model.topology import PodSelector, Spread


def staying_in_their_domains(
    surging: Iterable[Pod],
    nodes: Mapping[str, Node],
    pods: Mapping[str, Sequence[Pod]],
    neighbours: Neighbours,
) -> set[str]:
    """Those whose successors are allowed beside them. It counts roughly; the rehearsal decides."""
    spreading = [pod for pod in surging if _wide_spreads(pod) and not _repels_widely(pod)]
    counts = _counts(spreading, nodes, pods, neighbours) if spreading else {}
    staying = set()
    for pod in spreading:
        labels = nodes[pod.node].labels
        own = [
            (counts[each.pods, each.key], labels[each.key], each.max_skew)
            for each in _wide_spreads(pod)
            if each.key in labels
        ]
        full = [(n, domain) for n, domain, skew in own if n[domain] + 1 - min(n.values()) > skew]
        for count, domain in full:
            count[min(sorted(count), key=count.__getitem__)] += 1
            count[domain] -= 1
        if not full:
            staying.add(pod.key)
    return staying


def _counts(
    spreading: Sequence[Pod],
    nodes: Mapping[str, Node],
    pods: Mapping[str, Sequence[Pod]],
    neighbours: Neighbours,
) -> dict[tuple[PodSelector, str], Counter[str]]:
    rules = {(each.pods, each.key) for pod in spreading for each in _wide_spreads(pod)}
    keys, concerned = {key for _, key in rules}, neighbours.concerned_by(spreading)
    domains = {key: {n.labels[key] for n in nodes.values() if key in n.labels} for key in keys}
    counts = {rule: Counter(dict.fromkeys(domains[rule[1]], 0)) for rule in rules}
    for name, node in nodes.items():
        for pod in (pod for pod in pods[name] if (pod.namespace, pod.name) in concerned):
            for selector in neighbours.selecting(pod):
                for key in keys & node.labels.keys():
                    if (selector, key) in counts:
                        counts[selector, key][node.labels[key]] += 1
    return counts


def _wide_spreads(pod: Pod) -> list[Spread]:
    return [each for each in pod.needs.spreads if each.hard and each.key != HOSTNAME]


def _repels_widely(pod: Pod) -> bool:
    return any(term.key != HOSTNAME for term in pod.needs.anti_affinity)
