"""The objects that a sandbox cluster starts with, and builders for more."""

from typing import Any, Literal

from nodesmith.model.policy import ClusterId, ClusterPolicy, PolicyMetadata, PolicySpec
from nodesmith.sandbox.kubectl import Object

NODE_CLASS = """
apiVersion: karpenter.azure.com/v1beta1
kind: AKSNodeClass
metadata: {name: default}
spec: {imageFamily: Ubuntu, maxPods: 110}
"""

NODE_POOL = """
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 30s
    budgets: [{nodes: 100%}]
  template:
    spec:
      nodeClassRef: {group: karpenter.azure.com, kind: AKSNodeClass, name: default}
      expireAfter: Never
      requirements:
      - {key: kubernetes.io/arch, operator: In, values: [amd64]}
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: karpenter.azure.com/sku-family, operator: In, values: [D, E, F]}
"""


def policy(cluster: ClusterId, mode: Literal["observe", "provision"], **spec: Any) -> ClusterPolicy:
    metadata = PolicyMetadata(cluster.name)
    return ClusterPolicy(
        "nodesmith.io/v1", "ClusterPolicy", metadata, PolicySpec(str(cluster), mode, **spec)
    )


def pod_spec(cpu: str, memory: str, **fields: Any) -> Object:
    resources = {"requests": {"cpu": cpu, "memory": memory}}
    container = {"name": "main", "image": "registry.k8s.io/pause:3.10", "resources": resources}
    return {"containers": [container], **fields}


def deployment(
    name: str, replicas: int, cpu: str = "2", memory: str = "1Gi", **fields: Any
) -> Object:
    body = _workload("Deployment", name, "default", pod_spec(cpu, memory, **fields))
    body["spec"]["replicas"] = replicas
    return body


def daemon_set(name: str, cpu: str, memory: str, **fields: Any) -> Object:
    fields = {"tolerations": [{"operator": "Exists"}]} | fields
    return _workload("DaemonSet", name, "kube-system", pod_spec(cpu, memory, **fields))


def node_agents() -> list[Object]:
    """About what AKS runs on every node."""
    return [daemon_set("kube-proxy", "100m", "50Mi"), daemon_set("node-agents", "210m", "426Mi")]


def _workload(kind: str, name: str, namespace: str, spec: Object) -> Object:
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": spec},
        },
    }
