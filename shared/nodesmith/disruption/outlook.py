"""What the planner of moves answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nodesmith.disruption.layout import Layout
from nodesmith.disruption.moves import Move, Series
from nodesmith.disruption.protection import Kept
from nodesmith.disruption.replicas import movers
from nodesmith.model import labels
from nodesmith.provisioning.groups import natural_order
from nodesmith.provisioning.plan import amounts_json


@dataclass(frozen=True)
class Outlook:
    # The end state.
    layout: Layout
    series: Sequence[Series]
    # For each series: a code and a reason, unless it starts now.
    waits: Sequence[tuple[str, str] | None]
    kept: Sequence[Kept]
    # By pod.
    worth: Mapping[str, float]

    def to_json(self) -> dict[str, Any]:
        """The output of `nodesmith consolidate -o json`. Keys may be added, and never removed."""
        layout, bill = self.layout, self.layout.bill
        present = list(layout.situation.nodes.values())
        before, after = bill.each(present), bill.each(list(layout.nodes.values()))
        return {
            "currentUsdPerHour": round(sum(before.values(), 0.0), 6),
            "targetUsdPerHour": round(sum(after.values(), 0.0), 6),
            "nodes": [self._node_json(name, price) for name, price in after.items()],
            "moves": list(self._moves_json()),
            "kept": [
                {"node": k.node, "code": k.code, "reason": k.reason, "usdPerHour": before[k.node]}
                | {"wastedUsdPerHour": self._waste(k.node, before[k.node])}
                for k in self.kept
            ],
        }

    def _waste(self, name: str, price: float) -> float | None:
        """What it costs beyond its pods' share of the best fleet, if that is known."""
        pods = movers(self.layout.pods[name])
        if not self.layout.nodes[name].governor or any(pod.key not in self.worth for pod in pods):
            return None
        return round(max(price - sum(self.worth[pod.key] for pod in pods), 0.0), 4)

    def _node_json(self, name: str, price: float) -> dict[str, Any]:
        layout, node = self.layout, self.layout.nodes[name]
        pods = movers(layout.pods[name])
        new = layout.planned.get(name)
        return {
            "name": name,
            "nodePool": node.node_pool,
            "vmSize": node.vm_size,
            "zone": node.labels.get(labels.ZONE, labels.NO_ZONE),
            "capacityType": node.capacity_type,
            "usdPerHour": price,
            "listUsdPerHour": layout.bill.list_price(node),
            "pods": sorted((pod.key for pod in pods if not pod.is_headroom), key=natural_order),
            "headroomPods": sum(pod.is_headroom for pod in pods),
            "new": new is not None,
            "labels": dict(sorted((new.offering.template if new else node).labels.items())),
            "allocatable": amounts_json(node.allocatable),
        }

    def _moves_json(self) -> Iterator[dict[str, Any]]:
        for number, (series, wait) in enumerate(zip(self.series, self.waits, strict=True), 1):
            for move in series.moves:
                waits = wait if move is series.moves[0] else ("earlier-move", "the move before it")
                yield {
                    "remove": list(move.remove),
                    "launch": [new.name for new in move.launch],
                    "launchSizes": [new.node.vm_size for new in move.launch],
                    "startsNow": waits is None,
                    "waitsFor": waits and {"code": waits[0], "reason": waits[1]},
                    "reason": series.due.reason.value,
                    "why": series.due.why,
                    "series": number,
                    "seriesSavesUsdPerHour": round(series.saving, 6),
                    **self._pods_json(move),
                }

    def _pods_json(self, move: Move) -> dict[str, Any]:
        situation = self.layout.situation
        pods = [pod for name in move.remove for pod in movers(situation.pods[name])]
        restarts = ((pod.key, situation.replicas.restart(pod)) for pod in pods)
        return {
            "pods": {pod.key: move.placement.get(pod.key) for pod in pods},
            "restarts": [{"pod": key, "reason": why} for key, why in restarts if why],
        }
