"""Pod affinity: a pod goes only where the pods that it wants are."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from nodesmith.model.topology import PodTerm
from nodesmith.scheduling.census import Census, Check, Host, Launchable, domain_names
from nodesmith.scheduling.refusal import Refusal, Rule


@dataclass(frozen=True, eq=False)
class Attraction(Check):
    # The pod is itself one of those that it wants, so the very first may go anywhere.
    may_be_first: bool
    wanted: str

    def allows(self, host: Host, launchable: Launchable) -> bool:
        if all(tally.at(host) for tally in self.tallies):
            return True
        labelled = all(tally.view.domain(host) is not None for tally in self.tallies)
        return self.may_be_first and labelled and not any(t.counts for t in self.tallies)

    def refusal(self, hosts: Sequence[Host]) -> Refusal:
        return Refusal(Rule.POD_AFFINITY, self._reason(hosts))

    def _reason(self, hosts: Sequence[Host]) -> str:
        for tally in self.tallies:
            if all(tally.view.domain(host) is None for host in hosts):
                return (
                    f"has no node with the label {tally.view.key}, which the pod's affinity needs; "
                    "add it to the NodePool's labels"
                )
        if not any(tally.counts for tally in self.tallies):
            return (
                f"cannot put the pod near one with {self.wanted}, as its affinity requires, "
                "because none is running or planned; start one, or check the labels and namespaces"
            )
        if self.per_node:
            return (
                f"cannot help: the pod's affinity requires the node of a pod with {self.wanted}, "
                "and no such node can take it; make room there, or make the affinity preferred"
            )
        tally = next(t for t in self.tallies if not all(t.at(host) for host in hosts))
        there = ", ".join(sorted(map(str, tally.counts))[:6]) or "none of them"
        return (
            f"offers the pod {domain_names(tally.view, hosts)}, and the pods with {self.wanted} "
            f"that its affinity requires are in {there}; allow that {tally.view.key}"
        )


def affinity_checks(
    terms: Sequence[PodTerm], traits: frozenset[Hashable], census: Census
) -> Iterator[Attraction]:
    """The scheduler counts only pods that match all the required terms at once."""
    required = [term for term in terms if not term.weight]
    preferred = sorted((term for term in terms if term.weight), key=lambda term: -term.weight)
    for together in filter(None, (required, *([term] for term in preferred))):
        selectors = list(dict.fromkeys(term.pods for term in together))
        yield Attraction(
            tallies=tuple(dict.fromkeys(census.tally(selectors, term.key) for term in together)),
            soft=together is not required,
            may_be_first=traits.issuperset(selectors),
            wanted=" and ".join(map(str, selectors)),
        )
