"""How far limits, quotas and ceilings must be raised for all the pods that they keep waiting."""

import numpy as np

from nodesmith.provisioning.allowance import ROUNDING, Raises
from nodesmith.provisioning.fleet import Fleet
from nodesmith.provisioning.lots import Lots
from nodesmith.provisioning.passes import arrange_fairly
from nodesmith.provisioning.rounds import arrange, settled
from nodesmith.scheduling.resources import how_many_fit

# The packer does not always find its way back to a plan that only just fits.
_MOST_TRIALS = 4


def shortfall(fleet: Fleet) -> Raises:
    """The figures are tried in a fresh plan. The fleet has the census again afterwards."""
    problem = fleet.problem
    raises, reached = _further(fleet)
    # The many small plans of a consolidation make do with the first figures.
    for _ in range(_MOST_TRIALS if raises and problem.snapshot.effort >= 1 else 0):
        raised = problem.within(problem.allowance.raised(raises), problem.launching)
        trial = arrange_fairly(raised, wishful=True)
        if trial.score() >= reached or not (more := _further(trial)[0]):
            break
        raises = {cap: raises.get(cap, 0) + more.get(cap, 0) for cap in sorted({*raises, *more})}
    settled(problem, fleet.new_hosts, fleet.seats)
    return raises


def _further(fleet: Fleet) -> tuple[Raises, tuple[int, ...]]:
    """Plans on without the caps that are in the way: what that takes of them, and its score."""
    problem, further = fleet.problem, fleet
    lifted: set[int] = set()
    while more := _in_the_way(further):
        lifted |= more
        freer = problem.within(problem.allowance.without(lifted), problem.launching)
        further = arrange(freer, wishful=False, start=further)
    rows = [host.row for host in further.new_hosts]
    takes, _ = problem.allowance.limits()
    lacking = np.asarray(takes[:, rows].sum(axis=1) - problem.allowance.left)
    lacking *= takes[:, rows[len(fleet.new_hosts) :]].any(axis=1)
    raises = {cap: float(lacking[cap]) for cap in sorted(lifted) if lacking[cap] > ROUNDING}
    return raises, further.score()


def _in_the_way(fleet: Fleet) -> set[int]:
    """For each waiting pod, the fewest caps: those of the heaviest NodePool's cheapest size."""
    problem, offerings, lots = fleet.problem, fleet.problem.offerings, Lots(fleet, wishful=False)
    passed, caps = fleet.allowance.over(), set[int]()
    on_sale = fleet.allowance.on_sale()
    for group, pods in enumerate(fleet.waiting):
        if not pods or problem.groups[group].needs.blocked:
            continue
        for lot in lots.split(group, problem.possible(group) & on_sale):
            rows = np.flatnonzero(lot.allowed)
            held = np.minimum(how_many_fit(offerings.room[rows], problem.requests[group]), pods)
            keys = offerings.rank[rows] / held, -offerings.weight[rows], passed[:, rows].sum(axis=0)
            own = np.flatnonzero(passed[:, rows[np.lexsort(keys)[0]]])
            caps.update(own.tolist())
            passed[own] = False
    return caps
