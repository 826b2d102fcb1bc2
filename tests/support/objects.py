"""Builders for manifests."""

from nodesmith.sandbox.fixtures import pod_spec

SKU = "karpenter.azure.com/sku-"
ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
CAPACITY = "karpenter.sh/capacity-type"
SPOT_TOLERATION = {"key": "kubernetes.azure.com/scalesetpriority", "operator": "Exists"}


def require(key, *values, operator="In"):
    return {"key": key, "operator": operator, **({"values": list(values)} if values else {})}


def only_size(*names):
    return require(SKU + "name", *(f"Standard_{name}" for name in names))


def node_pool(name="default", *requirements, labels=None, template=None, disruption=None, **spec):
    """On-demand and amd64, unless a requirement speaks of those."""
    usual = [require(CAPACITY, "on-demand"), require("kubernetes.io/arch", "amd64")]
    keys = {requirement["key"] for requirement in requirements}
    claim = {
        "nodeClassRef": {"group": "karpenter.azure.com", "kind": "AKSNodeClass", "name": "default"},
        "requirements": [*requirements, *(r for r in usual if r["key"] not in keys)],
        "expireAfter": "Never",
        **(template or {}),
    }
    prompt = {
        "consolidationPolicy": "WhenEmpty",
        "consolidateAfter": "0s",
        "budgets": [{"nodes": "100%"}],
    }
    return {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": name},
        "spec": {
            "template": {"metadata": {"labels": labels or {}}, "spec": claim},
            "disruption": prompt | (disruption or {}),
            **spec,
        },
    }


def node_class(name="default", **spec):
    return {
        "apiVersion": "karpenter.azure.com/v1beta1",
        "kind": "AKSNodeClass",
        "metadata": {"name": name},
        "spec": spec,
    }


def pod(name, cpu="1", memory="1Gi", annotations=None, labels=None, status=None, **fields):
    metadata = {"name": name, "annotations": annotations or {}, "labels": labels or {}}
    body = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
    return body | {"spec": pod_spec(cpu, memory, **fields)} | ({"status": status} if status else {})


def node(name, cpu="4", memory="16Gi", labels=None, ready=True, pods=110, **spec):
    amounts = {"cpu": cpu, "memory": memory, "pods": str(pods)}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}},
        "spec": spec,
        "status": {
            "capacity": amounts,
            "allocatable": amounts,
            "conditions": [{"type": "Ready", "status": str(ready)}],
        },
    }


def node_affinity(*terms, preferred=()):
    required = {"nodeSelectorTerms": [{"matchExpressions": list(term)} for term in terms]}
    wishes = [{"weight": w, "preference": {"matchExpressions": [r]}} for w, r in preferred]
    return {
        "nodeAffinity": {
            **({REQUIRED: required} if terms else {}),
            PREFERRED: wishes,
        }
    }


def with_resources(body, **resources):
    spec = body["spec"]["template"]["spec"] if "template" in body["spec"] else body["spec"]
    spec["containers"][0]["resources"].update(resources)
    return body


def manifest(version, kind, name, namespace=None, metadata=None, **fields):
    own = {"name": name} | ({"namespace": namespace} if namespace else {}) | (metadata or {})
    return {"apiVersion": version, "kind": kind, "metadata": own, **fields}


def term(app, key=HOST, **fields):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}, **fields}


def spread(app, key=ZONE, skew=1, soft=False, **fields):
    when = "ScheduleAnyway" if soft else "DoNotSchedule"
    return term(app, key, maxSkew=skew, whenUnsatisfiable=when, **fields)


def near(*terms, soft=False):
    return {"podAffinity": _pod_terms(terms, soft)}


def apart(*terms, soft=False):
    return {"podAntiAffinity": _pod_terms(terms, soft)}


def _pod_terms(terms, soft):
    if soft:
        return {PREFERRED: [{"weight": 50, "podAffinityTerm": each} for each in terms]}
    return {REQUIRED: list(terms)}


def overlay(name, *requirements, **spec):
    spec = {"requirements": list(requirements), **spec}
    return manifest("karpenter.sh/v1alpha1", "NodeOverlay", name, spec=spec)


def buffer(deployment, **spec):
    reference = {"apiGroup": "apps", "kind": "Deployment", "name": deployment}
    spec = {"scalableRef": reference, **spec}
    return manifest("autoscaling.x-k8s.io/v1beta1", "CapacityBuffer", deployment, spec=spec)


def attachment(node):
    source = {"persistentVolumeName": "pv"}
    spec = {"attacher": "disk.csi.azure.com", "nodeName": node, "source": source}
    return manifest("storage.k8s.io/v1", "VolumeAttachment", "a", spec=spec)
