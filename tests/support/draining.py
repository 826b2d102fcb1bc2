"""Wasteful clusters in either world, and what to watch while they shrink."""

from msgspec import structs

from nodesmith.control.registry import Registry
from nodesmith.control.review_record import last_review
from nodesmith.model.maintenance import Disruption, Maintenance, Window
from nodesmith.sandbox import fixtures
from tests.support.objects import SKU, ZONE, node_pool, only_size, require
from tests.support.worlds import make_pending, run_pods, taints_on, wait

PROTECTED = {"karpenter.sh/do-not-disrupt": "true"}
DRAINING = "nodesmith.io/draining"
SATURDAY = Maintenance(windows=(Window("01:00", "05:00", ("Sat",), "Europe/London"),))
PROMPT = {"min_node_age": "0s", "canary": "1m"}


def pool(*requirements, budget="100%", policy="WhenEmptyOrUnderutilized", **fields):
    disruption = {"consolidationPolicy": policy, "budgets": [{"nodes": budget}]}
    disruption |= fields.pop("disruption", {})
    own = requirements or (require(SKU + "family", "D"),)
    return node_pool("default", *own, require(ZONE, "eastus-1"), disruption=disruption, **fields)


def configure(world, mode="provision", maintenance=None, paused=False, **settings):
    spec = {"maintenance": maintenance} if maintenance else {}
    world.register(mode, disruption=Disruption(**PROMPT | settings), paused=paused, **spec)


def resume(world):
    Registry(world.app.ports.store).set_paused(world.cluster.id, False)


def wasteful(world, nodes, *objects, then=None, **settings):
    """So many D16s_v5, with the pods spread over them. The app has not run since it may act."""
    configure(world, paused=True, **settings)
    world.kubectl.apply(pool(only_size("D16s_v5")))
    make_pending(world, "filler", nodes, cpu="9")
    run_pods(world, nodes)
    count = nodes
    for each in objects:
        world.kubectl.apply(each)
        count += each["spec"].get("replicas", each["kind"] == "Pod")
        wait(world, lambda n=count: len(world.user_pods("Running")) == n, with_app=False)
    world.kubectl.delete("Deployment", "filler")
    wait(world, lambda: len(world.user_pods()) == count - nodes, with_app=False)
    world.kubectl.apply(then or pool())
    resume(world)
    return names(world)


def app(name, replicas=1, cpu="1", annotations=None, kind="Deployment", strategy=None, **fields):
    body = fixtures.annotated(fixtures.deployment(name, replicas, cpu, **fields), annotations or {})
    body["spec"] |= {"strategy": strategy} if strategy else {}
    return body | {"kind": kind}


def names(world):
    return sorted(node["metadata"]["name"] for node in world.user_nodes())


def sizes(world):
    labels = (node["metadata"]["labels"] for node in world.user_nodes())
    return sorted(
        own["node.kubernetes.io/instance-type"].removeprefix("Standard_") for own in labels
    )


def pods_of(world, name):
    return [p for p in world.user_pods() if p["metadata"]["labels"].get("app") == name]


def ready(world, name):
    return [
        pod
        for pod in pods_of(world, name)
        if "deletionTimestamp" not in pod["metadata"]
        and any(
            (c["type"], c["status"]) == ("Ready", "True")
            for c in pod["status"].get("conditions", ())
        )
    ]


def node_of(world, name):
    return pods_of(world, name)[0]["spec"]["nodeName"]


def draining(world):
    """As in Karpenter, a node is off the budget once its machine is being deleted."""
    gone = {claim.node for claim in world.claims() if claim.phase == "deleting"}
    return [
        name for name in names(world) if DRAINING in taints_on(world, name) and name not in gone
    ]


def journal(world, code):
    return [entry.message for entry in world.agenda().journal if entry.code == code]


def alerts(world):
    return [entry.message for entry in world.agenda().journal if entry.alert]


def stages(world):
    return [drain.stage.value for drain in world.agenda().drains.values()]


def review(world):
    return last_review(world.app.ports.store, world.cluster.id).load()


def kept(world):
    own = review(world).plan["kept"]
    return {each["node"]: each for each in own if not each["node"].startswith("aks-system")}


def kept_codes(world):
    return sorted(each["code"] for each in kept(world).values())


def settle(world, watch=lambda: None, quiet=100):
    """Until no drain has been under way for a while. Returns what `watch` saw at each step."""
    seen, busy_at = [], [world.clock.now()]

    def is_still():
        seen.append(watch())
        if world.agenda().drains or any(claim.phase != "ready" for claim in world.claims()):
            busy_at[0] = world.clock.now()
        return (world.clock.now() - busy_at[0]).total_seconds() >= quiet

    world.run_until(is_still, 4 * 3600)
    return seen


def assert_nothing_left(world):
    nodes, pods = world.user_nodes(), world.user_pods()
    taints = [t["key"] for node in nodes for t in node["spec"].get("taints", ())]
    labels = [key for each in nodes + pods for key in each["metadata"]["labels"]]
    assert not [key for key in taints if key.startswith("nodesmith.io/")]
    assert not [key for key in labels if key.endswith(("/released", "external-load-balancers"))]
    assert not world.agenda().drains


def amend_policy(world, **settings):
    registry = Registry(world.app.ports.store)
    policy = registry.policy(world.cluster.id)
    disruption = structs.replace(policy.spec.disruption, **settings)
    registry.apply(
        structs.replace(policy, spec=structs.replace(policy.spec, disruption=disruption))
    )
