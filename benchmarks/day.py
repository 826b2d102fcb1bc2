"""`make bench-day`: a seeded day of rising and falling load, in the simulated world."""

import argparse
import math
import random
import statistics
import sys
from dataclasses import dataclass, field

from msgspec import structs

from benchmarks.tables import print_table
from nodesmith.adapters.files import built_in_catalog
from nodesmith.model.snapshot import NodeModel, Snapshot, allocatable_key
from nodesmith.provisioning.planner import make_plan
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.kubelet import memory_kib
from nodesmith.sandbox.pod_runner import STARTS_IN
from nodesmith.sandbox.simulated.world import SimulatedWorld

NODE_POOL = fixtures.NODE_POOL.replace("WhenEmpty", "{policy}").replace("100%", "10%")
# How often the autoscalers act.
_SCALE_SECONDS = 300

NOTE = """
Billed: every VM from its request until its deletion ends. Bound: the planner's proven lower bound
for the pods of each five minutes, on an empty cluster, summed. Pending: from a pod's creation until
it has a node. Moves: evictions, for each pod that ran on average. Simulated, and not from Azure."""


@dataclass
class Service:
    name: str
    cpu: int
    memory_gib: float
    least: int
    most: int
    peak_hour: float
    noise: float = 0

    def replicas(self, hour, chance):
        """A daily wave, with noise that drifts as load does."""
        self.noise = 0.8 * self.noise + chance.gauss(0, 0.02)
        wave = (1 + math.cos((hour - self.peak_hour) / 24 * 2 * math.pi)) / 2
        return max(self.least, round(self.least + (self.most - self.least) * (wave + self.noise)))

    def objects(self):
        body = fixtures.deployment(self.name, self.least, f"{self.cpu}m", f"{self.memory_gib:g}Gi")
        yield fixtures.annotated(body, {STARTS_IN: "10"})
        if self.least > 1:
            yield fixtures.pod_budget(self.name, maxUnavailable="25%")


@dataclass
class Tally:
    billed: float = 0
    bound: float = 0
    pod_seconds: float = 0
    seconds: float = 0
    # By uid.
    pending: dict = field(default_factory=dict)


def services(chance, count):
    """One in four is a steady single replica. The others peak at two to five times their least."""
    for number in range(count):
        cpu = chance.choice([250, 500, 1000, 1500, 2000])
        memory = cpu / 1000 * chance.choice([1, 2, 2, 4, 4, 6])
        least = 1 if number % 4 == 3 else chance.randint(2, 8)
        most = 1 if least == 1 else least * chance.randint(2, 5)
        yield Service(f"service-{number}", cpu, memory, least, most, chance.gauss(14, 2))


def replay(seed, count, hours, policy):
    chance, world, tally = random.Random(seed), SimulatedWorld(), Tally()
    own = list(services(chance, count))
    world.kubectl.apply(NODE_POOL.replace("{policy}", policy))
    world.kubectl.apply(*(each for service in own for each in service.objects()))
    world.register("provision")
    start, evicted, called_off = world.clock.now(), set(), []
    world.on_entry = lambda entry: entry.code == "drain-called-off" and called_off.append(entry)
    for period in range(int(hours * 3600 / _SCALE_SECONDS)):
        for service in own:
            hour = period * _SCALE_SECONDS / 3600
            world.kubectl.scale(service.name, service.replicas(hour, chance))
        before = tally.seconds
        while (world.clock.now() - start).total_seconds() < (period + 1) * _SCALE_SECONDS:
            _step(world, tally)
        tally.bound += _bound(world) * (tally.seconds - before) / 3600
        for event in world.kubectl.all("Event"):
            evicted.update([event["involvedObject"]["uid"]] * (event["reason"] == "Evicted"))
            world.kubectl.delete("Event", event["metadata"]["name"])
    waits = sorted(tally.pending.values())
    return {
        "Seed": str(seed),
        "Policy": policy,
        "Pods, mean": f"{tally.pod_seconds / tally.seconds:.0f}",
        "Billed, $": f"{tally.billed:.2f}",
        "Bound, $": f"{tally.bound:.2f}",
        "Over it": f"{tally.billed / tally.bound - 1:.1%}",
        "Pending, mean s": f"{statistics.mean(waits):.0f}",
        "99th, s": f"{waits[int(len(waits) * 0.99)]:.0f}",
        "Of pod time": f"{sum(waits) / tally.pod_seconds:.2%}",
        "Moves a pod": f"{len(evicted) / (tally.pod_seconds / tally.seconds):.2f}",
        "VMs": str(world.cloud.vms_bought),
        "Called off": str(len(called_off)),
    }, world


def _step(world, tally):
    before = world.clock.now()
    world.step()
    seconds = (world.clock.now() - before).total_seconds()
    pools = (pool for name, pool in world.cluster.pools.items() if name != "system")
    tally.billed += sum(pool.size.usd_per_hour * len(pool.vms) for pool in pools) * seconds / 3600
    tally.seconds += seconds
    for (namespace, _), pod in world.clusters[world.cluster.id].api.objects["Pod"].items():
        if namespace == "default":
            uid, waiting = pod["metadata"]["uid"], "nodeName" not in pod["spec"]
            tally.pending[uid] = tally.pending.get(uid, 0) + seconds * waiting
            tally.pod_seconds += seconds


def _bound(world):
    objects = world.app.ports.kubernetes(world.cluster.id).objects()
    own = (p for p in objects.pods if p.owner_kind == "ReplicaSet" and not p.terminating)
    pods = tuple(structs.replace(pod, node="") for pod in own)
    catalog = structs.replace(built_in_catalog(), region=world.cluster.region)
    snapshot = Snapshot(
        structs.replace(objects, pods=pods, nodes=()), catalog, NodeModel.AGENT_POOL
    )
    return make_plan(
        structs.replace(snapshot, learnt=_true_memory(world, catalog), effort=0.05)
    ).lower_bound


def _true_memory(world, catalog):
    """What nodes really offer is more than is forecast, so the bound must count on that."""
    share = world.cloud.faults.memory_share
    return {
        allocatable_key(size.name, 110): {"memory": memory_kib(size, 110, share)[1] * 1024}
        for size in catalog.sizes
    }


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--services", type=int, default=20)
    parser.add_argument("--hours", type=float, default=24)
    policies = ("WhenEmptyOrUnderutilized", "Balanced", "WhenEmpty")
    parser.add_argument("--policy", choices=policies, nargs="+", default=policies[:1])
    options, rows = parser.parse_args(arguments), []
    for seed in options.seeds:
        for policy in options.policy:
            print(f"Replaying seed {seed} with {policy}", file=sys.stderr)
            rows.append(replay(seed, options.services, options.hours, policy)[0])
    print_table(rows)
    print(NOTE)


if __name__ == "__main__":
    main()
