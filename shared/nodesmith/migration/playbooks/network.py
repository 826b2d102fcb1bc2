"""kubenet or flat Azure CNI to Overlay, and the data plane to Cilium: one operation for each."""

from dataclasses import replace

from msgspec import structs

from nodesmith.migration import azure_steps
from nodesmith.migration.evidence import Evidence
from nodesmith.migration.request import Goal, Request
from nodesmith.migration.route import Route
from nodesmith.model.aks import default_max_pods


def on_final_network(evidence: Evidence, request: Request) -> Evidence:
    """Give new nodes the pod limit of the network that the cluster has when they are launched."""
    estate = evidence.estate
    most = default_max_pods(
        estate.network.plugin,
        estate.network.is_overlay or _moves_to_overlay(evidence, request),
        any(pool.pod_subnet_id for pool in estate.pools),
    )
    return replace(evidence, snapshot=structs.replace(evidence.snapshot, default_max_pods=most))


def _moves_to_overlay(evidence: Evidence, request: Request) -> bool:
    network = evidence.estate.network
    if request.to is Goal.OVERLAY:
        return network.plugin == "kubenet" or not network.is_overlay
    return request.to is Goal.NAP and network.plugin == "kubenet"


def change_network(route: Route, evidence: Evidence, request: Request) -> None:
    estate, network = evidence.estate, evidence.estate.network
    to_overlay = _moves_to_overlay(evidence, request)
    to_cilium = request.cilium and not network.is_cilium
    in_the_way = to_overlay or (network.policy == "calico" and request.to is Goal.NAP)
    if network.policy in ("calico", "azure") and in_the_way:
        # Cilium replaces another engine by itself.
        if to_overlay or not to_cilium:
            route.steps.append(azure_steps.remove_network_policy(estate))
        if not to_cilium:
            route.block(
                "network-policy",
                f"The {network.policy} policy engine has to go, and nothing would then enforce "
                "NetworkPolicies.",
                "Ask for Cilium too, or remove the engine yourself with `--network-policy none`.",
            )
    if to_overlay:
        route.steps.append(azure_steps.move_to_overlay(estate, request.pod_cidr))
        route.warnings.append("On the overlay, pods cannot be reached from outside the cluster.")
    elif request.pod_cidr and request.pod_cidr != network.pod_cidr:
        route.warnings.append("podCidr is not used, since the route does not move to the overlay.")
    if to_cilium:
        route.steps.append(azure_steps.move_to_cilium(estate))
        route.warnings.append("Under Cilium, ipBlock rules do not match pod and node addresses.")
