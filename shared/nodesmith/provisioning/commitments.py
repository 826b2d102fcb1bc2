"""Reservations and savings plans: paid for already, so a node that one covers adds nothing."""

from collections.abc import Mapping
from dataclasses import dataclass

from nodesmith.model import labels
from nodesmith.model.catalog import VmSize
from nodesmith.model.nodes import Node
from nodesmith.model.snapshot import Snapshot


@dataclass(frozen=True)
class Commitment:
    name: str
    # In vCPUs for a reservation, and in dollars an hour for a savings plan.
    unused: float
    # What an on-demand node takes from it, by the name of each size that it covers.
    takes: Mapping[str, float]


def commitments(snapshot: Snapshot) -> list[Commitment]:
    """Those that the present nodes leave something of. As in Azure, reservations apply first."""
    prices = snapshot.prices
    if not (prices.reservations or prices.savings_plans):
        return []
    sizes = {size.name.lower(): size for size in snapshot.catalog.sizes}
    uncovered: dict[str, float] = {}
    for node in filter(_is_on_demand, snapshot.objects.nodes):
        if size := sizes.get(node.vm_size.lower()):
            uncovered[size.name] = uncovered.get(size.name, 0) + 1

    result = []
    for whole in (*_reservations(snapshot, sizes), *_savings_plans(snapshot)):
        unused = whole.unused
        for name in sorted(uncovered.keys() & whole.takes.keys()):
            nodes = min(uncovered[name], unused / whole.takes[name])
            uncovered[name] -= nodes
            unused -= nodes * whole.takes[name]
        if unused > 1e-9:
            result.append(Commitment(whole.name, unused, whole.takes))
    return result


def unknown_reserved_sizes(snapshot: Snapshot) -> list[str]:
    names = (reservation.vm_size for reservation in snapshot.prices.reservations)
    return [name for name in names if snapshot.catalog.size(name) is None]


def _reservations(snapshot: Snapshot, sizes: Mapping[str, VmSize]) -> list[Commitment]:
    """Those for the same sizes are added up, since one node can draw on several."""
    vcpus: dict[tuple[bool, str], int] = {}
    for reservation in snapshot.prices.reservations:
        if size := sizes.get(reservation.vm_size.lower()):
            flexible = reservation.size_flexibility
            key = (flexible, size.family if flexible else size.name)
            vcpus[key] = vcpus.get(key, 0) + size.vcpus * reservation.count
    return [
        Commitment(
            f"reservation {name}",
            reserved,
            {s.name: s.vcpus for s in sizes.values() if name == (s.family if flexible else s.name)},
        )
        for (flexible, name), reserved in sorted(vcpus.items())
    ]


def _savings_plans(snapshot: Snapshot) -> list[Commitment]:
    """Together, by the list price that they pay for."""
    plans = snapshot.prices.savings_plans
    worth = sum(plan.usd_per_hour / (1 - plan.discount_percent / 100) for plan in plans)
    takes = {size.name: size.usd_per_hour for size in snapshot.catalog.sizes}
    return [Commitment("savings plan", worth, takes)]


def _is_on_demand(node: Node) -> bool:
    keys = (labels.CAPACITY_TYPE, labels.SCALE_SET_PRIORITY, labels.PRIORITY)
    return not node.deleting and all(node.labels.get(key) != labels.SPOT for key in keys)
