"""What PodDisruptionBudgets allow."""

from collections import Counter
from collections.abc import Iterable, Sequence

from nodesmith.model.availability import PodBudget
from nodesmith.model.pods import Pod
from nodesmith.model.quantity import count_out_of
from nodesmith.model.topology import PodSelector
from nodesmith.scheduling.selectors import SelectorIndex


class PodBudgets:
    def __init__(self, budgets: Sequence[PodBudget], pods: Iterable[Pod]) -> None:
        self._index = SelectorIndex((budget.pods for budget in budgets), {})
        self._with: dict[PodSelector, list[PodBudget]] = {}
        for budget in budgets:
            self._with.setdefault(budget.pods, []).append(budget)
        covered: dict[str, list[Pod]] = {budget.key: [] for budget in budgets}
        for pod in pods if any(budget.allowed is None for budget in budgets) else ():
            for budget in self.over(pod) if not (pod.finished or pod.terminating) else ():
                covered[budget.key].append(pod)
        self.allowed = {budget.key: _allowed(budget, covered[budget.key]) for budget in budgets}

    def over(self, pod: Pod) -> list[PodBudget]:
        selectors = () if pod.is_headroom else self._index.selecting(pod)
        return sorted((b for each in selectors for b in self._with[each]), key=lambda b: b.key)

    def bar(self, pod: Pod) -> tuple[str, str] | None:
        """A code and a reason, if the pod could not be evicted now."""
        over = self.over(pod)
        if len(over) > 1:
            names = " and ".join(budget.key for budget in over)
            return "pdb-overlap", (
                f"PodDisruptionBudgets {names} select pod {pod.key}, and Kubernetes evicts no pod "
                "that has more than one; narrow a selector"
            )
        for budget in over:
            if not (self.allowed[budget.key] or (budget.lets_unready_go and not pod.ready)):
                return (
                    "pdb",
                    f"PodDisruptionBudget {budget.key} allows no eviction of pod {pod.key}",
                )
        return None

    def drawn_by(self, pods: Iterable[Pod]) -> Counter[str]:
        return Counter(budget.key for pod in pods for budget in self.over(pod))

    def strained(self, first: Counter[str], second: Counter[str]) -> str:
        """A budget that both draw on, and that does not allow for all their pods at once."""
        shared = sorted(first.keys() & second.keys())
        return next((key for key in shared if first[key] + second[key] > self.allowed[key]), "")


def _allowed(budget: PodBudget, pods: Sequence[Pod]) -> int:
    if budget.allowed is not None:
        return max(budget.allowed, 0)
    if budget.max_unavailable is not None:
        needed = len(pods) - count_out_of(budget.max_unavailable, len(pods))
    else:
        needed = count_out_of(budget.min_available or 0, len(pods))
    return max(sum(pod.ready for pod in pods) - max(needed, 0), 0)
