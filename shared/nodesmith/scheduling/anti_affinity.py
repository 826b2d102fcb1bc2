"""Pod anti-affinity. A required term also keeps the pods that it selects away from its owner."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from nodesmith.model.topology import PodTerm
from nodesmith.scheduling.census import Census, Check, Host, Launchable, Marks, domain_names
from nodesmith.scheduling.refusal import Refusal, Rule


@dataclass(frozen=True, eq=False)
class Exclusion(Check):
    """No counted pod may be in the domain. A node that is in no domain passes."""

    def allows(self, host: Host, launchable: Launchable) -> bool:
        return not self.tallies[0].at(host)

    def cap(self, own: Marks) -> int:
        return int(self.tallies[0] in own)


@dataclass(frozen=True, eq=False)
class Repulsion(Exclusion):
    term: PodTerm
    # The term is another pod's.
    mirrored: bool = False

    def refusal(self, hosts: Sequence[Host]) -> Refusal:
        rival = (
            f"a pod whose anti-affinity forbids {self.term.pods}"
            if self.mirrored
            else f"a pod with {self.term.pods}, which the pod's anti-affinity forbids"
        )
        if self.per_node:
            reason = f"runs a DaemonSet on each node, so each has {rival}; narrow that selector"
        else:
            reason = (
                f"offers the pod {domain_names(self.tallies[0].view, hosts)}, where there is "
                f"already {rival}; allow another {self.term.key}, or make the rule preferred"
            )
        return Refusal(Rule.POD_ANTI_AFFINITY, reason)


def anti_affinity_checks(
    own: Sequence[PodTerm], against: Iterable[PodTerm], census: Census
) -> Iterator[Repulsion]:
    """`against` are the required terms, of any pod, that select this one."""
    for term in sorted(own, key=lambda term: -term.weight):
        yield Repulsion((census.tally([term.pods], term.key),), bool(term.weight), term)
    for term in against:
        yield Repulsion((census.tally([term], term.key),), False, term, mirrored=True)
