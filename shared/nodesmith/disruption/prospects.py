"""Guesses, without planning, which nodes are worth planning again, and with which others."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

from nodesmith.disruption.layout import Layout, Rehousing
from nodesmith.disruption.replicas import movers
from nodesmith.model import labels
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Needs
from nodesmith.model.quantity import CPU, MEMORY, Resources, total
from nodesmith.model.requirements import term_matches
from nodesmith.scheduling.taints import untolerated

# Of one neighbourhood. A large cluster's are larger, since a plan has a fixed cost too.
MOST_NODES, _MOST_PODS = 32, 1600
_BATCHES_BY_PODS, _BATCHES_BY_NODES = 6, 8
_NEAR_LIMIT = 0.25
# Nodes are worth trying to keep if they cost no more than this, for their room, than new ones.
_TOLERANCE = 1.1


class Prospects:
    def __init__(
        self, layout: Layout, candidates: Collection[str], worth: Mapping[str, float]
    ) -> None:
        self._layout, self._worth = layout, worth
        self._least_share = layout.situation.settings.min_saving_percent / 100
        self.pods = sum(len(movers(layout.pods[name])) for name in candidates)
        self._most_pods = max(_MOST_PODS, math.ceil(self.pods / _BATCHES_BY_PODS))
        self._most_nodes = max(MOST_NODES, math.ceil(len(candidates) / _BATCHES_BY_NODES))

    def price(self, name: str) -> float:
        return self._layout.bill.price(self._layout.nodes[name])

    def waste(self, name: str) -> float:
        return self.price(name) - sum(self._worth.get(p.key, 0) for p in self._layout.pods[name])

    def waste_share(self, name: str) -> float:
        return self.waste(name) / (self.price(name) or 1)

    def may_launch(self, name: str) -> bool:
        """Without the opt-in, a spot node's pods go only to nodes that are there."""
        layout = self._layout
        opted_in = layout.situation.settings.spot_to_spot or name in layout.planned
        return opted_in or layout.nodes[name].capacity_type == labels.ON_DEMAND

    def is_near_limit(self, name: str) -> bool:
        layout = self._layout
        pool = layout.situation.pools[layout.nodes[name].governor]
        left = (layout.caps.left["limit", pool.name, r] / (n or 1) for r, n in pool.limits.items())
        return min(left, default=1) < _NEAR_LIMIT

    def neighbourhoods(self, names: Iterable[str]) -> Iterator[list[str]]:
        """Each mixes nodes that are short of CPU with ones that are short of memory."""
        # Where a limit binds, a node that is well used may still not be the best use of it.
        own = (
            n for n in names if self.waste_share(n) >= self._least_share or self.is_near_limit(n)
        )
        promising, alike = sorted(own, key=self._memory_per_cpu), dict[object, list[str]]()
        many = self._batches(promising) > 1
        for name in promising:
            taints = self._layout.nodes[name].taints if many else ()
            alike.setdefault((taints, self.may_launch(name)), []).append(name)
        for group in alike.values():
            batches = self._batches(group)
            yield from (group[start::batches] for start in range(batches))

    def worse_part(self, names: Sequence[str], saving: float) -> list[str]:
        """At most half, and few enough for what the whole would save to be enough for them."""
        worst = sorted(names, key=self.waste_share, reverse=True)[: len(names) // 2]
        least = [self.price(name) * self._least_share for name in worst]
        return _prefix_within(worst, least, saving) if saving > 0 else []

    def keepable(self, afresh: Rehousing) -> Iterator[frozenset[str]]:
        """Sets of its nodes that might do as well as the new ones: their like, and the fullest."""
        layout, fullest = self._layout, sorted(afresh.removed, key=self.waste_share)
        new = [each.node for each in afresh.launch.values()]
        cost = sum(map(layout.bill.price, new))
        wanted, same = [(node.vm_size, node.capacity_type) for node in new], []
        for name in fullest:
            if (size := (layout.nodes[name].vm_size, layout.nodes[name].capacity_type)) in wanted:
                wanted.remove(size)
                same.append(name)
        enough = _prefix_within(fullest, list(map(self.price, fullest)), cost * _TOLERANCE)
        asked = self._asked(fullest)
        had, bought = (
            min(
                total(n.allocatable for n in own).get(r, 0) / (asked.get(r) or 1)
                for r in (CPU, MEMORY)
            )
            for own in ([layout.nodes[name] for name in enough], new)
        )
        is_fair = sum(map(self.price, enough)) * min(bought, 1.1) <= cost * had * _TOLERANCE
        choices = [same * (sum(map(self.price, same)) >= cost / 5), enough * is_fair]
        yield from dict.fromkeys(
            frozenset(each) for each in choices if 0 < len(each) < len(fullest)
        )

    def might_fit(self, name: str, others: Iterable[str]) -> bool:
        layout = self._layout
        rooms = {other: layout.free(other) for other in others if other != name}
        asked = [(pod.needs.requests, pod.needs) for pod in movers(layout.pods[name])]
        for requests, needs in sorted(asked, key=lambda pair: -pair[0].get(CPU, 0)):
            cpu, memory = requests.get(CPU, 0), requests.get(MEMORY, 0)
            roomy = (n for n, room in rooms.items() if room[0] >= cpu and room[1] >= memory)
            if not (other := next((n for n in roomy if _admits(layout.nodes[n], needs)), "")):
                return False
            rooms[other] = (rooms[other][0] - cpu, rooms[other][1] - memory)
        return True

    def _asked(self, names: Iterable[str]) -> Resources:
        return total(p.needs.requests for name in names for p in movers(self._layout.pods[name]))

    def _batches(self, names: Sequence[str]) -> int:
        pods = sum(len(movers(self._layout.pods[name])) for name in names)
        return min(
            math.ceil(max(len(names) / self._most_nodes, pods / self._most_pods)), len(names)
        )

    def _memory_per_cpu(self, name: str) -> tuple[float, str]:
        asked = self._asked([name])
        return asked.get(MEMORY, 0) / (asked.get(CPU) or 1), name


def _admits(node: Node, needs: Needs) -> bool:
    selected = any(term_matches(term, node.labels) for term in needs.node_terms)
    return selected and untolerated(node.taints, needs.tolerations) is None


def _prefix_within(names: Sequence[str], prices: Sequence[float], most: float) -> list[str]:
    return [name for name, spent in zip(names, accumulate(prices), strict=True) if spent <= most]
