"""What each pod would cost in the best of fleets, which shows where the waste is."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec import structs

from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.lots import Lot
from nodesmith.provisioning.packing.demand import demand_of
from nodesmith.provisioning.packing.effort import Effort
from nodesmith.provisioning.packing.puzzle import puzzle_of
from nodesmith.provisioning.packing.relaxation import Relaxation
from nodesmith.provisioning.problem import Problem
from nodesmith.scheduling.census import Site

_PAIRS = 6000


def fair_prices(snapshot: Snapshot, pods: Sequence[Pod]) -> dict[str, float]:
    """No node costs less than its pods' prices add up to. Limits and zones are left aside."""
    if not pods:
        return {}
    pools = tuple(structs.replace(pool, limits={}) for pool in snapshot.objects.node_pools)
    objects = structs.replace(snapshot.objects, nodes=(), pods=(), node_pools=pools)
    catalog = structs.replace(snapshot.catalog, quota={})
    unbounded = Snapshot(objects, catalog, snapshot.node_model, snapshot.default_max_pods)
    problem = Problem(
        structs.replace(unbounded, prices=snapshot.prices, learnt=snapshot.learnt), pods
    )
    groups = [index for index in range(len(problem.groups)) if problem.fitting(index).any()]
    if not groups:
        return {}
    lots = [
        Lot(Counter({g: 1}), problem.fitting(g), problem.fitting(g), Site({}, ())) for g in groups
    ]
    demand, offerings = demand_of(problem, lots, wishful=False), problem.offerings
    counts = np.array([len(problem.groups[group].pods) for group in groups], dtype=np.int64)
    puzzle = puzzle_of(
        offerings,
        demand,
        counts,
        problem.allowance,
        demand.eligible,
        offerings.price,
        charged=False,
    )
    by_kind = np.zeros(len(puzzle.counts))
    for kinds, types in puzzle.parts():
        waiting, own = puzzle.counts_of(kinds), np.flatnonzero(types)
        relaxation = Relaxation(puzzle, waiting, own, puzzle.left, Effort(np.inf), pairs=_PAIRS)
        by_kind += relaxation.fair_prices(relaxation.solve() is not None)
    return {
        pod.key: float(price)
        for own_lots, price in zip(puzzle.lots, by_kind, strict=True)
        for lot in own_lots
        for pod in problem.groups[groups[lot]].pods
    }
