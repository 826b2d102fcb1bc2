"""Whether a saving is worth the disruption."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from nodesmith.disruption.bill import Bill
from nodesmith.disruption.moves import OVERLAP
from nodesmith.disruption.rationing import Rationing
from nodesmith.disruption.replicas import movers
from nodesmith.disruption.situation import Situation
from nodesmith.model.duration import parse_duration
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod

_LEAST_USD_PER_HOUR = 0.005
_LEAST_LIFE = timedelta(hours=1)
# Karpenter's, which is fixed.
_LEAST_SCORE = 0.5


class Paying:
    def __init__(self, situation: Situation, bill: Bill) -> None:
        self._situation, self._bill = situation, bill
        self._share = situation.settings.min_saving_percent / 100
        self._payback = parse_duration(situation.settings.payback)
        self._rationing = Rationing(situation, bill)
        # By Balanced NodePool: the price of all its nodes, and the cost of disrupting them all.
        self._balanced = {
            name: (self._price(members), self._disruption(members))
            for name, members in situation.members.items()
            if name in situation.pools and situation.pools[name].consolidation == "Balanced"
        }

    def surplus(self, saving: float, removed: Sequence[Node], launched: Sequence[Node]) -> float:
        """What is saved beyond the least that would do."""
        overlap = OVERLAP / self._lasts(removed)
        least = (self._share * self._price(removed), overlap * self._price(launched))
        rationed, _ = self._rationing.least_saving(removed)
        return saving - max(*least, rationed, _LEAST_USD_PER_HOUR) + 1e-9

    def objection(
        self, saving: float, removed: Sequence[Node], launched: Sequence[Node]
    ) -> tuple[str, str] | None:
        if saving <= 1e-9:
            return "no-saving", "no cheaper nodes were found for its pods"
        asked, workload = self._rationing.least_saving(removed)
        if saving < asked - 1e-9:
            return "move-cap", (
                f"moving its pods would save ${saving:.3f}/h, and what {workload} has left of "
                f"movesPerPodPerDay is kept for savings of ${asked:.3f}/h or more"
            )
        if self.surplus(saving, removed, launched) < 0:
            rule = "minSavingPercent, or than pays back the overlap"
            return "small-saving", f"moving its pods would save ${saving:.3f}/h, less than {rule}"
        for name, (price, disruption) in self._balanced.items():
            if own := [node for node in removed if node.governor == name]:
                share = saving * self._price(own) / self._price(removed)
                score = (share / price if price else 0) / (self._disruption(own) / disruption)
                if score < _LEAST_SCORE - 1e-9:
                    return "balanced", (
                        f"saving ${saving:.3f}/h scores {score:.2f} against the disruption, and "
                        f"NodePool {name} is Balanced, which needs {_LEAST_SCORE}"
                    )
        return None

    def _lasts(self, removed: Iterable[Node]) -> timedelta:
        """A saving is expected to last as long as the nodes' pods have stayed the same."""
        situation = self._situation
        changes = filter(None, (situation.changed_at.get(node.name) for node in removed))
        still = min((situation.earliest - at for at in changes), default=self._payback)
        return min(max(still, _LEAST_LIFE), self._payback)

    def _price(self, nodes: Iterable[Node]) -> float:
        return sum(map(self._bill.price, nodes))

    def _disruption(self, nodes: Iterable[Node]) -> float:
        pods = self._situation.pods
        return sum(1 + sum(map(_pod_cost, movers(pods[node.name]))) for node in nodes)


def _pod_cost(pod: Pod) -> float:
    return min(max(1 + pod.deletion_cost / 2**27 + pod.needs.priority / 2**25, 0), 10)
