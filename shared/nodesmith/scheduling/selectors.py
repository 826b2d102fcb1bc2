"""Finds which of many selectors pick a pod, without trying each."""

from collections.abc import Iterable, Mapping

from nodesmith.model.pods import Pod
from nodesmith.model.requirements import term_matches
from nodesmith.model.topology import PodSelector

_NAME = "kubernetes.io/metadata.name"


class SelectorIndex:
    def __init__(
        self, selectors: Iterable[PodSelector], namespaces: Mapping[str, Mapping[str, str]]
    ) -> None:
        self._namespaces = namespaces
        # By a label that the pod must have, or under None if there is none.
        self._by_label: dict[tuple[str, str] | None, list[PodSelector]] = {}
        self._known: dict[tuple[object, ...], frozenset[PodSelector]] = {}
        selecting = [each for each in dict.fromkeys(selectors) if each.labels is not None]
        for selector in selecting:
            ways: list[list[tuple[str, str] | None]] = [
                [(r.key, value) for value in r.values]
                for r in selector.labels or ()
                if r.operator == "In"
            ]
            for label in min(ways, key=self._crowd, default=[None]):
                self._by_label.setdefault(label, []).append(selector)

    def selecting(self, pod: Pod) -> frozenset[PodSelector]:
        if not self._by_label:
            return frozenset()
        key = (pod.namespace, *pod.labels.items())
        if key not in self._known:
            listed = (self._by_label.get(label, ()) for label in (None, *pod.labels.items()))
            self._known[key] = frozenset(
                selector
                for selectors in listed
                for selector in selectors
                if self._reaches(selector, pod.namespace)
                and term_matches(selector.labels or (), pod.labels)
            )
        return self._known[key]

    def _crowd(self, labels: list[tuple[str, str] | None]) -> int:
        return sum(len(self._by_label.get(label, ())) for label in labels)

    def _reaches(self, selector: PodSelector, namespace: str) -> bool:
        if namespace in selector.namespaces:
            return True
        if selector.namespace_labels is None:
            return False
        labels = {**self._namespaces.get(namespace, {}), _NAME: namespace}
        return term_matches(selector.namespace_labels, labels)
