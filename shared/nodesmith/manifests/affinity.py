"""The parts of a pod's spec that speak of nodes' labels, and of other pods."""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta, field

from nodesmith.manifests.schema import Expression, Schema
from nodesmith.model.requirements import Operator, Requirement, Term, equal_to
from nodesmith.model.topology import PodSelector, PodTerm, Spread

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"

_Key = Annotated[str, Meta(min_length=1)]
_Weight = Annotated[int, Meta(ge=1, le=100)]
_Policy = Literal["Honor", "Ignore"]


class NodeSelectorTerm(Schema, frozen=True):
    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()

    def term(self) -> Term:
        return tuple(e.requirement() for e in self.match_expressions + self.match_fields)


class NodeSelector(Schema, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...]

    def terms(self) -> tuple[Term, ...]:
        """A term with no expressions matches no node."""
        return tuple(term for each in self.node_selector_terms if (term := each.term()))


class PreferredTerm(Schema, frozen=True):
    weight: int
    preference: NodeSelectorTerm


class NodeAffinity(Schema, frozen=True):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)
    preferred: tuple[PreferredTerm, ...] = field(default=(), name=_PREFERRED)

    def preferred_terms(self) -> tuple[Term, ...]:
        heaviest_first = sorted(self.preferred, key=lambda each: -each.weight)
        return tuple(term for each in heaviest_first if (term := each.preference.term()))


class LabelSelector(Schema, frozen=True):
    match_labels: dict[str, str] = {}
    match_expressions: tuple[Expression, ...] = ()

    def term(self) -> Term:
        return equal_to(self.match_labels) + tuple(e.requirement() for e in self.match_expressions)


class PodAffinityTerm(Schema, frozen=True):
    topology_key: _Key
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()

    def model(self, namespace: str, own: Mapping[str, str], weight: int = 0) -> PodTerm:
        keyed = _keyed(self.match_label_keys, "In", own)
        keyed += _keyed(self.mismatch_label_keys, "NotIn", own)
        by_labels = self.namespace_selector.term() if self.namespace_selector else None
        named = self.namespaces or (() if self.namespace_selector else (namespace,))
        selector = PodSelector(_merged(self.label_selector, keyed), named, by_labels)
        return PodTerm(selector, self.topology_key, weight)


class WeightedTerm(Schema, frozen=True):
    weight: _Weight
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Schema, frozen=True):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=_REQUIRED)
    preferred: tuple[WeightedTerm, ...] = field(default=(), name=_PREFERRED)

    def terms(self, namespace: str, own: Mapping[str, str]) -> tuple[PodTerm, ...]:
        return (
            *(term.model(namespace, own) for term in self.required),
            *(each.pod_affinity_term.model(namespace, own, each.weight) for each in self.preferred),
        )


class Affinity(Schema, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(Schema, frozen=True):
    topology_key: _Key
    max_skew: Annotated[int, Meta(ge=1)]
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: Annotated[int, Meta(ge=1)] = 1
    node_affinity_policy: _Policy = "Honor"
    node_taints_policy: _Policy = "Ignore"

    def model(self, namespace: str, own: Mapping[str, str]) -> Spread:
        labels = _merged(self.label_selector, _keyed(self.match_label_keys, "In", own))
        return Spread(
            # Here, unlike in affinity, the scheduler counts no pod for an empty selector.
            pods=PodSelector(labels or None, (namespace,)),
            key=self.topology_key,
            max_skew=self.max_skew,
            min_domains=self.min_domains,
            hard=self.when_unsatisfiable == "DoNotSchedule",
            honors_affinity=self.node_affinity_policy == "Honor",
            honors_taints=self.node_taints_policy == "Honor",
        )


def _keyed(keys: tuple[str, ...], operator: Operator, own: Mapping[str, str]) -> Term:
    return tuple(Requirement(key, operator, (own[key],)) for key in keys if key in own)


def _merged(selector: LabelSelector | None, keyed: Term) -> Term | None:
    """In a pod that it has admitted, the API server has added `keyed` already."""
    return None if selector is None else tuple(dict.fromkeys(selector.term() + keyed))
