"""A cluster as a migration finds it: three autoscaled pools, each with its own workload."""

from typing import Any

from nodesmith.sandbox import fixtures
from nodesmith.sandbox.kubectl import Object
from nodesmith.sandbox.metrics_server import USES
from nodesmith.sandbox.pod_runner import STARTS_IN
from nodesmith.sandbox.world import World

SERVICES = ("web", "api", "cache", "worker")
PODS = 12


def add_pool(world: World, name: str, size: str, count: int, **settings: Any) -> None:
    """An agent pool of the user's own."""
    own = {"vmSize": f"Standard_{size}", "count": count, "availabilityZones": ["1"], "maxPods": 110}
    with world.cloud.lock:
        world.cloud.add_pool(world.cluster, name, **own | settings)


def autoscaled(most: int = 10) -> dict[str, Any]:
    return {"enableAutoScaling": True, "minCount": 1, "maxCount": most}


def three_pools(world: World, starts_in: float, nodes: int = 8, use: str = "") -> None:
    """Returns once every pod runs. Each workload has a Service, and all but api a budget."""
    taint, web = {"key": "jobs", "operator": "Exists"}, nodes - 2
    add_pool(
        world,
        "general",
        "D8s_v5",
        nodes - 4,
        nodeLabels={"tier": "front"},
        **autoscaled(max(nodes, 10)),
    )
    add_pool(world, "memory", "E8s_v5", 2, nodeLabels={"tier": "data"}, **autoscaled())
    add_pool(
        world,
        "batch",
        "F8s_v2",
        2,
        nodeLabels={"tier": "jobs"},
        nodeTaints=["jobs=true:NoSchedule"],
        **autoscaled(),
    )

    uses = {USES: use} if use else {}

    def workload(name: str, replicas: int, tier: str, memory: str, **fields: Any) -> Object:
        body = fixtures.deployment(
            name, replicas, "1", memory, nodeSelector={"tier": tier}, **fields
        )
        return fixtures.annotated(body, {STARTS_IN: str(starts_in), **uses})

    def is_ready() -> bool:
        states = (node["status"]["conditions"][0]["status"] for node in world.user_nodes())
        return list(states) == ["True"] * nodes

    world.run_until(is_ready, 300, with_app=False)
    world.kubectl.apply(
        workload("web", web, "front", "1Gi"),
        workload("api", 1, "front", "1Gi"),
        workload("cache", 2, "data", "6Gi"),
        workload("worker", 3, "jobs", "1Gi", tolerations=[taint]),
        fixtures.pod_budget("web", minAvailable=web - 1),
        fixtures.pod_budget("cache", maxUnavailable=1),
        fixtures.pod_budget("worker", maxUnavailable=1),
        *map(fixtures.service, SERVICES),
    )

    def is_settled() -> bool:
        budgets = world.kubectl.all("PodDisruptionBudget")
        allowing = all(each.get("status", {}).get("disruptionsAllowed") for each in budgets)
        return allowing and len(world.user_pods("Running")) == PODS - 6 + web

    world.run_until(is_settled, 300, with_app=False)
