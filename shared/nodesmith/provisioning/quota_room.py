"""Whether quota leaves each NodePool anything to launch."""

from collections.abc import Iterator

import numpy as np

from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.problem import Problem


def quota_bars(snapshot: Snapshot) -> Iterator[tuple[str, list[str], bool]]:
    """Each NodePool with a used-up quota, the names of those, and whether it has any size left."""
    offerings, quota = Problem(snapshot, []).offerings, snapshot.catalog.quota
    for pool in snapshot.objects.node_pools:
        skus = [
            offerings.skus[i] for i in np.unique(offerings.sku_of[offerings.of_pool(pool.name)])
        ]
        smallest: dict[str, int] = {}
        has_room = False
        for size, kind in {(sku.size, sku.capacity_type) for sku in skus}:
            names = size.quota_names(kind)
            has_room |= all(quota.get(name, size.vcpus) >= size.vcpus for name in names)
            smallest |= {name: min(smallest.get(name, size.vcpus), size.vcpus) for name in names}
        used_up = sorted(name for name, least in smallest.items() if quota.get(name, least) < least)
        if used_up:
            yield pool.name, used_up, has_room
