"""Proves how little the new nodes of a plan could possibly cost."""

import math
from collections import Counter

import numpy as np

from nodesmith.provisioning.allowance import ROUNDING
from nodesmith.provisioning.fleet import Fleet
from nodesmith.provisioning.lots import Lot
from nodesmith.provisioning.packing.demand import demand_of
from nodesmith.provisioning.packing.effort import Effort
from nodesmith.provisioning.packing.exhaustive import cheapest_of_all
from nodesmith.provisioning.packing.puzzle import Puzzle, puzzle_of
from nodesmith.provisioning.packing.relaxation import Relaxation
from nodesmith.scheduling.node_affinity import Indices, Mask

_PAIRS = (3300, 10_000, 30_000)
# The search in whole nodes is for small plans, which fractions of large nodes flatter the most.
_MOST_NODES_SEARCHED, _MOST_PAIRS_SEARCHED = 12, 600
_MOST_TYPES_REFINED = 150
_TIGHT = 0.99


def lower_bound(fleet: Fleet) -> float:
    """For any nodes that hold the pods which this fleet has on new ones.

    Eligibility, room, limits and hard caps on one node are kept. Rules about zones, preferences,
    weights and pool slots are dropped, which can only make it lower.
    """
    problem, offerings = fleet.problem, fleet.problem.offerings
    pods: Counter[int] = Counter()
    for host in fleet.new_hosts:
        pods.update(fleet.loads[host])
    if not pods:
        return 0
    site = fleet.new_hosts[0].site
    rows = ((group, problem.fitting(group)) for group in sorted(pods))
    lots = [Lot(Counter({group: 1}), fitting, fitting, site) for group, fitting in rows]
    demand, allowance = demand_of(problem, lots, wishful=False), problem.allowance
    lot_of = {group: position for position, group in enumerate(sorted(pods))}
    loads = ({lot_of[g]: n for g, n in fleet.loads[host].items()} for host in fleet.new_hosts)
    if not all(map(demand.crowding.allows, loads)):
        # Where a limit left no further node, a spread by hostname has doubled up, as it may.
        demand.crowding.lift()
    counts = np.array([pods[group] for group in sorted(pods)], dtype=np.int64)
    eligible = demand.eligible & allowance.affordable()
    puzzle = puzzle_of(
        offerings, demand, counts, allowance, eligible, offerings.price, charged=False
    )

    searching = len(fleet.new_hosts) <= _MOST_NODES_SEARCHED
    puzzles = [puzzle]
    if len(puzzle.cost) > _MOST_TYPES_REFINED and len(puzzle.left):
        # Many limits keep many types, and so make wide bundles. Without them it may be tighter.
        puzzles.append(puzzle.without_limits())
    bound = max(sum(_of_part(each, *part, searching) for part in each.parts()) for each in puzzles)
    return fleet.cost() if math.isclose(bound, fleet.cost(), rel_tol=1e-6) else bound


def _of_part(puzzle: Puzzle, kinds: Indices, types: Mask, searching: bool) -> float:
    bound, own = 0.0, np.flatnonzero(types)
    if exact := cheapest_of_all(puzzle, kinds, own):
        chosen = [node.type for node in exact]
        bound = float(puzzle.cost[chosen].sum())
        if (puzzle.takes[:, chosen].sum(axis=1) <= puzzle.left + ROUNDING).all():
            return bound
    waiting = puzzle.counts_of(kinds)
    for pairs in _PAIRS:
        relaxation = Relaxation(puzzle, waiting, own, puzzle.left, Effort(np.inf), pairs=pairs)
        mix = relaxation.solve()
        bound = max(bound, relaxation.bound(mix is not None))
        # What the proof falls short of the mix by, it has lost to bundles that are too wide.
        is_tight = mix is None or bound >= mix.cost * _TIGHT or not relaxation.is_bundled
        if is_tight or len(own) > _MOST_TYPES_REFINED:
            break
    if mix and searching and not relaxation.is_bundled and relaxation.pairs <= _MOST_PAIRS_SEARCHED:
        return max(bound, relaxation.bound_in_whole_nodes())
    return bound
