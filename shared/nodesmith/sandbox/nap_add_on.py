"""What AKS does inside a cluster when NAP is turned on or off."""

from nodesmith.sandbox import fixtures
from nodesmith.sandbox.arm.resources import Cluster
from nodesmith.sandbox.kubectl import Kubectl, Object

_RELEASE = "aks-managed-karpenter-overlay-base"
_GROUPS = ("karpenter.sh", "karpenter.azure.com")


def helm_ownership(release: str) -> Object:
    own = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": "kube-system"}
    return {"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": own}}


class AddOn:
    def __init__(self, cluster: Cluster, kubectl: Kubectl) -> None:
        self._cluster, self._kubectl = cluster, kubectl

    def install(self, default_pools: bool) -> str:
        """Helm adopts no CRD that another release owns."""
        crds = self._kubectl.all("CustomResourceDefinition")
        own = [crd["metadata"] for crd in crds if crd["spec"]["group"] in _GROUPS]
        for metadata in own:
            owner = metadata.get("annotations", {}).get("meta.helm.sh/release-name", _RELEASE)
            if owner != _RELEASE:
                return f"CRD {metadata['name']} belongs to the Helm release {owner}."
        for metadata in own:
            ownership = helm_ownership(_RELEASE)
            self._kubectl.patch("CustomResourceDefinition", metadata["name"], ownership)
        if default_pools:
            self._kubectl.apply(fixtures.NODE_CLASS, fixtures.NODE_POOL)
        return ""

    def objection_to_removal(self) -> str:
        if self._cluster.nap_claims:
            return "NAP cannot be turned off while it has nodes."
        for pool in self._kubectl.all("NodePool"):
            if str(pool["spec"].get("limits", {}).get("cpu")) != "0":
                return f"NodePool {pool['metadata']['name']} needs a CPU limit of 0 first."
        return ""
