"""All that is known of a cluster when its migration is worked out."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from nodesmith.disruption.replicas import movers
from nodesmith.manifests.workloads import controller_of
from nodesmith.migration.estate import Estate
from nodesmith.model import labels
from nodesmith.model.merging import value_at
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.model.policy import PolicySpec
from nodesmith.model.snapshot import Objects, Snapshot

SIDE_BY_SIDE_FEATURE = "AllowClusterAutoscalerAndNAP"
MASQUERADE_CONFIG = "azure-ip-masq-agent-config"
# With the version that each has to serve.
CRDS = {
    "nodepools.karpenter.sh": "v1",
    "nodeclaims.karpenter.sh": "v1",
    "aksnodeclasses.karpenter.azure.com": "v1beta1",
}
OPTIONAL_CRDS = ("nodeoverlays.karpenter.sh",)
HELM_RELEASE, HELM_NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
MANAGED_BY = "app.kubernetes.io/managed-by"
AKS_RELEASE = "aks-managed-karpenter-overlay-base"


class Controller(NamedTuple):
    """A self-hosted Karpenter or cluster autoscaler."""

    is_karpenter: bool
    kind: str
    namespace: str
    name: str
    replicas: int


def release_of(crd: Mapping[str, Any] | None) -> str:
    return str(value_at(crd, "metadata", "annotations", HELM_RELEASE) or "")


def _is_labelled(pod: Pod, apps: Container[str]) -> bool:
    return any(pod.labels.get(key, "") in apps for key in labels.APP_KEYS)


@dataclass(frozen=True)
class Evidence:
    estate: Estate
    # With no NodePool assumed.
    snapshot: Snapshot
    now: datetime
    # For the rest, None is not known.
    policy: PolicySpec | None = None
    crds: Mapping[str, Mapping[str, Any]] | None = None
    side_by_side_allowed: bool | None = None
    has_masquerade_config: bool | None = None
    has_namespace: bool | None = None
    # Where a provisioner's label is believed. Files are taken at their word.
    trusted_namespaces: frozenset[str] | None = None

    @property
    def objects(self) -> Objects:
        return self.snapshot.objects

    @property
    def knows_pods(self) -> bool:
        return self.objects.is_whole or bool(movers(self.objects.pods))

    @property
    def mode(self) -> str:
        return self.policy.mode if self.policy else "observe"

    @property
    def handed_over(self) -> frozenset[str]:
        handed = self.policy.disruption.handed_over if self.policy else ()
        return frozenset(each.agent_pool for each in handed)

    @cached_property
    def karpenter_nodes(self) -> list[Node]:
        return [node for node in self.objects.nodes if labels.NODE_CLASS in node.labels]

    @cached_property
    def controllers(self) -> list[Controller]:
        found: dict[tuple[bool, str, str, str], int] = {}
        for pod in filter(self._is_trusted, self._labelled):
            kind, name, namespace = controller_of(pod)
            key = (_is_labelled(pod, labels.KARPENTER_APPS), kind, namespace, name)
            found[key] = found.get(key, 0) + 1
        return [Controller(*key, replicas) for key, replicas in sorted(found.items())]

    @property
    def ignored_controllers(self) -> list[str]:
        """The pods that have a provisioner's label, in a namespace that cannot run one."""
        return sorted(pod.key for pod in self._labelled if not self._is_trusted(pod))

    @cached_property
    def _labelled(self) -> list[Pod]:
        apps = (*labels.KARPENTER_APPS, *labels.AUTOSCALER_APPS)
        return [pod for pod in movers(self.objects.pods) if _is_labelled(pod, apps)]

    def _is_trusted(self, pod: Pod) -> bool:
        return self.trusted_namespaces is None or pod.namespace in self.trusted_namespaces

    @property
    def runs_karpenter(self) -> bool:
        return any(each.is_karpenter for each in self.controllers)
