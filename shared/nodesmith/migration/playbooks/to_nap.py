"""To NAP: from the autoscaler, fixed pools, nodesmith's own pools or a self-hosted Karpenter."""

from typing import Any

from nodesmith.manifests.defaults import NAP_NODE_POOLS
from nodesmith.migration import azure_steps, cluster_steps
from nodesmith.migration.cluster_steps import CAS_BLOCK, NAP_BLOCK
from nodesmith.migration.evidence import AKS_RELEASE, CRDS, Evidence, release_of
from nodesmith.migration.playbooks import common
from nodesmith.migration.playbooks.network import change_network
from nodesmith.migration.proposal import taint_body
from nodesmith.migration.rehearsal import Supply, rehearse
from nodesmith.migration.request import Request
from nodesmith.migration.route import Route
from nodesmith.model.merging import merged
from nodesmith.model.snapshot import NodeModel


def to_nap(route: Route, evidence: Evidence, request: Request, is_under_way: bool) -> None:
    estate = evidence.estate
    common.choose_pools(route, evidence, request, is_under_way)
    common.refuse_system_pools(route)
    change_network(route, evidence, request)
    if evidence.mode == "provision":
        common.stop_acting(route, evidence)
    scaled = [pool for pool in estate.pools if pool.enable_auto_scaling]
    beside = [pool for pool in scaled if pool.is_user and request.side_by_side]
    route.steps += (azure_steps.disable_autoscaler(estate, p) for p in scaled if p not in beside)
    for pool in (pool for pool in beside if str(CAS_BLOCK) not in pool.node_taints):
        route.steps.append(azure_steps.taint_pool(estate, pool, str(CAS_BLOCK)))

    cilium = request.cilium or estate.network.is_cilium
    creating = common.node_pools_to_create(route, evidence, request, cilium)
    route.supply = common.supply_after(evidence, creating, NodeModel.NAP)
    _switch_on(route, evidence, default_pools=not (route.supply.pools or beside))
    common.reopen_node_pools(route, evidence)
    if creating:
        bodies = list(map(_kept_apart, creating)) if beside else creating
        route.steps.append(cluster_steps.apply_objects(bodies, for_nap=True))
    if beside:
        route.steps.append(cluster_steps.confirm_workloads_moved())
        route.steps += (azure_steps.disable_autoscaler(estate, pool) for pool in beside)
    taints = (taint for pool in evidence.objects.node_pools for taint in pool.taints)
    if beside or any(taint.key == NAP_BLOCK.key for taint in taints):
        route.steps.append(cluster_steps.untaint_node_pools())

    common.empty_pools(route, evidence, onto_nap=True)
    common.delete_pools(route, evidence, request)
    common.find_pods(route, evidence)
    if not (route.supply.pools or (estate.nap and evidence.objects.is_whole)):
        route.supply = Supply(NAP_NODE_POOLS)
    route.rehearsal = rehearse(evidence, route.pods, route.nodes, route.supply)


def _switch_on(route: Route, evidence: Evidence, default_pools: bool) -> None:
    if evidence.estate.nap:
        common.stop_controllers(route, evidence)
        return
    # Nothing scales from when Karpenter stops until NAP runs, so the approval comes before both.
    takes_over = evidence.runs_karpenter or bool(evidence.karpenter_nodes)
    if evidence.crds is None:
        foreign = list(CRDS) if takes_over else []
    else:
        foreign = [
            n for n, crd in evidence.crds.items() if release_of(crd) not in ("", AKS_RELEASE)
        ]
    if foreign:
        route.steps.append(cluster_steps.disown_crds(foreign, takes_over))
    common.stop_controllers(route, evidence, takes_over)
    route.steps.append(azure_steps.enable_nap(evidence.estate, default_pools, takes_over))
    route.steps.append(cluster_steps.verify_nap())


def _kept_apart(body: dict[str, Any]) -> dict[str, Any]:
    if body["kind"] != "NodePool":
        return body
    blocks = (CAS_BLOCK.key, NAP_BLOCK.key)
    own = [t for t in body["spec"]["template"]["spec"].get("taints", ()) if t["key"] not in blocks]
    return merged(body, {"spec": {"template": {"spec": {"taints": [*own, taint_body(NAP_BLOCK)]}}}})
