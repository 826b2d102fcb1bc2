"""What a fresh control plane needs before nodesmith can serve it: CRDs, and roles."""

from pathlib import Path

from nodesmith.adapters.files import read_sources
from nodesmith.manifests.documents import read_documents
from nodesmith.sandbox.kubectl import KINDS, Object

_KARPENTER_KINDS = ("NodePool", "NodeClaim", "NodeOverlay", "AKSNodeClass", "CapacityBuffer")

# Exactly what nodesmith needs, so that the end-to-end tests show it to be enough.
ROLE = """
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nodesmith}
rules:
- {apiGroups: [""], resources: [pods, namespaces, limitranges], verbs: [list]}
- {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [list]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes], verbs: [list]}
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, patch, delete]}
# For `landing: tolerate` and for releasing a pod; and for `landing: nominate`.
- {apiGroups: [""], resources: [pods], verbs: [patch]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
- {apiGroups: [karpenter.sh], resources: [nodepools, nodeoverlays], verbs: [list]}
- {apiGroups: [karpenter.sh], resources: [nodepools/status], verbs: [patch]}
- {apiGroups: [karpenter.azure.com], resources: [aksnodeclasses], verbs: [list]}
- {apiGroups: [autoscaling.x-k8s.io], resources: [capacitybuffers], verbs: [list]}
- {apiGroups: [""], resources: [services, podtemplates], verbs: [list]}
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
# For drains. A pod is deleted only from a lost node, or at a terminationGracePeriod's end.
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [pods], verbs: [delete]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
- {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list]}
# For `assist` mode.
- {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [get, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: nodesmith}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodesmith}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: nodesmith}]
"""

# What migrations need besides.
MIGRATION_ROLE = """
apiVersion: v1
kind: Namespace
metadata: {name: nodesmith}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nodesmith-migrations}
rules:
- {apiGroups: [karpenter.azure.com], resources: [aksnodeclasses], verbs: [get, create, delete]}
- {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [list]}
- {apiGroups: [""], resources: [namespaces], resourceNames: [nodesmith], verbs: [get]}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [azure-ip-masq-agent-config]
  verbs: [get]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames:
  - nodepools.karpenter.sh
  - nodeclaims.karpenter.sh
  - nodeoverlays.karpenter.sh
  - aksnodeclasses.karpenter.azure.com
  verbs: [get, patch]
# To stop a self-hosted Karpenter or cluster autoscaler.
- {apiGroups: [apps], resources: [deployments/scale], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: nodesmith-migrations}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodesmith-migrations}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: nodesmith}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: placeholders, namespace: nodesmith}
rules: [{apiGroups: [""], resources: [pods], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: placeholders, namespace: nodesmith}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: placeholders}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: nodesmith}]
"""


def karpenter_crds(folder: Path | None) -> list[Object]:
    """Upstream's from `folder`. For any other kind, a definition that accepts anything."""
    sources = read_sources([str(folder)]) if folder else []
    documents = (document for source in sources for document in read_documents(source))
    found = [d.body for d in documents if d.kind == "CustomResourceDefinition"]
    defined = {body["spec"]["names"]["kind"] for body in found}
    return found + [_permissive(kind) for kind in _KARPENTER_KINDS if kind not in defined]


def _permissive(kind: str) -> Object:
    api, plural, namespaced = KINDS[kind]
    _, group, version = api.split("/")
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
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
