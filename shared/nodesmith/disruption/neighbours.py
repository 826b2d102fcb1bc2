"""Which pods have a say in where others go."""

from collections.abc import Hashable, Iterable
from itertools import chain

from msgspec import structs

from nodesmith.model.labels import HOSTNAME, NODE_POOL
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Needs, Pod
from nodesmith.model.requirements import Requirement, Term, equal_to
from nodesmith.model.snapshot import Objects
from nodesmith.model.topology import PodSelector, PodTerm, Spread
from nodesmith.scheduling.selectors import SelectorIndex

_PORTS, _DISKS = "host ports", "shared disks"


def _terms(needs: Needs) -> tuple[PodTerm | Spread, ...]:
    return (*needs.affinity, *needs.anti_affinity, *needs.spreads)


class Neighbours:
    def __init__(self, objects: Objects) -> None:
        pods = (*objects.pods, *objects.headroom)
        kinds = dict.fromkeys(pod.needs for pod in pods)
        terms = dict.fromkeys(term for needs in kinds for term in _terms(needs))
        self._index = SelectorIndex((term.pods for term in terms), objects.namespaces)
        self._terms_with: dict[PodSelector, list[PodTerm | Spread]] = {}
        for term in terms:
            self._terms_with.setdefault(term.pods, []).append(term)
        self._attracting = {t for needs in kinds for t in needs.affinity if not t.weight}
        # Under a selector, the pods that it picks and those that keep away from them.
        self._under: dict[Hashable, set[tuple[str, str]]] = {}
        for pod in pods:
            repelled = (term.pods for term in pod.needs.anti_affinity)
            for key in chain(self.selecting(pod), repelled, _exclusive(pod.needs)):
                self._under.setdefault(key, set()).add((pod.namespace, pod.name))
        self._weightless: dict[Needs, Needs] = {}

    def selecting(self, pod: Pod) -> frozenset[PodSelector]:
        return self._index.selecting(pod)

    def concerned_by(self, pods: Iterable[Pod]) -> set[tuple[str, str]]:
        """Their namespaces and names."""
        keys: set[Hashable] = set()
        for needs, selecting in {(pod.needs, self.selecting(pod)) for pod in pods}:
            keys.update((term.pods for term in _terms(needs)), selecting, _exclusive(needs))
        return set().union(*(self._under.get(key, ()) for key in keys))

    def weightless(self, needs: Needs) -> Needs:
        if needs not in self._weightless:
            self._weightless[needs] = structs.replace(needs, amounts=())
        return self._weightless[needs]

    def pending(self, pod: Pod, node: Node, settled: bool) -> Pod:
        """As its successor. Pods move one by one, so those bound by affinity keep their domain.

        So does a `settled` pod by every rule, since the move that it is part of has been checked.
        """
        others = (term for each in self.selecting(pod) for term in self._terms_with[each])
        keys = {
            term.key
            for term in chain(_terms(pod.needs), others)
            if term.key != HOSTNAME and (settled or term in self._attracting)
        }
        domain = equal_to({key: node.labels[key] for key in keys if key in node.labels})
        return structs.replace(_narrowed(pod, domain), node="", nominated_node="", gated=False)


def kept_out_of(pod: Pod, pools: tuple[str, ...]) -> Pod:
    return _narrowed(pod, (Requirement(NODE_POOL, "NotIn", pools),) if pools else ())


def _narrowed(pod: Pod, term: Term) -> Pod:
    """Among the volumes' terms it narrows the pod's nodes, and not those that its spreads count."""
    terms = (*pod.needs.volume_terms, (term,))
    return (
        structs.replace(pod, needs=structs.replace(pod.needs, volume_terms=terms)) if term else pod
    )


def _exclusive(needs: Needs) -> list[str]:
    return [_PORTS] * bool(needs.ports) + [_DISKS] * bool(needs.holds_disks or needs.follows_disks)
