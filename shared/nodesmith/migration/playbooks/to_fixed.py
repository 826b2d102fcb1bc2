"""To ordinary agent pools: NAP off, or out of `provision` mode; then the autoscaler, if wanted."""

from msgspec import structs

from nodesmith.manifests.defaults import NAP_NODE_POOLS
from nodesmith.migration import azure_steps, cluster_steps
from nodesmith.migration.evidence import Evidence
from nodesmith.migration.playbooks import common
from nodesmith.migration.rehearsal import Supply, pods_leaving, rehearse
from nodesmith.migration.request import Goal, Request
from nodesmith.migration.route import Route
from nodesmith.migration.sizing import fixed_pools
from nodesmith.migration.steps import Act
from nodesmith.model.snapshot import NodeModel


def to_fixed(route: Route, evidence: Evidence, request: Request, is_under_way: bool) -> None:
    estate = evidence.estate
    if evidence.runs_karpenter:
        reason = "A self-hosted Karpenter is running."
        route.block("other-provisioner", reason, "Migrate to nap first.")
    if evidence.mode == "provision":
        common.stop_acting(route, evidence)
    route.steps += (azure_steps.release_pool(estate, p) for p in estate.pools if p.is_nodesmiths)
    if estate.nap:
        _leave_nap(route, evidence, request)
    else:
        common.reopen_node_pools(route, evidence)
    if request.to is not Goal.AUTOSCALER:
        return
    fixed = (p for p in estate.pools if p.is_user and p.is_scale_set and not p.enable_auto_scaling)
    counts = {pool.name: pool.count for pool in fixed}
    counts |= {step.pool: step.fields["count"] for step in route.doing(Act.SUPPLY_POOL)}
    for name, count in counts.items():
        most = min(max(2 * count, 2), 1000)
        route.steps.append(azure_steps.enable_autoscaler(estate, name, count, most))


def _leave_nap(route: Route, evidence: Evidence, request: Request) -> None:
    estate, objects = evidence.estate, evidence.objects
    route.nodes = {node.name for node in evidence.karpenter_nodes}
    # In files, a pod that is on no node is taken to be NAP's.
    route.pods = pods_leaving(evidence, route.nodes, [] if objects.nodes else ["nap"])
    # The limits are there to hold NAP, and may be at zero already.
    pools = [structs.replace(pool, limits={}, replicas=None) for pool in objects.node_pools]
    route.supply = Supply(pools or NAP_NODE_POOLS, objects.node_classes, NodeModel.AGENT_POOL)
    route.rehearsal = rehearse(
        evidence, route.pods, route.nodes, route.supply, request.headroom_percent
    )
    for name, settings in fixed_pools(estate, route.rehearsal.launch).items():
        if pool := estate.pool(name):
            route.steps.append(azure_steps.grow_pool(estate, pool, pool.count + settings["count"]))
        else:
            route.steps.append(azure_steps.create_pool(estate, name, settings))
    route.steps += cluster_steps.leave_nap()
    if static := [pool.name for pool in objects.node_pools if pool.static]:
        route.steps.append(cluster_steps.delete_static_pools(static))
    if evidence.mode == "assist":
        common.stop_acting(route, evidence)
    route.steps += (azure_steps.disable_nap(estate), cluster_steps.reopen())
