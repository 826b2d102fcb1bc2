"""What is left of limits, quota and ceilings, as nodes come and go."""

import copy
from collections.abc import Iterable

from nodesmith.disruption.bill import Bill
from nodesmith.model.nodepools import NODES
from nodesmith.model.nodes import Node
from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.allowance import ROUNDING, pool_usage

# Its kind, and what it counts.
Cap = tuple[str, ...]
SPEND: Cap = ("ceiling", "usdPerHour")


class Caps:
    def __init__(self, snapshot: Snapshot, bill: Bill) -> None:
        self._bill = bill
        self._taken: dict[str, list[tuple[Cap, float]]] = {}
        self.left: dict[Cap, float] = {("quota", k): v for k, v in snapshot.catalog.quota.items()}
        if snapshot.usd_per_hour_left is not None:
            self.left[SPEND] = snapshot.usd_per_hour_left
        for pool in snapshot.objects.node_pools:
            used = pool_usage(snapshot.objects.nodes, pool.name) if pool.limits else {}
            for name, limit in pool.limits.items():
                self.left["limit", pool.name, name] = limit - used.get(name, 0)

    def fork(self) -> "Caps":
        other = copy.copy(self)
        other.left = dict(self.left)
        return other

    def count(self, nodes: Iterable[Node], sign: int = 1) -> None:
        for node in nodes:
            for cap, amount in self._takes(node):
                self.left[cap] -= amount * sign

    def passed(self, removed: Iterable[Node], launched: Iterable[Node]) -> str:
        """By a move. What it removes is off its NodePool's limits, and on all else till it goes."""
        needed: dict[Cap, float] = {}
        for cap, amount in (pair for node in launched for pair in self._takes(node)):
            needed[cap] = needed.get(cap, 0) + amount
        for cap, amount in (pair for node in removed for pair in self._takes(node)):
            if cap[0] == "limit" and cap in needed:
                needed[cap] -= amount
        for (kind, *names), amount in needed.items():
            if amount > max(self.left[kind, *names], 0) + ROUNDING:
                owner = f"NodePool {names[0]}'s " if kind == "limit" else "the "
                return f"{owner}{names[-1]} {kind}"
        return ""

    def _takes(self, node: Node) -> list[tuple[Cap, float]]:
        if node.name in self._taken:
            return self._taken[node.name]
        amounts = {**node.capacity, NODES: 1}.items()
        takes: dict[Cap, float] = {("limit", node.node_pool, name): n for name, n in amounts}
        if size := self._bill.sizes.get(node.vm_size.lower()):
            takes |= {("quota", name): size.vcpus for name in size.quota_names(node.capacity_type)}
        if not node.handed_to:
            takes[SPEND] = self._bill.list_price(node) or 0
        self._taken[node.name] = [pair for pair in takes.items() if pair[0] in self.left]
        return self._taken[node.name]
