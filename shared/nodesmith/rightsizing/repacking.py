"""What a cluster's pods would cost on the cheapest fleet that holds them."""

from collections.abc import Mapping

from msgspec import structs

from nodesmith.disruption.bill import Bill
from nodesmith.disruption.reach import as_if_managed
from nodesmith.disruption.replicas import movers, workload_of
from nodesmith.disruption.tidying import without_steering
from nodesmith.model.pods import Pod
from nodesmith.model.quantity import Resources
from nodesmith.model.snapshot import Snapshot
from nodesmith.provisioning.planner import make_plan

_ROUNDS = 3


def repacked_usd_per_hour(snapshot: Snapshot, frees: Mapping[str, Resources]) -> float:
    """`frees` is by workload. System nodes stay, and so do those whose pods fit nowhere else."""
    snapshot = as_if_managed(snapshot)
    objects, bill = snapshot.objects, Bill(snapshot)
    pods = [_less(pod, frees) for pod in objects.pods if pod.node]
    daemons = tuple(_less(pod, frees) for pod in objects.daemon_sets)
    pools = tuple(structs.replace(pool, limits={}) for pool in objects.node_pools)
    dynamic = {pool.name for pool in pools if not pool.static}
    free = {
        n.name for n in objects.nodes if n.governor in dynamic and bill.list_price(n) is not None
    }
    for last in (number == _ROUNDS for number in range(_ROUNDS + 1)):
        free = set() if last else free
        staying = [without_steering(node) for node in objects.nodes if node.name not in free]
        moving = {pod.key: pod for pod in movers(pods) if pod.node in free}
        own = (
            *(pod for pod in pods if pod.node not in free),
            *(structs.replace(pod, node="", nominated_node="") for pod in moving.values()),
        )
        repacking = structs.replace(
            objects, pods=own, nodes=tuple(staying), daemon_sets=daemons, node_pools=pools
        )
        plan = make_plan(
            structs.replace(
                snapshot,
                objects=repacking,
                catalog=structs.replace(snapshot.catalog, quota={}),
                shortages=(),
                launches_left=None,
                usd_per_hour_left=None,
            )
        )
        if not plan.unschedulable:
            break
        free -= {moving[pod.key].node for pod, _ in plan.unschedulable}
    fleet = [*staying, *(new.node for new in plan.nodes)]
    return round(sum(Bill(snapshot).each(fleet).values(), 0.0), 6)


def _less(pod: Pod, frees: Mapping[str, Resources]) -> Pod:
    if not (own := frees.get(workload_of(pod))):
        return pod
    requests = pod.needs.requests
    requests |= {name: requests.get(name, 0) - amount for name, amount in own.items()}
    amounts = tuple(sorted((name, amount) for name, amount in requests.items() if amount > 0))
    return structs.replace(pod, needs=structs.replace(pod.needs, amounts=amounts))
