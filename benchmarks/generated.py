"""Seeded scenarios: an empty cluster with every pod pending."""

import random

from nodesmith.sandbox.fixtures import daemon_set, deployment
from tests.support.objects import (
    CAPACITY,
    HOST,
    SKU,
    ZONE,
    apart,
    near,
    node_class,
    node_pool,
    require,
    spread,
    term,
    with_resources,
)

ZONES = require(ZONE, "eastus-1", "eastus-2", "eastus-3")
COMMON = require(SKU + "family", "D", "E", "F")
GPU = "nvidia.com/gpu"


def _replicas(rng, pods, workloads):
    """A few large workloads and many small ones."""
    weights = [rng.lognormvariate(0, 1) for _ in range(workloads)]
    counts = [1] * workloads
    for index in rng.choices(range(workloads), weights, k=pods - workloads):
        counts[index] += 1
    return enumerate(counts)


def _shape(rng, cpus):
    cpu = rng.choice(cpus)
    return f"{cpu}m", f"{max(64, round(cpu * rng.choice([1, 2, 2, 4, 4, 8]) / 64) * 64)}Mi"


def _set_aside(name):
    """A NodePool's taint, and what a pod needs to run there."""
    taint = {"key": name, "effect": "NoSchedule"}
    return {"taints": [taint]}, {
        "tolerations": [{**taint, "operator": "Exists"}],
        "nodeSelector": {"karpenter.sh/nodepool": name},
    }


def services(rng, pods):
    yield node_pool("general", require(SKU + "family", "D"))
    for i, replicas in _replicas(rng, pods, pods // 5):
        yield deployment(f"svc{i}", replicas, *_shape(rng, [10, 50, 70, 100, 100, 200, 300]))


def mixed(rng, pods):
    yield node_pool("general", COMMON)
    for i, replicas in _replicas(rng, pods, pods // 22):
        yield deployment(f"app{i}", replicas, *_shape(rng, [100, 250, 500, 1000, 2000, 4000, 8000]))


def small_nodes(rng, pods):
    yield node_pool("general", COMMON, require(SKU + "cpu", "17", operator="Lt"))
    for i, replicas in _replicas(rng, pods, pods // 25):
        yield deployment(f"app{i}", replicas, *_shape(rng, range(1000, 7001, 250)))


def spread_out(rng, pods):
    yield node_pool("general", require(SKU + "family", "D"), ZONES)
    for i, replicas in _replicas(rng, pods, pods // 14):
        name = f"svc{i}"
        rules = {"topologySpreadConstraints": [spread(name)]}
        if replicas <= 48 and rng.random() < 0.65:
            rules["affinity"] = apart(term(name))
        yield deployment(name, replicas, *_shape(rng, [100, 250, 250, 500, 1000, 2000]), **rules)


def gpus(rng, pods):
    template, fields = _set_aside("gpu")
    yield node_pool("general", COMMON)
    yield node_pool("gpu", require(SKU + "family", "N"), template=template)
    for i, replicas in _replicas(rng, pods, pods // 17):
        cpu, count = rng.randrange(2000, 15_000, 100), rng.choice([0, 1, 1, 1, 2])
        shape = f"{cpu}m", f"{cpu * rng.choice([2, 3, 4, 6])}Mi"
        body = deployment(f"job{i}", replicas, *shape, **(fields if count else {}))
        yield with_resources(body, limits={GPU: count}) if count else body


def spot_first(rng, pods):
    limits = {"cpu": pods * 3 // 4}
    yield node_pool("spot", COMMON, require(CAPACITY, "spot"), weight=100, limits=limits)
    yield node_pool("on-demand", COMMON, weight=10)
    for i, replicas in _replicas(rng, pods, pods // 20):
        pinned = {CAPACITY: "on-demand"} if rng.random() < 0.15 else {}
        shape = _shape(rng, [250, 500, 1000, 2000, 4000])
        yield deployment(f"app{i}", replicas, *shape, nodeSelector=pinned)


def every_rule(rng, pods):
    """Rules that select several workloads each, and a fifth of the pods with a node apiece."""
    yield node_pool("general", COMMON, ZONES)
    for i, replicas in _replicas(rng, pods, pods // 8):
        group = f"rule{i % 5}-{rng.randrange(7) if i % 5 < 4 else 0}"
        rules = (
            {},
            {"topologySpreadConstraints": [spread(group)]},
            {"topologySpreadConstraints": [spread(group, HOST)]},
            {"affinity": near(term(group, ZONE))},
            {"affinity": apart(term(group))},
        )[i % 5]
        cpu, memory = rng.choice([100, 250, 500, 1000, 1500]), rng.choice([128, 512, 1024, 4096])
        body = deployment(f"app{i}", replicas, f"{cpu}m", f"{memory}Mi", **rules)
        body["spec"]["template"]["metadata"]["labels"] = {"app": group, "name": f"app{i}"}
        body["spec"]["selector"] = {"matchLabels": {"name": f"app{i}"}}
        yield body


def large(rng, pods):
    (for_arm, on_arm), (for_batch, on_batch) = _set_aside("arm"), _set_aside("batch")
    yield node_pool("general", COMMON, ZONES)
    yield node_pool("arm", COMMON, ZONES, require("kubernetes.io/arch", "arm64"), template=for_arm)
    yield node_pool("batch", COMMON, ZONES, require(CAPACITY, "spot"), template=for_batch)
    for i, replicas in _replicas(rng, pods, pods // 20):
        name, fields = f"app{i}", dict(rng.choices([{}, on_arm, on_batch], [8, 1, 1])[0])
        if rng.random() < 0.2:
            fields["topologySpreadConstraints"] = [spread(name)]
        if replicas <= 30 and rng.random() < 0.12:
            fields["affinity"] = apart(term(name))
        yield deployment(
            name, replicas, *_shape(rng, [50, 100, 250, 500, 750, 1000, 2000]), **fields
        )


SCENARIOS = {
    "services": (services, 300),
    "spread-out": (spread_out, 1000),
    "small-nodes": (small_nodes, 1000),
    "gpus": (gpus, 1500),
    "spot-first": (spot_first, 1500),
    "mixed": (mixed, 2000),
    "every-rule": (every_rule, 5000),
    "large": (large, 20_000),
}


def generate(name, seed=0, pods=None):
    workloads, usual = SCENARIOS[name]
    agents = [daemon_set("proxy", "100m", "50Mi"), daemon_set("agents", "210m", "426Mi")]
    return [node_class(), *agents, *workloads(random.Random(f"{name}{seed}"), pods or usual)]
