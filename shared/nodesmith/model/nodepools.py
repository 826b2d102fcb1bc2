"""Karpenter's NodePool and AKSNodeClass."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from msgspec import Struct

from nodesmith.model.quantity import Resources
from nodesmith.model.requirements import Term
from nodesmith.model.taints import Taint

# The name under `limits` that caps the count of nodes.
NODES = "nodes"


class Budget(Struct, frozen=True):
    nodes: str = "10%"
    # None covers every reason; an empty list covers none.
    reasons: tuple[str, ...] | None = None
    schedule: str | None = None
    duration: str | None = None


class NodePool(Struct, frozen=True):
    name: str
    node_class: str = "default"
    requirements: Term = ()
    # By label: how many of its values the sizes that hold a node's pods must have among them.
    min_values: Mapping[str, int] = {}
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    limits: Resources = {}
    weight: int = 0
    # None is `Never`.
    consolidate_after: timedelta | None = timedelta(0)
    budgets: tuple[Budget, ...] = (Budget(),)
    consolidation: str = "WhenEmptyOrUnderutilized"
    # None is `Never` here too.
    expire_after: timedelta | None = None
    grace_period: timedelta | None = None
    # Set for a static pool.
    replicas: int | None = None
    own_annotations: Mapping[str, str] = {}
    resource_version: str = ""
    deleting: bool = False
    # Only Karpenter writes conditions, so they show that it runs in the cluster.
    has_conditions: bool = False
    reported_resources: Resources = {}

    @property
    def static(self) -> bool:
        return self.replicas is not None


class NodeClass(Struct, frozen=True):
    name: str
    image_family: str = "Ubuntu"
    os_disk_gb: int = 128
    max_pods: int | None = None
    subnet_id: str = ""
    artifact_streaming: bool = False
    fips: bool = False
    encryption_at_host: bool = False
    vtpm: bool = False
    secure_boot: bool = False
    gpu_driver: bool = True
    # These three are already spelt as an agent pool takes them.
    kubelet_config: Mapping[str, Any] = {}
    linux_os_config: Mapping[str, Any] = {}
    local_dns_profile: Mapping[str, Any] = {}
    tags: Mapping[str, str] = {}
