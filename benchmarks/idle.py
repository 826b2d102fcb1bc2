"""`make bench-idle`: a tick with nothing to do, on a real control plane with many running pods."""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.tables import print_table
from nodesmith.adapters.kube_api import HttpApi
from nodesmith.model.policy import Ceilings
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.arm.behaviour import Pace
from nodesmith.sandbox.real.world import real_world
from tests.support.objects import node_pool, only_size, pod

_PODS_ON_A_NODE = 100
_TICKS = 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=200)
    nodes = parser.parse_args().nodes
    with real_world(Pace(2, 1, 3, 1), {"NODESMITH_TICK_SECONDS": "2"}) as world:
        _fill(world, nodes)
        running = len(world.user_pods("Running"))
        rows = [_measured(world, mode, running) for mode in ("provision", "observe")]
    print_table(rows)


def _fill(world, nodes):
    """nodesmith buys the nodes, so that each is one of its own, which it has to keep an eye on."""
    world.kubectl.apply(node_pool("default", only_size("D4s_v5")))
    world.register("provision", ceilings=Ceilings(10_000, 10_000))
    world.kubectl.apply(fixtures.deployment("anchor", nodes, cpu="2"))
    world.run_until(lambda: [c.phase for c in world.claims()] == ["ready"] * nodes, 600)
    world.run_until(lambda: len(world.user_pods("Running")) == nodes, 600)
    world.run(10)
    world.kubelets_run.clear()

    def start(place):
        node, number = place
        name = f"{node}-{number}"
        world.kubectl.apply(pod(name, "10m", "20Mi", nodeName=node))
        world.kubectl.set_status("Pod", name, {"phase": "Running"})

    places = [(claim.node, n) for claim in world.claims() for n in range(_PODS_ON_A_NODE - 1)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(start, places))


def _measured(world, mode, running):
    world.register(mode, ceilings=Ceilings(10_000, 10_000))
    world.run(10)
    replies, request = [], HttpApi.request

    def counted(api, *arguments):
        status, data = request(api, *arguments)
        replies.append(data)
        return status, data

    seconds = []
    HttpApi.request = counted
    try:
        for _ in range(_TICKS):
            start = time.perf_counter()
            report = world.tick()
            seconds.append(time.perf_counter() - start)
            assert (report.outcome, report.actions) == ("done", []), report
    finally:
        HttpApi.request = request
    return {
        "Mode": mode,
        "Running pods": f"{running:,}",
        "Median, s": f"{statistics.median(seconds):.2f}",
        "Slowest, s": f"{max(seconds):.2f}",
        "Requests": len(replies) // _TICKS,
        "Pods read": sum(data.count(b'"nodeName":') for data in replies) // _TICKS,
        "MB read": f"{sum(map(len, replies)) / _TICKS / 1e6:.1f}",
    }


if __name__ == "__main__":
    main()
