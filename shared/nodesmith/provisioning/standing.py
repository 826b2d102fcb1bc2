"""Capacity that is kept whatever is pending: static NodePools, and headroom."""

from collections import Counter
from collections.abc import Iterator

from msgspec import structs

from nodesmith.model import labels
from nodesmith.model.nodepools import NodePool
from nodesmith.model.pods import BUFFER, Needs, Pod
from nodesmith.model.quantity import PODS
from nodesmith.model.requirements import equal_to
from nodesmith.model.snapshot import Snapshot
from nodesmith.model.taints import Toleration
from nodesmith.model.topology import HostPort
from nodesmith.provisioning.plan import Plan
from nodesmith.provisioning.planner import make_plan


def as_dynamic(pool: NodePool) -> NodePool:
    return structs.replace(pool, replicas=None)


def placeholders(pool: NodePool, count: int) -> list[Pod]:
    """Imaginary pods that need one node of the pool each, and next to nothing of it."""
    needs = Needs(
        amounts=((PODS, 1),),
        node_terms=(equal_to({labels.NODE_POOL: pool.name}),),
        tolerations=(Toleration(operator="Exists"),),
        ports=(HostPort(0, "placeholder"),),
    )
    return [Pod("", f"{pool.name}-{index}", needs, owner_kind=BUFFER) for index in range(count)]


def static_plans(snapshot: Snapshot) -> Iterator[tuple[NodePool, Plan]]:
    """For each static pool that is short of its replicas: the cheapest nodes that it allows."""
    objects = snapshot.objects
    staying = Counter(node.node_pool for node in objects.nodes if not node.deleting)
    for pool in objects.node_pools:
        if (lacking := (pool.replicas or 0) - staying[pool.name]) > 0 and not pool.deleting:
            own = structs.replace(
                objects,
                pods=tuple(placeholders(pool, lacking)),
                nodes=tuple(structs.replace(n, ready=False, starting=False) for n in objects.nodes),
                node_pools=(as_dynamic(pool),),
            )
            yield pool, make_plan(structs.replace(snapshot, objects=own), with_bound=False)


def headroom_plan(snapshot: Snapshot) -> Plan:
    """Headroom keeps an empty node only if the nodes that are in use cannot hold it."""
    objects = (snapshot := with_headroom(snapshot)).objects
    in_use = {pod.node for pod in objects.pods if not (pod.is_node_agent or pod.finished)}
    if any(pod.is_headroom for pod in objects.pods):
        nodes = (
            n if n.name in in_use else structs.replace(n, allocatable={}) for n in objects.nodes
        )
        fewer = structs.replace(objects, nodes=tuple(nodes), node_pools=())
        plan = make_plan(structs.replace(snapshot, objects=fewer), with_bound=False)
        if not plan.unschedulable:
            return plan
    return make_plan(snapshot, with_bound=False)


def with_headroom(snapshot: Snapshot) -> Snapshot:
    """The buffers' pods are pending, behind all real ones."""
    objects = snapshot.objects
    return structs.replace(
        snapshot,
        objects=structs.replace(objects, pods=objects.pods + objects.headroom, headroom=()),
    )
