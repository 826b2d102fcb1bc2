"""Counts pods by topology domain, which is all that the rules between pods depend on."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from nodesmith.model.labels import HOSTNAME
from nodesmith.model.phrases import some
from nodesmith.model.requirements import Term, term_matches
from nodesmith.model.taints import Taint, Toleration
from nodesmith.scheduling.refusal import Refusal
from nodesmith.scheduling.taints import untolerated


class Scope(Struct, frozen=True, cache_hash=True):
    """The nodes that a rule looks at."""

    keys: tuple[str, ...] = ()
    node_terms: tuple[Term, ...] = ((),)
    # None takes in every node, whatever its taints.
    tolerations: tuple[Toleration, ...] | None = None


@dataclass(eq=False)
class Site:
    """A node's labels and taints. The nodes of one offering share one."""

    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    _within: dict[Scope, bool] = field(default_factory=dict)

    def within(self, scope: Scope) -> bool:
        if (known := self._within.get(scope)) is None:
            known = self._within[scope] = (
                all(key in self.labels for key in scope.keys)
                and any(term_matches(term, self.labels) for term in scope.node_terms)
                and (scope.tolerations is None or not untolerated(self.taints, scope.tolerations))
            )
        return known


@dataclass(eq=False)
class Host:
    """A node that pods can be counted on."""

    site: Site


@dataclass(eq=False)
class View:
    """One way of dividing nodes into domains."""

    key: str
    scope: Scope
    # Those that have a node, whether or not it can take pods.
    domains: set[Hashable] = field(default_factory=set)

    @property
    def per_node(self) -> bool:
        return self.key == HOSTNAME

    def domain(self, host: Host) -> Hashable | None:
        if not host.site.within(self.scope):
            return None
        return host if self.key == HOSTNAME else host.site.labels[self.key]


@dataclass(eq=False)
class Tally:
    """Counts the pods that have all of some traits. A domain without any has no entry."""

    view: View
    traits: frozenset[Hashable]
    counts: dict[Hashable, int] = field(default_factory=dict)

    def at(self, host: Host) -> int:
        return self.counts.get(self.view.domain(host), 0)


# The tallies that count a pod.
Marks = tuple[Tally, ...]

# Domains that a node could be launched in. Those that have no pod yet count as empty.
Launchable = Mapping[View, Collection[Hashable]]


@dataclass(frozen=True, eq=False)
class Check(ABC):
    """One rule of one pod, asked before the pod itself is counted."""

    tallies: tuple[Tally, ...]
    soft: bool

    @property
    def per_node(self) -> bool:
        return any(tally.view.per_node for tally in self.tallies)

    @abstractmethod
    def allows(self, host: Host, launchable: Launchable) -> bool: ...

    @abstractmethod
    def refusal(self, hosts: Sequence[Host]) -> Refusal:
        """For new nodes that it does not allow. The reason follows a NodePool's name."""

    def cap(self, own: Marks) -> int | None:
        """The most that its tally may count on the pod's new node, with the pod itself."""
        return None


class Census:
    def __init__(self) -> None:
        self._views: dict[tuple[str, Scope], View] = {}
        self._tallies: dict[tuple[View, frozenset[Hashable]], Tally] = {}
        self._by_trait: dict[Hashable, list[Tally]] = {}
        self._numbers: dict[Tally, int] = {}
        self._baseline: tuple[list[set[Hashable]], list[dict[Hashable, int]]] = ([], [])

    @property
    def views(self) -> Collection[View]:
        return self._views.values()

    def tally(self, traits: Sequence[Hashable], key: str, scope: Scope | None = None) -> Tally:
        """The first trait should be the rarest."""
        scope = scope or Scope((key,))
        view = self._views.setdefault((key, scope), View(key, scope))
        identity = (view, frozenset(traits))
        if identity not in self._tallies:
            tally = self._tallies[identity] = Tally(*identity)
            self._by_trait.setdefault(traits[0], []).append(tally)
            self._numbers[tally] = len(self._numbers)
        return self._tallies[identity]

    def marks(self, traits: frozenset[Hashable]) -> Marks:
        tallies = (tally for trait in traits for tally in self._by_trait.get(trait, ()))
        return tuple(
            sorted((t for t in tallies if t.traits <= traits), key=self._numbers.__getitem__)
        )

    def open(self, host: Host, views: Iterable[View] | None = None) -> None:
        for view in self.views if views is None else views:
            if (domain := view.domain(host)) is not None:
                view.domains.add(domain)

    def count(self, marks: Marks, host: Host, pods: int = 1) -> None:
        """A negative number takes pods away."""
        for tally in marks:
            if (domain := tally.view.domain(host)) is not None:
                tally.counts[domain] = tally.counts.get(domain, 0) + pods
                if not tally.counts[domain]:
                    del tally.counts[domain]

    def keep_as_baseline(self) -> None:
        domains = [set(view.domains) for view in self.views]
        self._baseline = domains, [dict(tally.counts) for tally in self._numbers]

    def return_to_baseline(self) -> None:
        for view, domains in zip(self.views, self._baseline[0], strict=True):
            view.domains = set(domains)
        for tally, counts in zip(self._numbers, self._baseline[1], strict=True):
            tally.counts = dict(counts)


def domain_names(view: View, hosts: Iterable[Host]) -> str:
    return some(sorted({str(host.site.labels.get(view.key)) for host in hosts}), 6)
