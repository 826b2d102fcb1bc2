"""Following the advice on a limit, a quota or a ceiling once lets all the pods run."""

import random
import re

import pytest
from msgspec import structs

from nodesmith.api.inputs import Inputs
from nodesmith.model.catalog import REGION_QUOTA, SPOT_QUOTA
from nodesmith.provisioning.planner import make_plan
from nodesmith.sandbox.fixtures import deployment
from nodesmith.sandbox.simulated.world import SimulatedWorld
from tests.support.objects import CAPACITY, node_pool, only_size, require, spread
from tests.support.planning import CATALOG, through_files
from tests.support.worlds import events, run_pods, start, wait

FAMILIES = dict.fromkeys(["dsv5", "esv5", "t4"], 6)
CAPS = {
    "family": {"quota": FAMILIES},
    "regional": {"quota": {REGION_QUOTA: 6}},
    "spot": {"quota": {SPOT_QUOTA: 6}},
    "limit": {"cpu": 10},
    "spend": {"usd_per_hour_left": 0.3},
    "launches": {"launches_left": 1},
    "all": {"quota": FAMILIES | {REGION_QUOTA: 10}, "cpu": 12, "usd_per_hour_left": 0.7},
}


def plan_under(workloads, capacity, quota=(), cpu=None, **ceilings):
    def read(path, catalog):
        return Inputs([str(path)], str(catalog)).snapshot()

    pool = node_pool("p", require(CAPACITY, capacity), limits={"cpu": cpu} if cpu else {})
    snapshot = through_files(read, [pool, *workloads], CATALOG)
    catalog = structs.replace(snapshot.catalog, quota=dict(quota))
    return make_plan(structs.replace(snapshot, catalog=catalog, **ceilings))


def followed(caps, reasons):
    raised = caps | {"quota": dict(caps.get("quota", {}))}
    for reason in reasons:
        for more, named in re.findall(r"ask Azure for (\d+) more(?: vCPUs of (\w+))?", reason):
            name = named or re.search(r"of (\w+) quota left", reason)[1]
            name = {"regional": REGION_QUOTA, "spot": SPOT_QUOTA}.get(name, name)
            raised["quota"][name] = caps["quota"][name] + int(more)
        for cpu in re.findall(r"limits.cpu to (\d+)", reason):
            raised["cpu"] = int(cpu)
        for more in re.findall(r"usdPerHour by (\d+(?:\.\d+)?)", reason):
            raised["usd_per_hour_left"] = caps["usd_per_hour_left"] + float(more)
        for more in re.findall(r"launchesPerHour by (\d+)", reason):
            raised["launches_left"] = caps["launches_left"] + int(more)
    return raised


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", CAPS)
def test_the_advice_covers_all_the_pods_that_wait(kind, seed):
    pick, capacity = random.Random(seed), "spot" if kind == "spot" else "on-demand"
    workloads = [
        deployment("web", 40, "1"),
        deployment("db", pick.randint(1, 9), pick.choice(["500m", "3"]), "12Gi"),
        deployment("api", 6, "2", topologySpreadConstraints=[spread("api")] * (seed % 2)),
    ]
    reasons = {why.reason for _, why in plan_under(workloads, capacity, **CAPS[kind]).unschedulable}
    assert reasons
    assert plan_under(workloads, capacity, **followed(CAPS[kind], reasons)).unschedulable == ()


def test_the_pods_run_once_the_quota_in_their_events_is_granted():
    sim = start(SimulatedWorld())
    sim.cloud.quota[REGION_QUOTA] = 0
    sim.kubectl.apply(node_pool("default", only_size("D4s_v5", "D8s_v5")), deployment("w", 40, "1"))
    wait(sim, lambda: events(sim, "FailedScheduling"))
    more = re.search(r"ask Azure for (\d+) more", events(sim, "FailedScheduling")[0])
    assert 40 < int(more[1]) <= 56
    sim.cloud.quota[REGION_QUOTA] = int(more[1]) + sim.cloud.used_vcpus()[REGION_QUOTA]
    run_pods(sim, 40)
