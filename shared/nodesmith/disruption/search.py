"""Looks for savings: replans the pods of some wasteful nodes at a time, until nothing pays."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from nodesmith.disruption.layout import Layout, Rehousing
from nodesmith.disruption.moves import Series
from nodesmith.disruption.ordering import Steps, one_by_one, within_limits
from nodesmith.disruption.paying import Paying
from nodesmith.disruption.prospects import MOST_NODES, Prospects
from nodesmith.disruption.protection import Kept
from nodesmith.disruption.replicas import movers
from nodesmith.disruption.series import Cutter
from nodesmith.model.nodes import Node
from nodesmith.provisioning.plan import NewNode

_PASSES, _TRIES, _MOST_MISSES = 6, 2, 8
# Work is counted in pods planned, and bounds the time without a clock. The first plan of each
# neighbourhood of the first pass is made whatever is left.
_WORK, _WORK_PER_POD, _WORK_PER_PLAN = 32_000, 1.5, 200
# The saving, the nodes that go, and those that come.
Terms = tuple[float, list[Node], list[Node]]


class Search:
    def __init__(
        self,
        layout: Layout,
        candidates: Collection[str],
        closed: Collection[str],
        worth: Mapping[str, float],
    ) -> None:
        """`closed` nodes take no pods."""
        self._layout, self._closed, situation = layout, set(closed), layout.situation
        self._bill, self._paying = layout.bill, Paying(situation, layout.bill)
        self._cutter = Cutter(layout, self._paying)
        self._candidates = dict.fromkeys(candidates)
        self._prospects = Prospects(layout, candidates, worth)
        self._work = max(_WORK, _WORK_PER_POD * self._prospects.pods)
        self._failures: Counter[str] = Counter()
        self._tried: set[frozenset[str]] = set()
        # The present nodes that go, in order.
        self._order: list[str] = []
        self._roomiest: list[str] | None = None
        self._series: list[Series] = []
        self.verdicts: dict[str, Kept] = {}

    def run(self) -> list[Series]:
        for number in range(_PASSES):
            hopeful = (name for name in self._candidates if self._failures[name] < _TRIES)
            neighbourhoods = list(self._prospects.neighbourhoods(hopeful))
            improved = [self._improve(names, number == 0) for names in neighbourhoods]
            if not (self._absorb() or any(improved)):
                break
        return self._series

    def _absorb(self) -> bool:
        """Empties nodes, however well used, into the room that others have to spare."""
        layout, misses, before = self._layout, 0, len(self._layout.nodes)
        for name in sorted(self._candidates, key=self._prospects.price, reverse=True):
            if misses == _MOST_MISSES or self._work <= 0:
                break
            if self._roomiest is None:
                taking = (
                    n for n, node in layout.nodes.items() if node.ready and n not in self._closed
                )
                self._roomiest = sorted(taking, key=layout.free, reverse=True)[:MOST_NODES]
            if self._failures[name] <= _TRIES and self._prospects.might_fit(name, self._roomiest):
                self._failures[name] = _TRIES + 1
                rehousing = self._rehouse([name], may_launch=False)
                misses += bool(rehousing.homeless) or not self._adopt(rehousing)
        return len(layout.nodes) < before

    def _improve(self, asked: Sequence[str], regardless: bool) -> bool:
        """What does not pay as a whole may in its more wasteful part."""
        names, saving = sorted(asked, key=self._prospects.waste, reverse=True), math.inf
        while names and (self._work > 0 or regardless):
            if frozenset(names) not in self._tried:
                self._tried.add(frozenset(names))
                afresh = self._rehouse(names)
                if stuck := self._stuck(afresh):
                    names = [name for name in names if name not in stuck]
                    continue
                options = sorted(self._options(afresh), key=self._surplus, reverse=True)
                if any(self._adopt(option) for option in options):
                    return True
                saving = self._terms(options[0].removed, options[0].launch)[0]
            names, regardless = self._prospects.worse_part(names, saving), False
        self._failures.update(asked)
        return False

    def _rehouse(self, names: Sequence[str], may_launch: bool = True) -> Rehousing:
        layout = self._layout
        self._work -= _WORK_PER_PLAN + sum(len(movers(layout.pods[name])) for name in names)
        pools = layout.situation.snapshot.objects.node_pools
        if not all(map(self._prospects.may_launch, names)):
            return layout.rehouse(names, self._closed | layout.planned.keys())
        return layout.rehouse(names, self._closed, pools if may_launch else ())

    def _stuck(self, rehousing: Rehousing) -> set[str]:
        """The nodes whose pods found no place; the fuller half, if all compete for one room."""
        refusals = {pod.key: refusal for pod, refusal in rehousing.homeless}
        stuck = []
        for name in rehousing.removed:
            if pod := next((p for p in self._layout.pods[name] if p.key in refusals), None):
                stuck.append(name)
                if self._prospects.may_launch(name):
                    why = f"pod {pod.key} has nowhere else to go: {refusals[pod.key].reason}"
                    self.verdicts[name] = Kept(name, "no-room", why.rstrip("."))
        if stuck and not self._prospects.may_launch(stuck[0]):
            return set(rehousing.removed[len(rehousing.removed) // 2 :])
        return set(stuck)

    def _options(self, afresh: Rehousing) -> Iterator[Rehousing]:
        """With all nodes replaced, and with some that would do as they are left in place."""
        yield afresh
        for staying in self._prospects.keepable(afresh):
            option = self._rehouse([name for name in afresh.removed if name not in staying])
            if not option.homeless:
                yield option

    def _terms(self, removed: Iterable[str], launch: Mapping[str, NewNode]) -> Terms:
        nodes = self._layout.nodes
        old, new = [nodes[name] for name in removed], [each.node for each in launch.values()]
        return self._bill.saving(self._bill.tab(nodes.values()), old, new), old, new

    def _surplus(self, rehousing: Rehousing) -> float:
        return self._paying.surplus(*self._terms(rehousing.removed, rehousing.launch))

    def _adopt(self, rehousing: Rehousing) -> bool:
        """As much of it as pays best, and can be reached move by move."""
        layout, names = self._layout, rehousing.removed
        if objection := self._paying.objection(*self._terms(names, rehousing.launch)):
            for name in names:
                self.verdicts.pop(name, None)
            if len(names) == 1:
                self.verdicts[names[0]] = Kept(names[0], *objection)
            return False
        routes = [one_by_one(layout, rehousing)]
        if len(routes[0].placements) < len(names) and any(
            map(self._prospects.is_near_limit, names)
        ):
            self._work -= _WORK_PER_PLAN * len(names)
            routes.append(within_limits(layout, rehousing, self._closed))
        parts = (route.first(n + 1) for route in routes for n in range(len(route.placements)))
        priced = ((self._terms(part.placements, part.launch), part) for part in parts)
        paying = [pair for pair in priced if not self._paying.objection(*pair[0])]
        paying.sort(key=lambda pair: self._paying.surplus(*pair[0]), reverse=True)
        return any(self._apply(part) for _, part in paying)

    def _apply(self, steps: Steps) -> bool:
        """A node that is only planned is not removed: its pods go straight to their new places."""
        layout = self._layout
        going = [name for name in steps.placements if name not in layout.planned]
        home = layout.home | {
            k: seat for each in steps.placements.values() for k, seat in each.items()
        }
        series = self._cutter.cut([*self._order, *going], home, {**layout.planned, **steps.launch})
        if series is None:
            return False
        if not going and _most_launches(series) > max(
            _most_launches(self._series), MOST_NODES // 2
        ):
            return False
        self._order, self._series, self._roomiest = [*self._order, *going], series, None
        layout.take(steps.placements, steps.launch.values())
        self._candidates |= dict.fromkeys(steps.launch)
        for name in steps.placements:
            del self._candidates[name]
        return True


def _most_launches(series: Iterable[Series]) -> int:
    return max((len(move.launch) for each in series for move in each.moves), default=0)
