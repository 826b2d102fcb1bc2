"""The objects that a sandbox cluster starts with, and builders for more."""

from typing import Any

from nodesmith.model.policy import ClusterId, ClusterPolicy, Mode, PolicyMetadata, PolicySpec
from nodesmith.sandbox.kubectl import Object
from nodesmith.sandbox.pod_runner import RUNS_FOR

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
SYSTEM_SURGE_POOL = (
    NODE_POOL.replace("{name: default}\nspec", "{name: system-surge}\nspec")
    + '      taints: [{key: CriticalAddonsOnly, value: "true", effect: NoSchedule}]\n'
)

CONSOLIDATING_POOL = (
    NODE_POOL.replace("WhenEmpty", "WhenEmptyOrUnderutilized").replace("100%", '"1"')
    + '      - {key: karpenter.azure.com/sku-cpu, operator: Lt, values: ["17"]}\n'
)


def policy(cluster: ClusterId, mode: Mode, **spec: Any) -> ClusterPolicy:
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


def job(name: str, seconds: int, cpu: str = "2", memory: str = "1Gi", **fields: Any) -> Object:
    """One pod, which succeeds after that long. `fields` are the pod's."""
    body = _workload("Job", name, "default", pod_spec(cpu, memory, restartPolicy="Never", **fields))
    del body["spec"]["selector"]
    return annotated(body | {"apiVersion": "batch/v1"}, {RUNS_FOR: str(seconds)})


def ignoring_disruption(job: Object) -> Object:
    """An eviction then does not count against the Job's `backoffLimit`."""
    rule = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
    job["spec"]["podFailurePolicy"] = {"rules": [rule]}
    return job


def daemon_set(name: str, cpu: str, memory: str, **fields: Any) -> Object:
    fields = {"tolerations": [{"operator": "Exists"}]} | fields
    return _workload("DaemonSet", name, "kube-system", pod_spec(cpu, memory, **fields))


def service(app: str, **spec: Any) -> Object:
    spec = {"selector": {"app": app}, "ports": [{"port": 80}], **spec}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": app}, "spec": spec}


def pod_budget(app: str, name: str = "", **spec: Any) -> Object:
    spec = {"selector": {"matchLabels": {"app": app}}, **spec}
    kind, metadata = "PodDisruptionBudget", {"name": name or app}
    return {"apiVersion": "policy/v1", "kind": kind, "metadata": metadata, "spec": spec}


def annotated(workload: Object, annotations: dict[str, str]) -> Object:
    workload["spec"]["template"]["metadata"].setdefault("annotations", {}).update(annotations)
    return workload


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
