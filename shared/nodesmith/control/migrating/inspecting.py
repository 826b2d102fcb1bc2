"""Reads a live cluster for the preflight."""

from nodesmith.control.arm_errors import ArmError
from nodesmith.control.market import Market
from nodesmith.control.ports import Ports
from nodesmith.control.rivals import find_provisioners
from nodesmith.migration.estate import Estate, estate_from
from nodesmith.migration.evidence import (
    CRDS,
    MASQUERADE_CONFIG,
    OPTIONAL_CRDS,
    SIDE_BY_SIDE_FEATURE,
    Evidence,
)
from nodesmith.migration.request import Request
from nodesmith.model import labels
from nodesmith.model.policy import ClusterId, PolicySpec
from nodesmith.model.snapshot import NodeModel, Snapshot


def live_estate(ports: Ports, cluster: ClusterId) -> Estate:
    try:
        return estate_from(ports.aks(cluster).cluster_body())
    except ValueError as error:
        raise ArmError(200, f"the cluster's settings could not be read: {error}") from None


def live_aspects(ports: Ports, cluster: ClusterId, policy: PolicySpec) -> dict[str, str]:
    handed = frozenset(each.agent_pool for each in policy.disruption.handed_over)
    return live_estate(ports, cluster).aspects(handed)


def live_evidence(
    ports: Ports, cluster: ClusterId, policy: PolicySpec, request: Request
) -> Evidence:
    """It changes nothing, and takes no lease."""
    estate, kubernetes = live_estate(ports, cluster), ports.kubernetes(cluster)
    market = Market(ports, cluster.subscription, estate.region)
    snapshot = Snapshot(
        kubernetes.objects(True, for_moves=True),
        market.catalog(fresh_quota=True),
        NodeModel.NAP if estate.nap else NodeModel.AGENT_POOL,
        prices=policy.prices,
        shortages=market.shortages(),
    )
    crds = {n: kubernetes.read("CustomResourceDefinition", n) for n in (*CRDS, *OPTIONAL_CRDS)}
    asks_for_both = request.side_by_side and not estate.nap
    signs = find_provisioners(kubernetes, ports.clock.now())
    return Evidence(
        estate,
        snapshot,
        ports.clock.now(),
        policy,
        {name: body for name, body in crds.items() if body},
        ports.aks(cluster).has_feature(SIDE_BY_SIDE_FEATURE) if asks_for_both else None,
        bool(kubernetes.read("ConfigMap", MASQUERADE_CONFIG, "kube-system")),
        bool(kubernetes.read("Namespace", labels.OWN_NAMESPACE)),
        frozenset({"kube-system", *(each.namespace for each in signs if each.is_believed)}),
    )
