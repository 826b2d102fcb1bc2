"""Plans again where one workload would otherwise keep nodes from another."""

from nodesmith.provisioning.fleet import Fleet
from nodesmith.provisioning.pool_reserve import RESERVE
from nodesmith.provisioning.problem import Problem
from nodesmith.provisioning.rounds import arrange, settled


def arrange_fairly(problem: Problem, wishful: bool) -> Fleet:
    """A node may be too small for a DaemonSet only if pods would otherwise have none."""
    fleet, loose = _within_reserve(problem, wishful), problem.on_any_size()
    waiting = (group for group, pods in enumerate(fleet.waiting) if pods)
    if loose is problem or not any(loose.possible(group).any() for group in waiting):
        return fleet
    fleets = [fleet, _within_reserve(loose, wishful, fleet)]
    if any(fleets[-1].waiting) and fleet.new_hosts:
        # The larger nodes may have used up a limit.
        fleets.append(_within_reserve(loose, wishful))
    best = max(fleets, key=Fleet.score)
    return settled(best.problem, best.new_hosts, best.seats)


def _within_reserve(problem: Problem, wishful: bool, start: Fleet | None = None) -> Fleet:
    """If agent pools run short, the namespaces that need the fewest go first."""
    fleet = arrange(problem, wishful, start)
    pools = fleet.allowance.pools
    if not pools.apply or pools.free() >= RESERVE or not pools.opened().any():
        return fleet
    kept = [problem.pool_reserve.kept_from(group.pods) for group in problem.groups]
    if pools.free() >= max(kept):
        return fleet
    for slots in sorted(set(kept)):
        groups = {group for group, own in enumerate(kept) if own <= slots}
        start = arrange(problem.within(problem.allowance.keeping(slots), groups), wishful, start)
    assert start
    return settled(problem, start.new_hosts, start.seats)
