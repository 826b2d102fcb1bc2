"""Reservations and savings plans: paid for already, so a node that one covers adds nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nodesmith.model import labels
from nodesmith.model.catalog import VmSize
from nodesmith.model.snapshot import Snapshot


@dataclass(frozen=True)
class Commitment:
    name: str
    # In vCPUs for a reservation, and in dollars an hour for a savings plan.
    unused: float
    # What an on-demand node takes from it, by the name of each size that it covers.
    takes: Mapping[str, float]


def commitments(snapshot: Snapshot) -> list[Commitment]:
    """Those that the present nodes leave something of."""
    nodes = (n for n in snapshot.objects.nodes if n.capacity_type == labels.ON_DEMAND)
    sizes = Counter(node.vm_size.lower() for node in nodes if not node.deleting)
    return drawn_on(all_commitments(snapshot), sizes)[0]


def all_commitments(snapshot: Snapshot) -> list[Commitment]:
    """In the order in which Azure applies them: reservations first."""
    if not (snapshot.prices.reservations or snapshot.prices.savings_plans):
        return []
    sizes = {size.name.lower(): size for size in snapshot.catalog.sizes}
    return [*_reservations(snapshot, sizes), *_savings_plans(snapshot)]


def drawn_on(
    whole: Sequence[Commitment], nodes: Mapping[str, int]
) -> tuple[list[Commitment], dict[str, float]]:
    """What is left of each, and the nodes that none covers. Sizes are named in lower case."""
    uncovered: dict[str, float] = dict(nodes)
    result = []
    for each in whole:
        unused = each.unused
        for name in sorted(name for name in each.takes if name.lower() in uncovered):
            covered = min(uncovered[name.lower()], unused / each.takes[name])
            uncovered[name.lower()] -= covered
            unused -= covered * each.takes[name]
        if unused > 1e-9:
            result.append(Commitment(each.name, unused, each.takes))
    return result, uncovered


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
