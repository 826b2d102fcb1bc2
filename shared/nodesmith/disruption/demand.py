"""A yardstick for how much a cluster is asked to run, whatever nodes it runs that on."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from nodesmith.disruption.replicas import movers, workload_of
from nodesmith.model.quantity import CPU, GIB, MEMORY, Resources
from nodesmith.model.snapshot import Snapshot


def demand_usd_per_hour(snapshot: Snapshot, freed: Mapping[str, Resources]) -> float:
    """Each running pod's share of the size that suits it best, at the list price.

    `freed` is what rightsizing has taken off each pod of a workload. That is a saving, and no
    fall in demand, so it is put back.
    """
    asked: Counter[tuple[int, int, int]] = Counter()
    for pod in movers(pod for pod in snapshot.objects.pods if pod.node):
        requests, back = pod.needs.requests, freed.get(workload_of(pod), {}) if freed else {}
        cpu, memory = (max(requests.get(name, 0) + back.get(name, 0), 0) for name in (CPU, MEMORY))
        asked[cpu, memory, sum(n for name, n in requests.items() if name.endswith("/gpu"))] += 1
    sizes = [size for size in snapshot.catalog.sizes if size.runs_aks]
    offers = np.array([(s.vcpus * 1000, s.memory_gib * GIB, s.gpus or 1e-9) for s in sizes])
    prices = np.array([size.usd_per_hour for size in sizes])
    has_gpus = any(size.gpus for size in sizes)

    def worth(cpu: int, memory: int, gpus: int) -> float:
        return float(((np.array([cpu, memory, gpus * has_gpus]) / offers).max(1) * prices).min())

    return round(sum(worth(*pod) * count for pod, count in asked.items()), 6) if sizes else 0.0
