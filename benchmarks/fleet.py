"""`make bench-fleet`: one app, and many simulated clusters in one subscription."""

import argparse
import gc
import logging
import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from benchmarks.tables import print_table
from nodesmith.control.agenda import load_agenda
from nodesmith.control.books.ledger import APP_USD_A_MONTH, CLUSTER_USD_A_MONTH
from nodesmith.control.report import last_run
from nodesmith.model.duration import HOURS_PER_MONTH
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.metrics_server import USES
from nodesmith.sandbox.simulated.api_server import AsUser
from nodesmith.sandbox.simulated.store import MemoryLease, MemoryStore
from nodesmith.sandbox.simulated.world import SimulatedWorld
from tests.support.fleets import join
from tests.support.objects import node_pool, only_size

_NODES, _PODS_ON_A_NODE = 5, 6
_IDLE_SECONDS = 900
_THREADS = 48
_HUNG, _HANGS_SECONDS = 10, 20

# East US list prices, as docs/performance.md gives them.
_USD_A_GB_SECOND, _INSTANCE_GB, _USD_A_RUN = 0.000026, 2, 0.40 / 1e6
_USD_A_BLOB_CALL = {"read": 0.004e-4, "lease": 0.004e-4, "write": 0.05e-4, "names": 0.05e-4}
# A message is put, got and deleted. Each of four queues is also polled every second.
_USD_A_QUEUE_CALL, _CALLS_A_MESSAGE, _QUEUES = 0.004e-4, 3, 4
_USD_FOR_ALERTS = 4 * 1.5
# What a simulation does not wait for, in seconds.
_BLOB_CALL_TAKES, _KUBERNETES_CALL_TAKES = 0.01, 0.03


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=int, nargs="+", default=[1, 10, 100])
    gc.set_threshold(200_000, 50, 1000)
    logging.disable(logging.ERROR)
    speeds, bills = [], []
    for count in parser.parse_args().clusters:
        world, clusters = _fleet(count)
        row = {"Clusters": count, **_all_at_once(world, clusters)}
        idle = _idle(world)
        cpu = idle["reconcile"] + idle["maintain"]
        row["CPU s a tick"] = f"{cpu:.2f}"
        speeds.append(row | _beside_hung(world, clusters) | _pages(world))
        bills.append(_bill(count, idle, world.app.settings.tick_seconds))
    print_table(speeds)
    print()
    print_table(bills)


def _fleet(count):
    world = SimulatedWorld()
    world.cloud.quota = dict.fromkeys(world.cloud.quota, 10**6)
    clusters = []
    for number in range(count):
        clusters.append(join(world, f"c{number:03}"))
        clusters[-1].kubectl.apply(node_pool("default", only_size("D8s_v5")))
    world.run(600)
    return world, clusters


def _all_at_once(world, clusters):
    """Every cluster needs nodes at the same moment, and all draw on one allowance."""
    wanted, start, served = _NODES * _PODS_ON_A_NODE, world.clock.now(), {}
    world.arm.log.clear()
    for cluster in clusters:
        for number in range(_PODS_ON_A_NODE):
            body = fixtures.deployment(f"app{number}", _NODES, "1200m")
            cluster.kubectl.apply(fixtures.annotated(body, {USES: "cpu=300m,memory=500Mi"}))

    def all_run():
        for cluster in (cluster for cluster in clusters if cluster not in served):
            own = cluster.kubectl.all("Pod", "metadata.namespace=default,status.phase=Running")
            if len(own) == wanted:
                served[cluster] = (world.clock.now() - start).total_seconds()
        return len(served) == len(clusters)

    world.run_until(all_run, 7200)
    world.run(600)
    journals = (load_agenda(world.store, cluster.in_azure.id).journal for cluster in clusters)
    assert world.cloud.vms_bought == _NODES * len(clusters), world.cloud.vms_bought
    return {
        "Pending to running, median s": f"{statistics.median(served.values()):.0f}",
        "Slowest s": f"{max(served.values()):.0f}",
        "429s": str(sum(status == 429 for _, _, status in world.arm.log)),
        "Alerts": str(sum(entry.alert for journal in journals for entry in journal)),
    }


def _idle(world):
    """For each tick: CPU seconds by function, and calls by kind."""
    used = Counter()

    def counting(owner, name, kind):
        original = getattr(owner, name)

        def call(*arguments):
            used[kind] += 1
            return original(*arguments)

        return mock.patch.object(owner, name, call)

    def timed(name, threads=None):
        start = time.process_time()
        work(name, threads)
        used[name] += time.process_time() - start

    work = world.host.work
    patches = [
        *(counting(MemoryStore, name, name) for name in _USD_A_BLOB_CALL),
        *(counting(MemoryLease, name, "lease") for name in ("renew", "release")),
        counting(AsUser, "request", "k8s"),
        mock.patch.object(world.host, "work", timed),
        mock.patch.object(world, "_announce"),
    ]
    for patch in patches:
        patch.start()
    world.run(_IDLE_SECONDS)
    mock.patch.stopall()
    ticks = _IDLE_SECONDS / world.app.settings.tick_seconds
    return Counter({kind: amount / ticks for kind, amount in used.items()})


def _beside_hung(world, clusters):
    """On real threads: how long a tick takes to serve the others, while some never answer."""
    if len(clusters) <= _HUNG:
        return {"Tick, s": "-", f"With {_HUNG} hung, s": "-"}
    return {
        "Tick, s": f"{_timed_tick(world, clusters, []):.2f}",
        f"With {_HUNG} hung, s": f"{_timed_tick(world, clusters[_HUNG:], clusters[:_HUNG]):.2f}",
    }


def _timed_tick(world, healthy, hung):
    answers, seconds = threading.Event(), []
    for cluster in hung:
        request = cluster.api.request
        cluster.api.request = lambda *a, own=request: (answers.wait(_HANGS_SECONDS), own(*a))[1]
    with ThreadPoolExecutor(_THREADS) as threads:
        for _ in range(3):
            world.clock.sleep(world.app.settings.tick_seconds)
            start, now = time.perf_counter(), world.clock.now()
            world.host.fire_timer()
            world.host.work("reconcile", threads)
            for cluster in healthy:
                while last_run(world.store, cluster.in_azure.id).load().at < now:
                    time.sleep(0.005)
            seconds.append(time.perf_counter() - start)
        answers.set()
    return statistics.median(seconds)


def _pages(world):
    row = {}
    for path in ("report", "metrics"):
        world.ask("GET", path)
        start = time.perf_counter()
        assert world.ask("GET", path).status == 200
        row[f"/{path}, s"] = f"{time.perf_counter() - start:.2f}"
    return row


def _bill(count, idle, tick_seconds):
    """Each function has its own instances, billed while a run is at work, and for 1 s at least."""
    ticks = HOURS_PER_MONTH * 3600 / tick_seconds
    blob_calls = sum(idle[kind] for kind in _USD_A_BLOB_CALL)
    waits = blob_calls * _BLOB_CALL_TAKES + idle["k8s"] * _KUBERNETES_CALL_TAKES
    side_by_side = min(count, _THREADS)
    busy = 1 + sum(max(1, idle[name] + waits / side_by_side) for name in ("reconcile", "maintain"))
    queue_calls = 2 * count * _CALLS_A_MESSAGE + _QUEUES * tick_seconds
    parts = {
        "Instances": busy * _INSTANCE_GB * _USD_A_GB_SECOND * ticks,
        "Runs": (1 + 2 * count) * _USD_A_RUN * ticks,
        "Blobs": sum(idle[kind] * price for kind, price in _USD_A_BLOB_CALL.items()) * ticks,
        "Queues": queue_calls * _USD_A_QUEUE_CALL * ticks,
        "Alerts": _USD_FOR_ALERTS,
    }
    return {
        "Clusters": count,
        "Blob calls a tick": f"{blob_calls:.0f}",
        **{name: f"${usd:,.0f}" for name, usd in parts.items()},
        "A month": f"${sum(parts.values()):,.0f}",
        "The report assumes": f"${APP_USD_A_MONTH + CLUSTER_USD_A_MONTH * count:,.0f}",
    }


if __name__ == "__main__":
    main()
