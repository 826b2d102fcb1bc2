"""`make bench-landing`: what a scenario costs once the real scheduler has placed its pods."""

import argparse
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import nodesmith
from benchmarks import suite
from benchmarks.tables import print_table
from nodesmith.adapters.files import built_in_catalog, read_source
from nodesmith.manifests.catalog_csv import read_catalog
from nodesmith.model.policy import Ceilings
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.arm.behaviour import Pace
from nodesmith.sandbox.real.world import real_world

PACE = Pace(vm_joins=20, node_ready=5, node_ready_varies=15, launch_ends=30, deletion=10)
_WORKLOADS = ("Deployment", "StatefulSet")
_LONGEST_SECONDS = 900


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="by default, scenarios are generated")
    parser.add_argument("--only", nargs="+", default=["services", "spread"])
    parser.add_argument("--landing", nargs="+", default=["tolerate", "nominate", "none"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder
        scenarios = suite.in_folder(folder) if folder else suite.generated(Path(scratch), 0)
        chosen = [s for s in scenarios if any(part in s.name for part in options.only)]
        print_table([land(scenario, way) for scenario in chosen for way in options.landing])


def land(scenario, landing):
    catalog = read_catalog(read_source(str(scenario.catalog))) if scenario.catalog else None
    sizes = (catalog or built_in_catalog()).sizes
    plan = nodesmith.plan(scenario.file, catalog=scenario.catalog, node_model="agent-pool")
    pods = sum(len(node["pods"]) for node in plan["nodes"])
    with real_world(PACE, {}, sizes=sizes) as world:
        _prepare(world, scenario.objects())
        world.register("provision", landing=landing, ceilings=Ceilings(10_000, 10_000))
        for each in scenario.objects():
            if each["kind"] in _WORKLOADS:
                world.kubectl.apply(each)
        start, launches = time.monotonic(), set()

        def all_are_bound():
            claims = (claim for claim in world.claims() if claim.phase != "intended")
            launches.update(claim.created_at for claim in claims)
            time.sleep(1)
            unbound = world.app.ports.kubernetes(world.cluster.id).unbound_pods
            return launches and not unbound() and _bound(world) == pods

        world.run_until(all_are_bound, _LONGEST_SECONDS)
        seconds = time.monotonic() - start
        world.run_until(lambda: _has_settled(world), _LONGEST_SECONDS)
        pools = [pool for name, pool in world.cluster.pools.items() if name != "system"]
        cost = sum(len(p.vms) * p.size.price("spot" if p.spot else "on-demand") for p in pools)
        row = {
            "Scenario": scenario.name,
            "Landing": landing,
            "Rounds": _rounds(launches),
            "All bound, s": f"{seconds:.0f}",
            "Nodes": sum(len(pool.vms) for pool in pools),
            "$/h": f"{cost:.3f}",
            "Bound": f"{plan['lowerBoundUsdPerHour']:.3f}",
            "Ratio": f"{cost / plan['lowerBoundUsdPerHour']:.3f}",
        }
    print(*row.values(), flush=True)
    return row


def _prepare(world, objects):
    """The scenario's own DaemonSets and AKSNodeClass take the place of the sandbox's."""
    for agent in fixtures.node_agents():
        world.kubectl.delete("DaemonSet", agent["metadata"]["name"], "kube-system")
    world.kubectl.delete("AKSNodeClass", "default")
    for each in objects:
        if each["kind"] not in _WORKLOADS:
            world.kubectl.apply(each)


def _bound(world):
    pods = world.app.ports.kubernetes(world.cluster.id).objects().pods
    return sum(bool(pod.node) and not pod.is_node_agent for pod in pods)


def _has_settled(world):
    """Nodes that were bought and turned out empty do not count once they are gone."""
    return all(claim.phase == "ready" for claim in world.claims()) and not world.tick().actions


def _rounds(launches):
    """Launches that are nearer to each other than a VM takes to join are one round."""
    gaps = ((later - earlier).total_seconds() for earlier, later in pairwise(sorted(launches)))
    return 1 + sum(gap >= PACE.vm_joins / 2 for gap in gaps)


if __name__ == "__main__":
    main()
