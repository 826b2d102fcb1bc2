"""One agent pool to another."""

from typing import Any

from msgspec import structs

from nodesmith.migration import azure_steps
from nodesmith.migration.estate import Pool
from nodesmith.migration.evidence import Evidence
from nodesmith.migration.playbooks import common
from nodesmith.migration.rehearsal import rehearse
from nodesmith.migration.request import Request
from nodesmith.migration.route import Route
from nodesmith.migration.sizing import as_large_as, nodes_to_add, supply_of


def to_pool(route: Route, evidence: Evidence, request: Request, is_under_way: bool) -> None:
    estate, name = evidence.estate, request.target or ""
    present = estate.pool(name)
    common.choose_pools(route, evidence, request, is_under_way)
    if not route.pools:
        return
    (source,) = route.pools
    target = present or structs.replace(
        source, name=name, count=0, vm_size=request.vm_size or source.vm_size
    )
    _check(route, evidence, request, source, target)
    common.find_pods(route, evidence)
    count = _size(route, evidence, request, source, target)

    grows = present is not None and count > present.count
    scaled = [p for p in (source, present if grows else None) if p and p.enable_auto_scaling]
    route.steps += (azure_steps.disable_autoscaler(estate, pool) for pool in scaled)
    if present is None:
        route.steps.append(azure_steps.create_pool(estate, name, _like(target, count), source.name))
    elif grows:
        route.steps.append(azure_steps.grow_pool(estate, present, count))
    if source.is_system:
        route.steps.append(azure_steps.demote(estate, source.name))
    common.empty_pools(route, evidence, onto_nap=False)
    if target.enable_auto_scaling and (grows or present is None):
        most = target.max_count or 0
        if present is None:
            most = as_large_as(evidence, structs.replace(source, count=most), target)
        bounds = min(target.min_count or 0, count), min(max(most, count), 1000)
        route.steps.append(azure_steps.enable_autoscaler(estate, name, *bounds))
    common.delete_pools(route, evidence, request)


def _size(route: Route, evidence: Evidence, request: Request, source: Pool, target: Pool) -> int:
    others = [node.name for node in evidence.objects.nodes if node.agent_pool != target.name]
    route.supply = supply = supply_of(evidence.estate, target)
    if request.count:
        limited = structs.replace(
            supply.pools[0], limits={"nodes": max(request.count - target.count, 0)}
        )
        supply = type(supply)([limited], supply.classes, supply.model)
    headroom = 0 if request.count else request.headroom_percent
    route.rehearsal = rehearse(evidence, route.pods, others, supply, headroom)
    if request.count:
        return request.count
    if not route.knows_pods(evidence):
        return max(target.count, as_large_as(evidence, source, target), 1)
    # AKS wants two nodes in a System pool, and a new pool of none would show nothing.
    least = min(source.count, 2) if source.is_system else 0
    count = target.count + nodes_to_add(route.rehearsal, target, route.pods)
    return max(count, least, 0 if evidence.estate.pool(target.name) else 1)


def _like(pool: Pool, count: int) -> dict[str, Any]:
    """What the plan shows of a new pool. All else is copied from the source when it is created."""
    shown = {
        "mode": pool.mode,
        "osSKU": pool.os_sku,
        "maxPods": pool.max_pods,
        "availabilityZones": list(pool.availability_zones),
        "nodeLabels": pool.node_labels,
        "nodeTaints": list(pool.node_taints),
        "vnetSubnetID": pool.subnet_id,
        "scaleSetPriority": pool.capacity_type == "spot" and "Spot",
    }
    return {"vmSize": pool.vm_size, "count": count} | {k: v for k, v in shown.items() if v}


def _check(route: Route, evidence: Evidence, request: Request, source: Pool, target: Pool) -> None:
    for pool in (source, target) if evidence.estate.pool(target.name) else (source,):
        if pool.is_nodesmiths or pool.name in evidence.handed_over:
            reason = f"nodesmith resizes agent pool {pool.name} by itself."
            route.block("own-pool", reason, "Change its NodePool, or migrate to fixed first.")
    if source.is_system and not target.is_system:
        reason = f"{source.name} is a System pool, and {target.name} is not."
        route.block("system-pool", reason, "Choose a System pool, or a new name.")
    if not (target.is_scale_set and (target.is_user or target.is_system)):
        route.block("pool-type", f"{target.name} is not a scale set.", "Choose a new name.")
    if request.vm_size and request.vm_size.lower() != target.vm_size.lower():
        reason = f"{target.name} exists, and has the size {target.vm_size}."
        route.block("size", reason, "Choose a new name, or leave the size out.")
    catalog, size = evidence.snapshot.catalog, evidence.snapshot.catalog.size(target.vm_size)
    if size is None and evidence.objects.is_whole:
        reason = f"{target.vm_size} is not on offer for AKS in {catalog.region}."
        route.block("size", reason, "Choose a size that `nodesmith catalog fetch` lists.")
    elif size and (lacking := sorted({*target.availability_zones} - {*size.zones})):
        reason = f"{target.vm_size} is not on offer in zone {', '.join(lacking)}."
        route.block("size", reason, "Choose another size, or create the target yourself.")
