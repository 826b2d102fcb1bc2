"""What the packer is asked for, and what it answers."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nodesmith.provisioning.lots import Lot
from nodesmith.provisioning.packing.crowding import Crowding
from nodesmith.provisioning.problem import Load, Problem
from nodesmith.scheduling.node_affinity import Mask
from nodesmith.scheduling.resources import Amounts


@dataclass(frozen=True)
class Purchase:
    row: int
    # Copies of each lot, by its position.
    load: Counter[int]


@dataclass(frozen=True)
class Demand:
    """One row for each lot."""

    requests: Amounts
    priority: Amounts
    # The offerings that could hold one copy of the lot.
    eligible: Mask
    crowding: Crowding
    # The offerings that a load may have, where that takes more than room and eligibility.
    holding: Callable[[Counter[int]], Mask] | None = None


def demand_of(problem: Problem, lots: Sequence[Lot], wishful: bool) -> Demand:
    def holding(by_lot: Load) -> Mask:
        load: Counter[int] = Counter()
        for position, copies in by_lot.items():
            load.update({group: n * copies for group, n in lots[position].load.items()})
        return problem.holding(load)

    priorities = [max(problem.groups[g].needs.priority for g in lot.load) for lot in lots]
    return Demand(
        requests=np.array([problem.needed(lot.load) for lot in lots], dtype=np.int64),
        priority=np.array(priorities, dtype=np.int64),
        eligible=np.array([lot.options for lot in lots], dtype=bool),
        crowding=Crowding(problem, lots, wishful),
        holding=holding if problem.offerings.has_min_values else None,
    )
