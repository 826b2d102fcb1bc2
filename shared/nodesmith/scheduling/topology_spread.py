"""Topology spread: no domain may get more than maxSkew ahead of the emptiest."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from nodesmith.model.labels import NO_ZONE, ZONE_KEYS
from nodesmith.model.pods import Needs
from nodesmith.model.topology import Spread
from nodesmith.scheduling.census import Census, Check, Host, Launchable, Marks, Scope, domain_names
from nodesmith.scheduling.refusal import Refusal, Rule

# The trait of a pod that is not terminating. Only spread tells the two apart.
STAYING = "staying"


@dataclass(frozen=True, eq=False)
class Balance(Check):
    spread: Spread
    counts_itself: bool

    def allows(self, host: Host, launchable: Launchable) -> bool:
        tally = self.tallies[0]
        if (domain := tally.view.domain(host)) is None:
            return False
        excess = tally.counts.get(domain, 0) + self.counts_itself - self.spread.max_skew
        return excess <= 0 or excess <= self._least(launchable)

    def cap(self, own: Marks) -> int:
        """While any new node is still empty, the least is zero."""
        return self.spread.max_skew

    def _least(self, launchable: Launchable) -> int:
        counts, view = self.tallies[0].counts, self.tallies[0].view
        if any(domain not in counts for domain in launchable.get(view, ())):
            return 0
        if len(view.domains) < self.spread.min_domains or len(counts) < len(view.domains):
            return 0
        return min(counts.values(), default=0)

    def refusal(self, hosts: Sequence[Host]) -> Refusal:
        return Refusal(Rule.TOPOLOGY_SPREAD, self._reason(hosts))

    def _reason(self, hosts: Sequence[Host]) -> str:
        tally, spread = self.tallies[0], self.spread
        view = tally.view
        labelled = [host for host in hosts if view.domain(host) is not None]
        if not labelled:
            key = next(key for key in view.scope.keys if key not in hosts[0].site.labels)
            return (
                f"has no node with the label {key}, which the pod's topology spread needs; "
                "add it to the NodePool's labels or requirements"
            )
        if view.per_node:
            return "runs DaemonSet pods that fill the pod's topology spread; narrow its selector"
        full = (
            f"offers the pod {domain_names(view, labelled)}, where its topology spread "
            f"(maxSkew {spread.max_skew}) already counts {min(map(tally.at, labelled))}"
        )
        if len(view.domains) < spread.min_domains:
            return (
                f"{full}: minDomains is {spread.min_domains} and nodes are in only "
                f"{len(view.domains)}; allow another {view.key}, or lower minDomains"
            )
        least, emptiest = min((tally.counts.get(d, 0), str(d)) for d in view.domains)
        if view.key in ZONE_KEYS and emptiest in (NO_ZONE, ""):
            return (
                f"{full}, against {least} on nodes that are in no zone; keep those out of the "
                f"count with node affinity for {view.key} NotIn [{emptiest}]"
            )
        return (
            f"{full}, against {least} in {emptiest}; let the pod launch there, or keep {emptiest} "
            "out of the count with node affinity or nodeTaintsPolicy: Honor"
        )


def spread_checks(needs: Needs, traits: frozenset[Hashable], census: Census) -> Iterator[Balance]:
    for spread in needs.spreads:
        scope = Scope(
            # A node counts for none of the constraints unless it has the keys of all.
            keys=tuple(sorted({other.key for other in needs.spreads if other.hard == spread.hard})),
            node_terms=needs.node_terms if spread.honors_affinity else ((),),
            tolerations=needs.tolerations if spread.honors_taints else None,
        )
        tally = census.tally([spread.pods, STAYING], spread.key, scope)
        yield Balance((tally,), not spread.hard, spread, spread.pods in traits)
