"""Between a planned node and the AKS agent pool that supplies it."""

from collections.abc import Container, Mapping
from itertools import count
from typing import Any

from nodesmith.control.drift import origin_of
from nodesmith.control.state import Facts, OwnPool
from nodesmith.model import labels
from nodesmith.model.aks import OWNER_TAG, TEMPLATE_TAG, AgentPool
from nodesmith.model.catalog import Catalog
from nodesmith.model.digest import digest
from nodesmith.model.maintenance import Disruption
from nodesmith.model.merging import merged
from nodesmith.model.policy import ClusterId
from nodesmith.model.snapshot import NodeModel, Shape
from nodesmith.model.taints import SPOT_TAINT, parse_taint
from nodesmith.provisioning.agent_pools import pool_properties
from nodesmith.provisioning.offerings import Offering
from nodesmith.scheduling.node_labels import placement_labels, size_labels


def is_ours(pool: AgentPool, cluster: ClusterId) -> bool:
    return pool.tags.get(OWNER_TAG) == digest(cluster.key)


def handed_to(pool: AgentPool, settings: Disruption) -> tuple[str, str]:
    """The NodePool that the policy hands it to, or else why that is refused."""
    for handed in (each for each in settings.handed_over if each.agent_pool == pool.name):
        properties = pool.properties
        if properties.get("mode") != "User":
            return "", "it is not a User pool"
        if properties.get("enableAutoScaling"):
            return "", "the cluster autoscaler manages it"
        if properties.get("type") != "VirtualMachineScaleSets":
            return "", "it is not a scale set"
        return handed.node_pool, ""
    return "", ""


def is_ours_to_shrink(pool: AgentPool, cluster: ClusterId, settings: Disruption) -> bool:
    return is_ours(pool, cluster) or bool(handed_to(pool, settings)[0])


def plan_pool(offering: Offering, facts: Facts, taken: Container[str]) -> OwnPool:
    """The name follows from the shape, so two runs that race would create the same pool."""
    template, sku = offering.template, offering.sku
    names = (f"ns{digest([offering.shape, generation], 10)}" for generation in count())
    offered = size_labels(sku.size) | placement_labels(
        facts.cluster.region, sku.zone, sku.capacity_type, NodeModel.AGENT_POOL
    )
    spot = (SPOT_TAINT,) if sku.capacity_type == labels.SPOT else ()
    return OwnPool(
        name=next(name for name in names if name not in taken),
        node_pool=template.pool.name,
        shape=offering.shape,
        usd_per_hour=sku.price,
        max_pods=template.max_pods,
        os_disk_gb=template.node_class.os_disk_gb,
        version=facts.cluster.version,
        asked_version=facts.cluster.version,
        origin=origin_of(template.pool, template.node_class),
        labels={key: value for key, value in offered.items() if key.startswith("karpenter.")}
        | {**template.labels, labels.MANAGED: "true"},
        annotations=dict(template.pool.annotations),
        taints=tuple(dict.fromkeys(template.pool.taints + spot)),
    )


def new_pool_properties(
    pool: OwnPool, offering: Offering, cluster: ClusterId, facts: Facts, karpenter_labels: bool
) -> dict[str, Any]:
    own = pool_properties(offering, pool.labels, pool.taints, facts.subnet_id, karpenter_labels)
    ours = {
        "orchestratorVersion": pool.version,
        "creationData": {"sourceResourceId": pool.image_snapshot} if pool.image_snapshot else None,
        "podSubnetID": facts.pod_subnet_id or None,
        "tags": {OWNER_TAG: digest(cluster.key), TEMPLATE_TAG: pool.shape.template},
    }
    return merged(own, ours)


def labels_we_set(pool: OwnPool) -> dict[str, str]:
    """Those that the agent pool did not take are patched onto the node."""
    return {key: value for key, value in pool.labels.items() if not key.startswith(labels.AKS)}


def recovered_pool(pool: AgentPool, catalog: Catalog) -> OwnPool:
    """The record of a pool of ours that the stored state does not know."""
    properties = pool.properties
    own_labels: Mapping[str, str] = properties.get("nodeLabels") or {}
    capacity_type = (
        labels.SPOT if properties.get("scaleSetPriority") == "Spot" else labels.ON_DEMAND
    )
    zone = (properties.get("availabilityZones") or [labels.NO_ZONE])[0]
    size = catalog.size(properties["vmSize"])
    os_sku = "AzureLinux" if properties.get("osSKU") == "AzureLinux" else "Ubuntu"
    return OwnPool(
        name=pool.name,
        node_pool=own_labels.get(labels.NODE_POOL, ""),
        shape=Shape(pool.tags.get(TEMPLATE_TAG, ""), properties["vmSize"], zone, capacity_type),
        usd_per_hour=(size and size.price(capacity_type)) or 0.0,
        max_pods=properties["maxPods"],
        os_disk_gb=properties["osDiskSizeGB"],
        version=pool.version,
        origin={"os_disk_gb": properties["osDiskSizeGB"]},
        image_snapshot=(properties.get("creationData") or {}).get("sourceResourceId", ""),
        labels={labels.MODE: "user", labels.AKS + "os-sku": os_sku, **own_labels},
        taints=tuple(map(parse_taint, properties.get("nodeTaints") or ())),
    )
