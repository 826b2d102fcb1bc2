"""Says why a pod got no node: for each NodePool, the one rule that blocks it."""

import numpy as np

from nodesmith.model.nodepools import NodePool
from nodesmith.model.pods import Needs
from nodesmith.model.quantity import describe
from nodesmith.model.taints import SPOT_TAINT
from nodesmith.provisioning.allowance import Allowance
from nodesmith.provisioning.offerings import Offerings
from nodesmith.scheduling.node_affinity import Mask
from nodesmith.scheduling.refusal import Refusal, Rule
from nodesmith.scheduling.resources import ResourceColumns
from nodesmith.scheduling.taints import untolerated

SPOT_FIX = f"add a toleration for {SPOT_TAINT}, which AKS puts on every spot agent pool"


def why_not(
    needs: Needs, offerings: Offerings, allowance: Allowance, columns: ResourceColumns
) -> Refusal:
    """The NodePool that came closest is named first, and gives the rule."""
    pools = sorted(offerings.snapshot.objects.node_pools, key=lambda pool: pool.name)
    if not pools:
        return Refusal(Rule.NO_NODE_POOL, "There is no NodePool; create one.")
    refusals = [(pool, _refusal(pool, needs, offerings, allowance, columns)) for pool in pools]
    refusals.sort(key=lambda pair: -list(Rule).index(pair[1].rule))
    sentences = (f"NodePool {pool.name} {refusal.reason}." for pool, refusal in refusals)
    return Refusal(refusals[0][1].rule, " ".join(sentences))


def _refusal(
    pool: NodePool,
    needs: Needs,
    offerings: Offerings,
    allowance: Allowance,
    columns: ResourceColumns,
) -> Refusal:
    if pool.name in offerings.refusals:
        return offerings.refusals[pool.name]
    if taint := untolerated(pool.taints, needs.tolerations):
        return Refusal(Rule.TAINT, f"has the taint {taint}, which the pod does not tolerate")

    own = offerings.of_pool(pool.name)
    rows = own & offerings.matching(needs.node_terms)
    if not rows.any():
        return Refusal(Rule.NODE_AFFINITY, _unmet_affinity(needs, own, offerings))

    for column, name in enumerate(columns.names):
        asked, room = needs.requests.get(name, 0), offerings.room[:, column]
        if asked and room[rows].max() < asked:
            roomiest = int(np.flatnonzero(rows)[room[rows].argmax()])
            return Refusal(
                Rule.RESOURCES,
                f"has no size with {describe(name, asked)} to spare after DaemonSets: the most is "
                f"{describe(name, max(int(room[roomiest]), 0))}, "
                f"on {offerings[roomiest].sku.size.name}",
            )
        if asked:
            rows &= room >= asked

    rows &= offerings.accepting(needs)
    if not rows.any():
        return Refusal(Rule.SPOT_TAINT, f"has only spot sizes for the pod; {SPOT_FIX}")
    return allowance.refusal(rows)


def _unmet_affinity(needs: Needs, own: Mask, offerings: Offerings) -> str:
    unmet = []
    for term in needs.node_terms:
        rows = own
        for requirement in term:
            rows = rows & offerings.admitted(requirement)
            if not rows.any():
                unmet.append(str(requirement))
                break
    if not unmet:
        return "cannot match the pod's required node affinity, whose terms are all empty"
    return f"has no node with {' or '.join(dict.fromkeys(unmet))}, which the pod requires"
