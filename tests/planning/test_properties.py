"""Every plan is checked by plain arithmetic that shares no code with the planner."""

import csv
import random
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from nodesmith.sandbox.fixtures import daemon_set, deployment
from tests.support.objects import SKU, ZONE, node_pool, require
from tests.support.planning import CATALOG, plan_of

SIZES = {row["name"]: row for row in csv.DictReader(CATALOG.splitlines())}
CPU_ROOM = {2: 1900, 4: 3860, 8: 7820, 16: 15740}
TAINT = {"key": "special", "effect": "NoSchedule"}

workloads = st.fixed_dictionaries(
    {
        "replicas": st.integers(1, 30),
        "cpu": st.sampled_from([0, 50, 700, 1900, 3000, 7000, 17000]),
        "memory": st.sampled_from([1, 500, 3000, 12000]),
        "zone": st.sampled_from([None, None, "eastus-1", "eastus-3"]),
        "tolerant": st.booleans(),
        "priority": st.sampled_from([0, 0, 100]),
    }
)
pools = st.fixed_dictionaries(
    {
        "families": st.sampled_from(["D", "E", "DE"]),
        "limit": st.sampled_from([None, 0, 6, 20, 50]),
        "weight": st.sampled_from([1, 50]),
        "tainted": st.booleans(),
    }
)


def manifests(specs, pool_specs, daemon_cpu):
    yield daemon_set("agent", f"{daemon_cpu}m", "100Mi")
    for i, w in enumerate(specs):
        yield deployment(
            f"w{i}",
            w["replicas"],
            f"{w['cpu']}m",
            f"{w['memory']}Mi",
            nodeSelector={ZONE: w["zone"]} if w["zone"] else {},
            tolerations=[{"operator": "Exists"}] if w["tolerant"] else [],
            priority=w["priority"],
        )
    for i, p in enumerate(pool_specs):
        yield node_pool(
            f"p{i}",
            require(SKU + "family", *p["families"]),
            template={"taints": [TAINT] * p["tainted"]},
            weight=p["weight"],
            limits={} if p["limit"] is None else {"cpu": p["limit"]},
        )


@settings(max_examples=120)
@given(
    st.lists(workloads, min_size=1, max_size=5),
    st.lists(pools, min_size=1, max_size=3),
    st.sampled_from([0, 400]),
    st.sampled_from(["nap", "agent-pool"]),
)
def test_plans_are_valid_and_leave_out_only_what_cannot_be_bought(specs, pool_specs, daemon, model):
    objects = list(manifests(specs, pool_specs, daemon))
    plan = plan_of(*objects, node_model=model)

    def spec_of(name):
        return specs[int(name.removeprefix("default/w").partition("-")[0])]

    left_out = [entry["pod"] for entry in plan["unschedulable"]]
    placed = [name for node in plan["nodes"] for name in node["pods"]]
    everyone = [f"default/w{i}-{r}" for i, w in enumerate(specs) for r in range(w["replicas"])]
    assert sorted(placed + left_out) == sorted(everyone)

    bought = Counter()
    for node in plan["nodes"]:
        size, pool = SIZES[node["vmSize"]], pool_specs[int(node["nodePool"][1:])]
        pods = [spec_of(name) for name in node["pods"]]
        bought[node["nodePool"]] += int(size["vcpus"])
        assert pods
        assert node["vmSize"][9] in pool["families"]
        assert node["zone"] == "0" or node["zone"][-1] in size["zones"]
        assert daemon + sum(p["cpu"] for p in pods) <= CPU_ROOM[int(size["vcpus"])]
        assert (100 + sum(p["memory"] for p in pods)) * 2**20 <= node["allocatable"]["memoryBytes"]
        assert all(p["zone"] in (None, node["zone"]) for p in pods)
        assert all(p["tolerant"] or not pool["tainted"] for p in pods)

    for i, pool in enumerate(pool_specs):
        spare = 1e9 if pool["limit"] is None else pool["limit"] - bought[f"p{i}"]
        assert spare >= 0
        for pod in map(spec_of, left_out):
            assert not any(
                name[9] in pool["families"]
                and size["arch"] == "amd64"
                and int(size["vcpus"]) <= spare
                and pod["cpu"] + daemon <= CPU_ROOM[int(size["vcpus"])]
                and pod["memory"] <= float(size["memory_gib"]) * 1024 * 0.55
                and (pod["zone"] is None or pod["zone"][-1] in size["zones"])
                and (pod["tolerant"] or not pool["tainted"])
                for name, size in SIZES.items()
            )

    random.Random(1).shuffle(objects)
    assert plan_of(*objects, node_model=model) == plan
