"""The agent pools that a migration has to put in place before it drains."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from nodesmith.migration.estate import Estate, Pool
from nodesmith.migration.evidence import Evidence
from nodesmith.migration.rehearsal import Rehearsal, Supply
from nodesmith.model import labels
from nodesmith.model.digest import digest
from nodesmith.model.nodepools import NodeClass, NodePool
from nodesmith.model.pods import Pod
from nodesmith.model.requirements import Requirement
from nodesmith.model.snapshot import NodeModel
from nodesmith.model.taints import parse_taint
from nodesmith.provisioning.agent_pools import pool_properties
from nodesmith.provisioning.plan import NewNode


def supply_of(estate: Estate, pool: Pool) -> Supply:
    """An agent pool, as the planner would grow it."""
    wanted = {labels.SKU + "name": [pool.vm_size], labels.CAPACITY_TYPE: [pool.capacity_type]}
    if pool.availability_zones:
        wanted[labels.ZONE] = [labels.zone_label(estate.region, z) for z in pool.availability_zones]
    own = {k: v for k, v in pool.node_labels.items() if k != labels.SCALE_SET_PRIORITY}
    node_pool = NodePool(
        pool.name,
        pool.name,
        tuple(Requirement(key, "In", tuple(values)) for key, values in wanted.items()),
        labels=own | dict.fromkeys(labels.AGENT_POOL_KEYS, pool.name),
        taints=tuple(map(parse_taint, pool.node_taints)),
    )
    family = "AzureLinux" if "linux" in pool.os_sku.lower() else "Ubuntu"
    node_class = NodeClass(
        pool.name, family, pool.os_disk_gb or 128, pool.max_pods or None, fips=pool.fips
    )
    return Supply([node_pool], [node_class], NodeModel.AGENT_POOL)


def nodes_to_add(rehearsal: Rehearsal, pool: Pool, pods: Sequence[Pod]) -> int:
    """AKS spreads a pool evenly, so where zones matter each gets what the fullest needs."""
    zones = Counter(node.offering.shape.zone for node in rehearsal.launch)
    if zones and any(keys_used(pod) & {*labels.ZONE_KEYS} for pod in pods):
        return max(zones.values()) * max(len(pool.availability_zones), 1)
    return zones.total()


def as_large_as(evidence: Evidence, source: Pool, target: Pool) -> int:
    """For when the pods are not known."""
    old, new = (evidence.snapshot.catalog.size(pool.vm_size) for pool in (source, target))
    ratio = max(old.vcpus / new.vcpus, old.memory_gib / new.memory_gib) if old and new else 1
    return math.ceil(source.count * ratio)


def fixed_pools(estate: Estate, nodes: Sequence[NewNode]) -> dict[str, dict[str, Any]]:
    """By name: an agent pool's settings for each shape, with the count of those nodes."""
    subnet = next((pool.subnet_id for pool in estate.pools if pool.is_system), "")
    used = {key for node in nodes for pod in node.pods for key in keys_used(pod)}
    pools: dict[str, dict[str, Any]] = {}
    for node in nodes:
        # Karpenter's labels would make these pass for NAP's nodes, so only pods can ask for them.
        own = {
            key: value
            for key, value in {**node.offering.template.labels, **node.site.labels}.items()
            if (
                key in used
                if key.startswith("karpenter.")
                else key in node.offering.template.labels
            )
        }
        settings = pool_properties(node.offering, own, node.site.taints, subnet, True)
        pools.setdefault(f"fx{digest(node.offering.shape, 8)}", settings | {"count": 0})[
            "count"
        ] += 1
    return dict(sorted(pools.items()))


def keys_used(pod: Pod) -> set[str]:
    terms = (term for choices in pod.needs.label_choices for term in choices)
    return {each.key for term in terms for each in term} | {*pod.needs.topology_keys}
