"""The clusters that a simulation starts from: one for each mode, and one for each playbook."""

from dataclasses import dataclass, field
from functools import partial

import msgspec

from nodesmith.model.policy import ClusterPolicy
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.nap_add_on import helm_ownership
from nodesmith.sandbox.scenes import add_pool, autoscaled
from tests.soak.neighbours import GPU_SIZE
from tests.soak.truth import NODE_POOL
from tests.soak.workloads import workload
from tests.support.objects import CAPACITY, node_pool, only_size, require
from tests.support.playbooks import CAS_BLOCK, CRD, KARPENTERS_RIGHTS, karpenters_nodes

SIZES = ("D2s_v5", "D4s_v5", "D8s_v5", "D16s_v5", "D4as_v5", "D8as_v5", "E8s_v5", "F8s_v2")


@dataclass
class Scene:
    name: str
    mode: str = "observe"
    # The requests of the migrations to make, in turn.
    migrations: list = field(default_factory=list)
    disruption: dict = field(default_factory=dict)
    has_grace_period: bool = False
    empty_nodes_wait: bool = False
    # Whether its workloads come and go, and not only shrink and grow back.
    is_elastic: bool = False
    # What each of its pods needs in its spec.
    pod_fields: dict = field(default_factory=dict)


def provision(simulation, chance):
    world = simulation.world
    scene = Scene(
        "provision", "provision", is_elastic=True, has_grace_period=chance.random() < 0.15
    )
    template = {"terminationGracePeriod": "20m"} if scene.has_grace_period else {}
    template |= {"expireAfter": "2h"} if chance.random() < 0.15 else {}
    spot = [require(CAPACITY, "spot", "on-demand")] if chance.random() < 0.5 else []
    sizes = only_size(*SIZES, *[GPU_SIZE] * simulation.neighbours.wants_gpus)
    world.kubectl.apply(_node_pool(chance, sizes, *spot, template=template))
    if chance.random() < 0.1:
        static = node_pool("static", only_size("D4s_v5"), replicas=chance.choice((1, 2)))
        world.kubectl.apply(static)
    if chance.random() < 0.5:
        # With the label, only the missing tag tells its nodes from ours.
        alike = chance.choice(({}, {"nodeLabels": {NODE_POOL: "default"}}))
        add_pool(world, "theirs", "D4s_v5", chance.choice((1, 2)), **alike)
    if chance.random() < 0.2:
        add_pool(world, "handed", "D8s_v5", 2)
        scene.disruption["handedOver"] = [{"agentPool": "handed"}]
    return scene


def assist(simulation, chance):
    world, pool = simulation.world, _node_pool(chance, only_size("D4s_v5", "D8s_v5", "D16s_v5"))
    world.cluster.nap = True
    world.kubectl.apply(pool)
    for _ in range(chance.choice((1, 2, 3))):
        world.nap.launch(pool, "Standard_D16s_v5")
    scene = Scene("assist", "assist", is_elastic=True)
    if chance.random() < 0.7:
        scene.disruption["rebalance"], simulation.judge.may_take_nap_nodes = "in-windows", True
    return scene


def autoscaler_to_nap(simulation, chance):
    _old_pool(simulation, chance)
    if chance.random() < 0.5:
        add_pool(simulation.world, "theirs", "D4s_v5", 1)
    return Scene("autoscaler-to-nap", migrations=[{"to": "nap", "pools": ["old"]}])


def side_by_side(simulation, chance):
    simulation.world.cloud.features.add("AllowClusterAutoscalerAndNAP")
    _old_pool(simulation, chance)
    request, fields = {"to": "nap", "sideBySide": True}, {"tolerations": [CAS_BLOCK]}
    return Scene("side-by-side", migrations=[request], pod_fields=fields)


def kubenet_to_nap(simulation, chance):
    cluster = simulation.world.cluster
    del cluster.network["networkPluginMode"]
    policy = chance.choice(("calico", "none"))
    cluster.network |= {"networkPlugin": "kubenet", "networkPolicy": policy}
    cluster.identity = "UserAssigned"
    _old_pool(simulation, chance)
    request = {"to": "nap", "cilium": policy == "calico" or chance.random() < 0.5}
    return Scene("kubenet-to-nap", migrations=[request])


def karpenter_to_nap(simulation, chance):
    world = simulation.world
    for crd in world.kubectl.all(CRD):
        world.kubectl.patch(CRD, crd["metadata"]["name"], helm_ownership("karpenter-crd"))
    karpenters_nodes(world, 3)
    on_system = {"tolerations": [{"operator": "Exists"}], "nodeSelector": {"agentpool": "system"}}
    world.kubectl.apply(KARPENTERS_RIGHTS, fixtures.deployment("karpenter", 1, "100m", **on_system))
    return Scene("karpenter-to-nap", migrations=[{"to": "nap"}])


def nap_off(simulation, chance):
    karpenters_nodes(simulation.world, 3)
    simulation.world.cluster.nap = True
    goal = chance.choice(("fixed", "autoscaler"))
    return Scene("nap-off", chance.choice(("observe", "assist")), [{"to": goal}])


def pool_to_pool(simulation, chance):
    _old_pool(simulation, chance)
    request = {"to": "pool", "pools": ["old"], "target": "new", "vmSize": "Standard_D8as_v5"}
    return Scene("pool-to-pool", migrations=[request])


def provision_and_back(simulation, chance):
    _old_pool(simulation, chance)
    back = {"to": chance.choice(("autoscaler", "nap"))}
    return Scene("provision-and-back", migrations=[{"to": "provision"}, back])


_MIGRATIONS = (
    *(autoscaler_to_nap, side_by_side, kubenet_to_nap, karpenter_to_nap),
    *(nap_off, pool_to_pool, provision_and_back),
)
SCENES = (*[provision] * 11, *[assist] * 2, *_MIGRATIONS)


def scene_of(seed):
    return SCENES[seed % len(SCENES)]


def set_scene(simulation):
    world, chance = simulation.world, simulation.chance("scene")
    scene = scene_of(simulation.seed)(simulation, chance)
    world.grant("provision", "assist", "migrations")
    simulation.let_nodes_boot()
    plain = {"plain": scene.name != "provision"} | scene.pod_fields
    for number in range(chance.choice((2, 3, 4) if scene.is_elastic else (1, 2))):
        world.kubectl.apply(*workload(chance, f"w{number}", **plain))
    if scene.name == "provision" and chance.random() < 0.7:
        # A batch job leaves large nodes behind, over which the other pods have spread.
        world.kubectl.apply(fixtures.deployment("batch", chance.choice((2, 3)), "9"))
        ends = partial(world.kubectl.delete, "Deployment", "batch")
        simulation.timeline.after(chance.choice((400, 1200)), ends)
    spec = {
        "clusterId": str(world.cluster.id),
        "mode": scene.mode,
        "landing": chance.choice(("tolerate", "tolerate", "nominate", "none")),
        "ceilings": {"launchesPerHour": chance.choice((200, 200, 200, 8))},
        "maintenance": {"windows": windows(chance)},
        "disruption": {"minNodeAge": chance.choice(("0s", "15m")), "canary": "1m", "payback": "24h"}
        | scene.disruption,
    }
    if chance.random() < 0.1:
        spec["disruption"] |= {"nodeImage": "pinned", "imageSnapshotId": "/snapshots/known-good"}
    if chance.random() < 0.25:
        spec["disruption"]["emptyNodesWaitForWindows"] = scene.empty_nodes_wait = True
    policy = {"apiVersion": "nodesmith.io/v1", "kind": "ClusterPolicy", "spec": spec}
    simulation.registry.apply(
        msgspec.convert(policy | {"metadata": {"name": "demo"}}, ClusterPolicy)
    )
    return scene


def windows(chance):
    """A simulation starts at 09:00."""
    if chance.random() < 0.5:
        return []
    starts = ((hour, chance.choice((0, 10))) for hour in range(9, 14) if chance.random() < 0.8)
    return [
        {"start": f"{hour:02}:{minute:02}", "end": f"{hour:02}:{chance.randint(35, 55)}"}
        for hour, minute in starts
    ]


def _node_pool(chance, *requirements, **fields):
    disruption = {
        "consolidationPolicy": chance.choice(("WhenEmpty", *["WhenEmptyOrUnderutilized"] * 4)),
        "consolidateAfter": chance.choice(("0s", "30s", "5m")),
        "budgets": [{"nodes": chance.choice(("1", "1", "2", "30%", "100%"))}],
    }
    return node_pool("default", *requirements, disruption=disruption, **fields)


def _old_pool(simulation, chance):
    add_pool(simulation.world, "old", "D8s_v5", chance.choice((2, 3)), **autoscaled())
