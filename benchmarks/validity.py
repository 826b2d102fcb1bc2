"""Checks a plan against its manifests, in plain arithmetic that shares no code with the planner.

It knows the rules that benchmark scenarios use. It takes each node's allocatable from the plan,
since other tests hold that against the published formulas.
"""

import re
from collections import Counter, defaultdict

ZONE = "topology.kubernetes.io/zone"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_UNITS = {"": 1, "m": 1e-3, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "M": 1e6, "G": 1e9}
_KEYS = {"cpu": ("milliCpu", 1000), "memory": ("memoryBytes", 1)}


def faults(objects, plan, sizes):
    """`sizes` has the catalogue's rows by name."""
    pools = {o["metadata"]["name"]: o["spec"] for o in objects if o["kind"] == "NodePool"}
    daemons = [o["spec"]["template"]["spec"] for o in objects if o["kind"] == "DaemonSet"]
    templates = {
        f"{o['metadata'].get('namespace', 'default')}/{o['metadata']['name']}-{i}": o["spec"][
            "template"
        ]
        for o in objects
        if o["kind"] in ("Deployment", "StatefulSet")
        for i in range(o["spec"].get("replicas", 1))
    }
    if sorted(pod for node in plan["nodes"] for pod in node["pods"]) != sorted(templates):
        yield "not every pod is placed once"
    vcpus = Counter()
    for node in plan["nodes"]:
        size, pool = sizes[node["vmSize"]], pools[node["nodePool"]]
        vcpus[node["nodePool"]] += int(size["vcpus"])
        specs = [templates[pod]["spec"] for pod in node["pods"]]
        yield from (f"{node['name']} {f}" for f in _node_faults(node, size, pool, specs, daemons))
    for name, pool in pools.items():
        if vcpus[name] > int(pool.get("limits", {}).get("cpu", 10**9)):
            yield f"NodePool {name} is over its limit"
    yield from _faults_between_pods(plan["nodes"], templates)


def _node_faults(node, size, pool, specs, daemons):
    labels = node["labels"] | {
        ZONE: node["zone"],
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": size["arch"],
        "karpenter.sh/capacity-type": node["capacityType"],
        "karpenter.azure.com/sku-family": node["vmSize"].removeprefix("Standard_")[0],
        "karpenter.azure.com/sku-cpu": size["vcpus"],
        "karpenter.azure.com/sku-gpu-name": size["gpu_name"],
    }
    claim = pool["template"]["spec"]
    for each in claim["requirements"]:
        value, values = labels[each["key"]], each["values"]
        if not (int(value) < int(values[0]) if each["operator"] == "Lt" else value in values):
            yield f"is not allowed by its NodePool's {each['key']}"

    def admits(spec):
        keys = {toleration.get("key") for toleration in spec.get("tolerations", ())}
        tolerated = None in keys or all(taint["key"] in keys for taint in claim.get("taints", ()))
        return tolerated and spec.get("nodeSelector", {}).items() <= labels.items()

    if not all(map(admits, specs)):
        yield "has a pod that does not select or tolerate it"
    used = Counter()
    for spec in (*specs, *filter(admits, daemons)):
        used["pods"] += 1
        for container in spec["containers"]:
            resources = container.get("resources", {})
            for name, text in (resources.get("limits", {}) | resources.get("requests", {})).items():
                number, unit = re.fullmatch(r"([\d.]+)(\w*)", str(text)).groups()
                key, scale = _KEYS.get(name, (name, 1))
                used[key] += round(float(number) * _UNITS[unit] * scale)
    yield from (f"lacks {key}" for key in used if used[key] > node["allocatable"].get(key, 0))


def _faults_between_pods(nodes, templates):
    rules, places = set(), defaultdict(list)
    for node in nodes:
        for pod in node["pods"]:
            namespace, template = pod.partition("/")[0], templates[pod]
            for label in template["metadata"]["labels"].items():
                places[namespace, label].append(node)
            spec = template["spec"]
            terms = [("spread", each) for each in spec.get("topologySpreadConstraints", ())]
            terms += [
                (k, each) for k, own in spec.get("affinity", {}).items() for each in own[REQUIRED]
            ]
            for kind, each in terms:
                (label,) = each["labelSelector"]["matchLabels"].items()
                rules.add((kind, each["topologyKey"], namespace, label))
    for kind, key, namespace, label in sorted(rules):
        counts = Counter(n["zone" if key == ZONE else "name"] for n in places[namespace, label])
        if kind == "podAffinity":
            kept = len(counts) == 1
        else:
            least = min(counts.values()) if (kind, key, len(counts)) == ("spread", ZONE, 3) else 0
            kept = max(counts.values()) <= least + 1
        if not kept:
            yield f"{kind} by {key} is broken for {namespace}/{label[1]}"
