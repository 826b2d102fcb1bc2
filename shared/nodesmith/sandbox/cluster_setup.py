"""The kinds that a fresh control plane lacks."""

from pathlib import Path

from nodesmith.adapters.files import read_sources
from nodesmith.manifests.documents import read_documents
from nodesmith.sandbox.kubectl import KINDS, Object

_KARPENTER_KINDS = ("NodePool", "NodeClaim", "NodeOverlay", "AKSNodeClass", "CapacityBuffer")
_UNAPPROVED = {"annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"}}


def karpenter_crds(folder: Path | None) -> list[Object]:
    """Upstream's from `folder`. For any other kind, a definition that accepts anything."""
    sources = read_sources([str(folder)]) if folder else []
    documents = (document for source in sources for document in read_documents(source))
    found = [d.body for d in documents if d.kind == "CustomResourceDefinition"]
    defined = {body["spec"]["names"]["kind"] for body in found}
    return found + [_permissive(kind) for kind in _KARPENTER_KINDS if kind not in defined]


def add_on_crds() -> list[Object]:
    """The metrics API is no CRD on AKS, but is read the same way."""
    return [_permissive(kind) for kind in ("PodMetrics", "VerticalPodAutoscaler")]


def _permissive(kind: str) -> Object:
    api, plural, namespaced = KINDS[kind]
    _, group, version = api.split("/")
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{plural}.{group}",
            **(_UNAPPROVED if group.endswith(".k8s.io") else {}),
        },
        "spec": {
            "group": group,
            "scope": "Namespaced" if namespaced else "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": True,
                    "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": schema},
                }
            ],
        },
    }
