"""A workload's last moves of the day are kept for large savings.

Once it has none left, every node that it is on has to stay, however wasteful that node becomes.
"""

from collections import Counter
from collections.abc import Iterable

from nodesmith.disruption.bill import Bill
from nodesmith.disruption.replicas import movers, workload_of
from nodesmith.disruption.situation import Situation
from nodesmith.model.nodes import Node

# A move that takes 1% of a workload's allowance must save this many per cent of the price of the
# workload's nodes: with half of the allowance used, and at most.
_ASKED_HALFWAY, _MOST_ASKED = 0.5, 2


class Rationing:
    def __init__(self, situation: Situation, bill: Bill) -> None:
        allowed = situation.settings.moves_per_pod_per_day
        at_stake = {name: 0.0 for name, used in situation.moved.items() if used < allowed}
        # By node: how many pods it has of each of those workloads.
        self._counts: dict[str, Counter[str]] = {}
        for name, node in situation.nodes.items() if at_stake else ():
            own = map(workload_of, movers(situation.pods[name]))
            self._counts[name] = Counter(each for each in own if each in at_stake)
            for workload in self._counts[name]:
                at_stake[workload] += bill.price(node)
        # By workload: what a move must save for each of its pods.
        self._prices: dict[str, float] = {}
        for workload, stake in at_stake.items():
            used, pods = situation.moved[workload], situation.replicas.counts[workload]
            asked = min(_ASKED_HALFWAY * used / (allowed - used), _MOST_ASKED)
            self._prices[workload] = asked * stake / (allowed * max(pods, 1))

    def least_saving(self, removed: Iterable[Node]) -> tuple[float, str]:
        """The most that any workload on the nodes asks, and which that is."""
        counts: Counter[str] = Counter()
        for node in removed:
            counts.update(self._counts.get(node.name, ()))
        asks = ((self._prices[name] * count, name) for name, count in counts.items())
        return max(asks, default=(0, ""))
