"""What the playbooks share."""

from typing import Any

from msgspec import structs

from nodesmith.migration import azure_steps, cluster_steps
from nodesmith.migration.evidence import Evidence
from nodesmith.migration.proposal import PROPOSED_FOR, not_carried_over, proposal
from nodesmith.migration.rehearsal import Supply, pods_leaving
from nodesmith.migration.request import MANIFEST_KINDS, Request, objects_of
from nodesmith.migration.route import Route
from nodesmith.model import labels
from nodesmith.model.snapshot import NodeModel


def choose_pools(route: Route, evidence: Evidence, request: Request, may_be_gone: bool) -> None:
    estate = evidence.estate
    if request.pools is None:
        route.pools = [pool for pool in estate.pools if pool.is_user]
        return
    for name in dict.fromkeys(request.pools):
        if pool := estate.pool(name):
            route.pools.append(pool)
        elif not may_be_gone:
            known = ", ".join(pool.name for pool in estate.pools)
            route.block("no-such-pool", f"There is no agent pool {name}.", f"Choose from {known}.")


def refuse_system_pools(route: Route) -> None:
    for pool in (pool for pool in route.pools if not pool.is_user):
        reason = f"Agent pool {pool.name} is a {pool.mode} pool, and has to stay."
        route.block("system-pool", reason, "Name only User pools.")
    route.pools = [pool for pool in route.pools if pool.is_user]


def find_pods(route: Route, evidence: Evidence) -> None:
    names = [pool.name for pool in route.pools if pool.count]
    route.nodes = {node.name for node in evidence.objects.nodes if node.agent_pool in names}
    route.pods = pods_leaving(evidence, route.nodes, names)


def node_pools_to_create(
    route: Route, evidence: Evidence, request: Request, cilium: bool
) -> list[dict[str, Any]]:
    """The request's own, or else the proposals, unless somebody has written NodePools already."""
    objects, catalog = evidence.objects, evidence.snapshot.catalog
    linux = [pool for pool in route.pools if not pool.is_windows and not pool.is_nodesmiths]
    route.proposed = [b for pool in linux for b in proposal(evidence.estate, pool, catalog, cilium)]
    wanted = list(request.manifests)
    if not wanted and all(PROPOSED_FOR in pool.own_annotations for pool in objects.node_pools):
        wanted = route.proposed
        route.warnings += [
            f"NodePool {pool.name} does not carry over its agent pool's {', '.join(lost)}."
            for pool in linux
            if (lost := not_carried_over(pool))
        ]
    present = {("NodePool", pool.name) for pool in objects.node_pools}
    present |= {("AKSNodeClass", each.name) for each in objects.node_classes}
    keys = [(body["kind"], body["metadata"]["name"]) for body in wanted]
    for kind, name in (key for key in keys if request.manifests and key in present):
        route.warnings.append(f"{kind} {name} exists already, and is left as it is.")
    missing = [body for key, body in zip(keys, wanted, strict=True) if key not in present]
    return sorted(missing, key=lambda body: MANIFEST_KINDS.index(body["kind"]))


def supply_after(evidence: Evidence, creating: list[dict[str, Any]], model: NodeModel) -> Supply:
    own, new = evidence.objects, objects_of(tuple(creating))
    pools = [
        structs.replace(
            p,
            taints=tuple(t for t in p.taints if t.key != cluster_steps.NAP_BLOCK.key),
            limits={} if labels.LIMITS_BEFORE in p.own_annotations else p.limits,
        )
        for p in (*own.node_pools, *new.node_pools)
    ]
    return Supply(pools, [*own.node_classes, *new.node_classes], model)


def reopen_node_pools(route: Route, evidence: Evidence) -> None:
    """A migration that was cancelled may have left their limits at zero."""
    if any(labels.LIMITS_BEFORE in pool.own_annotations for pool in evidence.objects.node_pools):
        route.steps.append(cluster_steps.reopen())


def handed_over(evidence: Evidence) -> dict[str, str]:
    entries = evidence.policy.disruption.handed_over if evidence.policy else ()
    return {each.agent_pool: each.node_pool for each in entries}


def stop_acting(route: Route, evidence: Evidence) -> None:
    step = cluster_steps.set_mode("observe", {}, evidence.mode, handed_over(evidence))
    route.steps.append(step)


def stop_controllers(route: Route, evidence: Evidence, needs_approval: bool = False) -> None:
    for each in evidence.controllers:
        if each.kind != "Deployment":
            what = "Karpenter" if each.is_karpenter else "A cluster autoscaler"
            reason = f"{what} runs in {each.namespace}, and not as a Deployment."
            route.block("other-provisioner", reason, "Stop it yourself.")
            continue
        route.steps.append(cluster_steps.stop_controller(each, needs_approval))
        route.warnings.append(
            f"Keep Git or Helm from starting {each.namespace}/{each.name} again, and uninstall it "
            "afterwards. Never uninstall a karpenter-crd release: the NodeClaims would go with it."
            if each.is_karpenter
            else f"Keep Git or Helm from starting {each.namespace}/{each.name} again."
        )


def empty_pools(route: Route, evidence: Evidence, onto_nap: bool) -> None:
    estate, nodes = evidence.estate, evidence.objects.nodes
    for pool in route.pools:
        if pool.count or any(node.agent_pool == pool.name for node in nodes):
            route.steps.append(azure_steps.drain_pool(estate, pool.name, pool.count, onto_nap))


def delete_pools(route: Route, evidence: Evidence, request: Request) -> None:
    """They come last, so that all before them can be rolled back."""
    if not request.keep_pools:
        route.steps += (azure_steps.delete_pool(evidence.estate, p.name) for p in route.pools)
