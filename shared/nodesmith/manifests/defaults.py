"""What is assumed when the input has no NodePool, or lacks an AKSNodeClass."""

from msgspec import structs

from nodesmith.model import labels
from nodesmith.model.nodepools import Budget, NodeClass, NodePool
from nodesmith.model.requirements import Requirement
from nodesmith.model.snapshot import Objects
from nodesmith.model.taints import Taint

_REQUIREMENTS = (
    Requirement(labels.ARCH, "In", ("amd64",)),
    Requirement(labels.OS, "In", ("linux",)),
    Requirement(labels.CAPACITY_TYPE, "In", (labels.ON_DEMAND,)),
    Requirement(labels.KARPENTER_AZURE + "sku-family", "In", ("D",)),
)
NAP_NODE_POOLS = (
    NodePool("default", requirements=_REQUIREMENTS, labels={labels.MODE: "user"}),
    NodePool(
        "system-surge",
        requirements=_REQUIREMENTS,
        labels={labels.MODE: "system"},
        taints=(Taint("CriticalAddonsOnly", "NoSchedule", "true"),),
        budgets=(Budget("30%"),),
    ),
)
NO_NODE_POOL = (
    "There is no NodePool; assuming NAP's `default` and `system-surge` pools "
    "(amd64, on-demand, D family)."
)


def with_defaults(objects: Objects) -> Objects:
    pools, warnings = objects.node_pools, list(objects.warnings)
    defined = {node_class.name for node_class in objects.node_classes}
    missing = sorted({pool.node_class for pool in pools or NAP_NODE_POOLS} - defined)
    if pools:
        warnings += [f"There is no AKSNodeClass {n}; assuming default settings." for n in missing]
    else:
        warnings.append(NO_NODE_POOL)
    return structs.replace(
        objects,
        node_pools=pools or NAP_NODE_POOLS,
        node_classes=objects.node_classes + tuple(NodeClass(name) for name in missing),
        warnings=tuple(warnings),
    )
