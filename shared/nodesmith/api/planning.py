"""`nodesmith plan`: gathers files, a live cluster and a catalogue into a snapshot, and plans."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec import structs

from nodesmith.adapters.files import built_in_catalog, read_source, read_sources
from nodesmith.errors import InputError
from nodesmith.manifests.bundle import read_bundle
from nodesmith.manifests.catalog_csv import read_catalog
from nodesmith.manifests.defaults import with_defaults
from nodesmith.model import labels
from nodesmith.model.catalog import Catalog
from nodesmith.model.snapshot import MAX_AGENT_POOLS, NodeModel, Objects, Snapshot
from nodesmith.provisioning.plan import Plan
from nodesmith.provisioning.planner import make_plan

DEFAULT_REGION = "eastus"


def plan_inputs(
    files: Sequence[str],
    catalog: str | None = None,
    region: str | None = None,
    node_model: NodeModel | None = None,
    kubeconfig: str | None = None,
    context: str | None = None,
) -> Plan:
    if not (files or kubeconfig):
        raise InputError("nothing to plan; give manifests with -f, or a cluster with --kubeconfig")
    bundle = read_bundle(read_sources(files))
    live = _live_objects(kubeconfig, context) if kubeconfig else Objects()
    if node_model is None:
        node_model = (
            NodeModel.NAP if not kubeconfig or _has_karpenter(live) else NodeModel.AGENT_POOL
        )
    objects = with_defaults(bundle.applied_to(live))
    agent_pools = {node.agent_pool for node in objects.nodes} - {""}
    snapshot = Snapshot(
        objects,
        _catalog(catalog, region, objects),
        node_model,
        default_max_pods=_default_max_pods(objects),
        free_pool_slots=MAX_AGENT_POOLS - max(len(agent_pools), 1),
    )
    if len(bundle.policies) > 1:
        raise InputError("a plan is for one cluster, and the files hold several ClusterPolicies")
    for policy in bundle.policies:
        ceilings = policy.spec.ceilings
        snapshot = structs.replace(
            snapshot,
            launches_left=ceilings.launches_per_hour,
            usd_per_hour_left=ceilings.usd_per_hour - _own_spend(snapshot),
        )
    return make_plan(snapshot)


def region_name(text: str) -> str:
    name = text.lower().replace(" ", "")
    if not re.fullmatch("[a-z][a-z0-9]{1,40}", name):
        raise InputError(f"{text!r} is not an Azure region such as eastus or westeurope")
    return name


def _live_objects(kubeconfig: str, context: str | None) -> Objects:
    from nodesmith.adapters.kube_api import HttpApi  # Slow to import.
    from nodesmith.adapters.kubernetes import KubernetesCluster

    cluster = KubernetesCluster(HttpApi.from_kubeconfig(kubeconfig, context))
    objects = cluster.objects()
    return structs.replace(objects, nodes=objects.nodes + cluster.karpenter_claims(objects.nodes))


def _has_karpenter(objects: Objects) -> bool:
    return any(pool.has_conditions for pool in objects.node_pools) or any(
        labels.NODE_CLASS in node.labels for node in objects.nodes
    )


def _default_max_pods(objects: Objects) -> int:
    """It follows from the cluster's network, which AKS's nodes show in their labels."""
    network = {key: value for node in objects.nodes for key, value in node.labels.items()}
    if labels.AKS + "cluster" not in network or labels.AKS + "azure-cni-overlay" in network:
        return 250
    system = (n for n in objects.nodes if n.labels.get(labels.MODE) == "system")
    return min((node.allocatable.get("pods", 250) for node in system), default=250)


def _own_spend(snapshot: Snapshot) -> float:
    prices = (
        size.price(node.labels.get(labels.CAPACITY_TYPE, labels.ON_DEMAND))
        for node in snapshot.objects.nodes
        if labels.MANAGED in node.labels and (size := snapshot.catalog.size(node.vm_size))
    )
    return sum(price or 0 for price in prices)


def _catalog(path: str | None, region: str | None, objects: Objects) -> Catalog:
    catalog = read_catalog(read_source(path)) if path else built_in_catalog()
    seen = Counter(n.labels[labels.REGION] for n in objects.nodes if labels.REGION in n.labels)
    of_nodes = min(seen, key=lambda name: (-seen[name], name), default="")
    name = region_name(region or of_nodes or catalog.region or DEFAULT_REGION)
    if catalog.region not in ("", name):
        raise InputError(
            f"{path}: this catalogue is of {catalog.region}, and the plan is for {name}"
        )
    return structs.replace(catalog, region=name)
