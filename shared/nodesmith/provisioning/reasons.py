"""Says why a pod got no node: for each NodePool, the one rule that blocks it, and the fix."""

from functools import cached_property

import numpy as np

from nodesmith.model import labels
from nodesmith.model.nodepools import NodePool
from nodesmith.model.pods import Needs
from nodesmith.model.quantity import describe
from nodesmith.model.requirements import Requirement, Term
from nodesmith.model.taints import SPOT_TAINT
from nodesmith.provisioning.allowance import Raises
from nodesmith.provisioning.fixes import Fixes, label_fix
from nodesmith.provisioning.fleet import Fleet
from nodesmith.provisioning.lots import Lots, Parcel
from nodesmith.provisioning.placer import trying
from nodesmith.provisioning.shortfall import shortfall
from nodesmith.scheduling.census import Host
from nodesmith.scheduling.node_affinity import Mask
from nodesmith.scheduling.refusal import Refusal, Rule
from nodesmith.scheduling.taints import untolerated

SPOT_FIX = f"add a toleration for {SPOT_TAINT}, which AKS puts on every spot agent pool"


class Reasons:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._problem, self._offerings = fleet, fleet.problem, fleet.problem.offerings
        self._fixes = Fixes(fleet.problem)

    def why_not(self, group: int) -> Refusal:
        """The NodePool that came closest is named first, and gives the rule."""
        if blocked := self._problem.groups[group].needs.blocked:
            return Refusal(Rule.VOLUME, blocked)
        pools = sorted(self._problem.snapshot.objects.node_pools, key=lambda pool: pool.name)
        if not pools:
            return Refusal(Rule.NO_NODE_POOL, "There is no NodePool; create one.")
        refusals = [(pool, self._refusal(pool, group)) for pool in pools]
        refusals.sort(key=lambda pair: -list(Rule).index(pair[1].rule))
        sentences = (f"NodePool {pool.name} {refusal.reason}." for pool, refusal in refusals)
        return Refusal(refusals[0][1].rule, " ".join(sentences))

    def _refusal(self, pool: NodePool, group: int) -> Refusal:
        offerings, needs = self._offerings, self._problem.groups[group].needs
        if pool.name in offerings.refusals:
            return offerings.refusals[pool.name]
        if taint := untolerated(pool.taints, needs.tolerations):
            reason = f"has the taint {taint}, which the pod does not tolerate; add a toleration"
            return Refusal(Rule.TAINT, reason)

        rows = offerings.of_pool(pool.name)
        for position, terms in enumerate(needs.label_choices):
            if not (matching := rows & offerings.matching(terms)).any():
                return self._unmet_labels(pool, group, terms, rows, of_volume=position > 0)
            rows = matching
        if too_small := self._too_small(pool, group, rows):
            return too_small

        rows &= self._problem.fitting(group)
        if not rows.any():
            return self._passed_over(pool, needs)
        if lack := offerings.inflexibility(pool, rows):
            key, found = lack
            return Refusal(
                Rule.MIN_VALUES,
                f"has minValues {pool.min_values[key]} for {key}, and the sizes that fit the pod "
                f"have {found}; lower minValues to {max(found, 1)}, or allow more sizes",
            )
        return self._between_pods(group, rows)

    def _unmet_labels(
        self, pool: NodePool, group: int, terms: tuple[Term, ...], rows: Mask, of_volume: bool
    ) -> Refusal:
        unmet: dict[Requirement, None] = {}
        for term in terms:
            left = rows
            for requirement in term:
                left = left & self._offerings.admitted(requirement)
                if not left.any():
                    unmet[requirement] = None
                    break
        rule, who = (Rule.VOLUME, "pod's volume") if of_volume else (Rule.NODE_AFFINITY, "pod")
        if not unmet:
            return Refusal(rule, f"cannot match the {who}'s node affinity, whose terms are empty")
        fix = self._fixes.widening(pool, group) or label_fix(next(iter(unmet)), self._offerings)
        wanted = " or ".join(map(str, unmet))
        return Refusal(rule, f"has no node with {wanted}, which the {who} requires; {fix}")

    def _too_small(self, pool: NodePool, group: int, rows: Mask) -> Refusal | None:
        offerings = self._offerings
        for column, name in enumerate(self._problem.columns.names):
            asked, room = int(self._problem.requests[group, column]), offerings.room[:, column]
            if asked and room[rows].max() < asked:
                roomiest = int(np.flatnonzero(rows)[room[rows].argmax()])
                most = max(int(room[roomiest]), 0)
                best = f"{describe(name, most)}, on {offerings[roomiest].sku.size.name}"
                return Refusal(
                    Rule.RESOURCES,
                    f"has no size with {describe(name, asked)} to spare after DaemonSets"
                    + (f": the most is {best}; " if most else "; ")
                    + self._fixes.for_resource(pool, group, name, most)
                    + self._daemon_set_in_the_way(rows, column, asked),
                )
            if asked:
                rows = rows & (room >= asked)
        return None

    def _daemon_set_in_the_way(self, rows: Mask, column: int, asked: int) -> str:
        offered, name = self._offerings.allocatable[:, column], self._problem.columns.names[column]
        row = int(np.where(rows, offered, -1).argmax())
        if offered[row] < asked or not (
            daemon := self._offerings.daemon_sets.largest_on(row, name)
        ):
            return ""
        taken = describe(name, daemon.needs.requests.get(name, 0))
        return f" (DaemonSet {daemon.key} takes the most, {taken})"

    def _passed_over(self, pool: NodePool, needs: Needs) -> Refusal:
        """Sizes that the pod would fit on, and that are ruled out all the same."""
        own = self._offerings.of_pool(pool.name)
        if (own & self._offerings.spot_tainted).any() and untolerated(
            [SPOT_TAINT], needs.tolerations
        ):
            return Refusal(Rule.SPOT_TAINT, f"has only spot sizes for the pod; {SPOT_FIX}")
        return Refusal(
            Rule.TOPOLOGY_SPREAD,
            f"fits the pod only on nodes that are in no zone, and the pod has a rule over "
            f"{labels.ZONE}; allow a size that has zones",
        )

    @cached_property
    def _lots(self) -> Lots:
        return Lots(self._fleet, wishful=False)

    @cached_property
    def _raises(self) -> Raises:
        return shortfall(self._fleet)

    def _between_pods(self, group: int, rows: Mask) -> Refusal:
        """The check that takes the last cell away, or else what stops a launch in the rest."""
        lots = self._lots.split(group, rows)
        narrowed = _tied_by_volumes(self._problem.groups[group].needs)
        for check in self._problem.groups[group].hard:
            refused: list[Host] = []
            allowed = []
            for lot in lots:
                with trying(self._problem, Parcel(lot.site), lot) as parcel:
                    if check.allows(parcel, {}):
                        allowed.append(lot)
                        continue
                    refused.append(parcel)
                    if len(refused) == len(lots):
                        return check.refusal(refused)
            if refused and not check.per_node:
                key = check.tallies[0].view.key
                left = ", ".join(sorted({str(lot.site.labels.get(key)) for lot in allowed})[:6])
                narrowed += f" (the pod's {check.refusal(refused).rule} rule leaves it {left})"
            lots = allowed
        allowance, rows = self._fleet.allowance, np.logical_or.reduce([x.allowed for x in lots])
        refusal = allowance.refusal(rows, lambda: self._raises)
        if refusal is None and allowance.pools.apply:
            reserve, pods = self._problem.pool_reserve, self._problem.groups[group].pods
            if not (rows & allowance.keeping(reserve.kept_from(pods)).affordable()).any():
                refusal = reserve.refusal(pods, allowance.pools.free())
        if refusal is None:
            return Refusal(
                Rule.DEFERRED,
                "could take the pod, but not together with the pods that are planned before it; "
                "it is planned again once those run",
            )
        return Refusal(refusal.rule, refusal.reason + narrowed)


def _tied_by_volumes(needs: Needs) -> str:
    required = (each for terms in needs.volume_terms for term in terms for each in term)
    zonal = (each for each in required if each.key in labels.ZONE_KEYS and each.operator == "In")
    zones = sorted({zone for each in zonal for zone in each.values})
    return f" (the pod's volume ties it to {', '.join(zones)})" if zones else ""
