"""Fixed or autoscaled pools to nodesmith's `provision` mode. No node is touched."""

from nodesmith.migration import azure_steps, cluster_steps
from nodesmith.migration.evidence import CRDS, Evidence
from nodesmith.migration.playbooks import common
from nodesmith.migration.rehearsal import rehearse
from nodesmith.migration.request import Request
from nodesmith.migration.route import Route
from nodesmith.model.snapshot import NodeModel


def to_provision(route: Route, evidence: Evidence, request: Request, is_under_way: bool) -> None:
    estate = evidence.estate
    common.choose_pools(route, evidence, request, is_under_way)
    common.refuse_system_pools(route)
    for pool in (pool for pool in route.pools if pool.is_windows or not pool.is_scale_set):
        route.warnings.append(f"{pool.name} is not a Linux scale set, and stays at its size.")
    route.pools = [
        p for p in route.pools if p.is_scale_set and not (p.is_windows or p.is_nodesmiths)
    ]
    _check(route, evidence)

    creating = common.node_pools_to_create(route, evidence, request, cilium=False)
    route.supply = common.supply_after(evidence, creating, NodeModel.AGENT_POOL)
    common.reopen_node_pools(route, evidence)
    if creating:
        route.steps.append(cluster_steps.apply_objects(creating, for_nap=False))
    scaled = (pool for pool in estate.pools if pool.enable_auto_scaling)
    route.steps += (azure_steps.disable_autoscaler(estate, pool) for pool in scaled)
    common.stop_controllers(route, evidence)

    names = [pool.name for pool in route.supply.pools]
    if not names:
        reason = "There is no NodePool, and no User pool to propose one from."
        route.block("no-nodepool", reason, "Apply a NodePool, or give one with the request.")
    before = common.handed_over(evidence)
    owners = {p.name: p.name if p.name in names else min(names, default="") for p in route.pools}
    if evidence.mode != "provision" or owners.keys() - before.keys():
        route.steps.append(
            cluster_steps.set_mode("provision", owners | before, evidence.mode, before)
        )
    # It shows where consolidation leads, and which pods would get no new node.
    common.find_pods(route, evidence)
    route.rehearsal = rehearse(evidence, route.pods, route.nodes, route.supply)


def _check(route: Route, evidence: Evidence) -> None:
    if evidence.estate.nap:
        reason = "NAP is on, and would answer the same pods."
        route.block("other-provisioner", reason, "Migrate to fixed first.")
    elif evidence.runs_karpenter or evidence.karpenter_nodes:
        reason = "A self-hosted Karpenter has nodes here, which nothing would look after."
        route.block("other-provisioner", reason, "Migrate to nap, and from there to fixed.")
    needed = (name for name in CRDS if not name.startswith("nodeclaims"))
    if evidence.crds is not None and (lacking := [n for n in needed if n not in evidence.crds]):
        fix = "Apply them, unmodified, from pkg/apis/crds of Azure/karpenter-provider-azure."
        route.block("crds", f"The CRDs {', '.join(lacking)} are not installed.", fix)
