"""Every node that the optimiser proposes keeps its caps, whatever mix of rules makes them.

The replay would catch one that did not, and so hide the fault behind a dearer plan.
"""

import numpy as np
import pytest

from nodesmith.provisioning import rounds
from nodesmith.provisioning.packing import exhaustive, packer
from tests.oracle.cases import Case
from tests.oracle.trial import plan_for


def enlarged(seed):
    case = Case(seed)
    for body in case.workloads:
        if "replicas" in body["spec"]:
            body["spec"]["replicas"] *= 6
    return case


@pytest.mark.parametrize("seed", range(30))
def test_the_optimisers_nodes_keep_every_cap_and_limit(seed, monkeypatch):
    def checked(offerings, demand, waiting, allowance):
        purchases = packer.pack(offerings, demand, waiting, allowance)
        allowance, left = allowance.fork(), waiting.copy()
        for purchase in purchases:
            lots, copies = list(purchase.load), np.array(list(purchase.load.values()))
            used = copies @ demand.requests[lots]
            assert ((used <= offerings.room[purchase.row]) | (used == 0)).all()
            assert demand.eligible[lots, purchase.row].all()
            assert demand.crowding.allows(purchase.load)
            assert allowance.affordable()[purchase.row]
            allowance.buy(purchase.row)
            left[lots] -= copies
        assert (left >= 0).all()
        return purchases

    monkeypatch.setattr(rounds, "pack", checked)
    monkeypatch.setattr(packer, "_FEW_PODS", 0)
    monkeypatch.setattr(exhaustive, "_MOST_LOADS", 0)
    plan, _ = plan_for(enlarged(seed))
    assert plan["lowerBoundUsdPerHour"] <= plan["usdPerHour"]
