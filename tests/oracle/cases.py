"""A random cluster for each seed: NodePools, nodes, running pods and waiting workloads."""

import copy
import random

from tests.oracle.pod_specs import APPS, ZONES, PodSpecs
from tests.oracle.reference import DISK, DISK_ZONE, RACK, SIZES, csi_node, labels_of
from tests.support.objects import (
    CAPACITY,
    SKU,
    ZONE,
    manifest,
    node,
    node_affinity,
    node_class,
    node_pool,
    require,
)

EFFECTS = ["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"]


class Case:
    def __init__(self, seed):
        self.prefix = f"s{seed}"
        self._specs = specs = PodSpecs(random.Random(seed), self.prefix)
        self._pick, self._chance = specs.pick, specs.chance
        self.model = self._pick(["nap", "nap", "agent-pool"])
        self.node_class = node_class(
            maxPods=self._pick([10, 110]), osDiskSizeGB=self._pick([30, 128])
        )
        self.pools = [self._pool(f"{self.prefix}-p{i}") for i in range(self._pick([1, 1, 2, 3]))]
        # In the input and in the cluster alike.
        self.surroundings = list(self._surroundings())
        self.nodes = [
            self._node(f"{self.prefix}-old{i}") for i in range(self._pick([0, 0, 1, 2, 4]))
        ]
        self.running = [
            self._running(f"run{i}{j}", body["metadata"]["name"])
            for i, body in enumerate(self.nodes)
            for j in range(self._pick([0, 1, 2]))
        ]
        self.daemon_sets = [self._daemon_set(f"agent{i}") for i in range(self._pick([0, 0, 1, 2]))]
        # What the input has, what the controllers would make of it, and the claims that they add.
        self.workloads, self.pending, self.generated_claims = [], {}, []
        for index in range(self._pick([1, 2, 3, 4, 5])):
            self._add_workload(f"w{index}")

    def manifests(self):
        return [
            self.node_class,
            *self.pools,
            *self.surroundings,
            *self.nodes,
            *self.running,
            *self.daemon_sets,
            *self.workloads,
        ]

    def _surroundings(self):
        prefix = self.prefix
        for name, team in zip(self._specs.namespaces, ("one", "two"), strict=True):
            yield manifest("v1", "Namespace", name, metadata={"labels": {"team": team}})
        if self._chance(0.2):
            defaults = self._pick(
                [{"defaultRequest": {"cpu": "40m"}}, {"default": {"memory": "5G"}}]
            )
            spec = {"limits": [{"type": "Container", **defaults}]}
            yield manifest("v1", "LimitRange", "defaults", self._specs.namespaces[0], spec=spec)
        high = {"value": 100, "preemptionPolicy": "Never"}
        yield manifest("scheduling.k8s.io/v1", "PriorityClass", f"{prefix}-high", **high)
        kata = {"handler": "kata", "overhead": {"podFixed": {"cpu": "600m"}}}
        yield manifest("node.k8s.io/v1", "RuntimeClass", f"{prefix}-kata", **kata)
        disks = {"provisioner": DISK, "volumeBindingMode": "WaitForFirstConsumer"}
        if self._chance(0.3):
            zones = {"key": DISK_ZONE, "values": self._specs.some(ZONES, 2)}
            disks["allowedTopologies"] = [{"matchLabelExpressions": [zones]}]
        yield manifest("storage.k8s.io/v1", "StorageClass", f"{prefix}-disk", **disks)

    def _pool(self, name):
        sizes = [
            require(SKU + "name", *self._specs.some(list(SIZES), 3)),
            require(SKU + "name", "Standard_D4s_v5"),
            require(SKU + "family", "N", "E", operator="NotIn"),
            require(SKU + "cpu", "4", operator=self._pick(["Gt", "Gte", "Lt", "Lte"])),
        ]
        requirements = [self._pick(sizes), require("kubernetes.io/arch", operator="Exists")]
        if self._chance(0.4):
            requirements.append(require(ZONE, *self._specs.some(ZONES, 3)))
        if self._chance(0.25):
            requirements.append(require(CAPACITY, *self._specs.some(["spot", "on-demand"], 2)))
        if self._chance(0.2):
            requirements.append(require(RACK, *self._specs.some(["p", "q"], 2)))
        limits = [{"cpu": self._pick([4, 10, 16])}, {"nodes": self._pick([1, 2, 4])}]
        return node_pool(
            name,
            *requirements,
            labels={"team": "blue"} if self._chance(0.2) else {},
            template={
                "taints": self._taints(0.2),
                "startupTaints": [{"key": "booting", "effect": "NoSchedule"}] * self._chance(0.1),
            },
            limits=self._pick(limits) if self._chance(0.3) else {},
            weight=self._pick([1, 1, 50]),
        )

    def _taints(self, probability):
        taint = {
            "key": "special",
            "value": self._pick(["yes", "no"]),
            "effect": self._pick(EFFECTS),
        }
        return [taint] * self._chance(probability)

    def _node(self, name):
        labels = labels_of("Standard_D4s_v5", self._pick(ZONES * 4 + ["0"]), "on-demand")
        if self._chance(0.5):
            labels["karpenter.sh/nodepool"] = self._pick(self.pools)["metadata"]["name"]
        if self._chance(0.3):
            labels[RACK] = self._pick("pqr")
        if self._chance(0.05):
            del labels[ZONE]
        taints, ready, cordoned = self._taints(0.2), not self._chance(0.07), self._chance(0.07)
        for holds, key in ((not ready, "not-ready"), (cordoned, "unschedulable")):
            taints += [{"key": f"node.kubernetes.io/{key}", "effect": "NoSchedule"}] * holds
        self.surroundings.append(csi_node(name, self._pick([1, 2, 8])))
        cpu, pods = self._pick("248"), self._pick([5, 110])
        return node(name, cpu, "16Gi", labels, ready, pods, taints=taints, unschedulable=cordoned)

    def _running(self, name, node_name):
        app, specs = self._pick(APPS), self._specs
        amounts = {"cpu": self._pick(["100m", "600m"]), "memory": "1Gi"}
        container = {"name": "main", "image": "none", "resources": {"requests": amounts}}
        if self._chance(0.2):
            container["ports"] = [specs.port([80])]
        spec = {
            "nodeName": node_name,
            "containers": [container],
            "affinity": {"podAntiAffinity": specs.pod_affinity(app, 0.25, 0.1)},
        }
        metadata = {"labels": specs.labels(app)}
        if self._chance(0.1):
            metadata["deletionTimestamp"] = "2026-01-01T00:00:00Z"
        status = {"phase": "Succeeded" if self._chance(0.07) else "Running"}
        return manifest("v1", "Pod", name, specs.namespace(), metadata, spec=spec, status=status)

    def _daemon_set(self, name):
        amounts = {"cpu": self._pick(["50m", "300m"]), "memory": "200Mi"}
        container = {"name": "main", "image": "none", "resources": {"requests": amounts}}
        if name == "agent0" and self._chance(0.3):
            container["ports"] = [self._specs.port([81])]
        spec = {
            "containers": [container],
            "tolerations": [{"operator": "Exists"}] * self._chance(0.6),
            "affinity": node_affinity(*[[self._specs.node_requirement()]] * self._chance(0.3)),
        }
        template = {"metadata": {"labels": {"app": "agent"}}, "spec": spec}
        namespace = self._specs.namespace()
        return manifest("apps/v1", "DaemonSet", name, namespace, spec={"template": template})

    def _add_workload(self, name):
        specs, app = self._specs, self._pick(APPS)
        namespace, replicas = specs.namespace(), self._pick([1, 2, 3, 3, 4, 5, 7, 12])
        kind = self._pick(["Deployment"] * 5 + ["StatefulSet", "Pod"])
        template = {"metadata": {"labels": specs.labels(app)}, "spec": specs.pending(app)}
        claim = {
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": f"{self.prefix}-disk",
            "resources": {"requests": {"storage": "1Gi"}},
        }
        disks = self._specs.some(["data", "log"], 2) if kind == "StatefulSet" else []
        for pod_name in (f"{name}-{i}" for i in range(replicas)):
            own = copy.deepcopy(template)
            pod = manifest("v1", "Pod", pod_name, namespace, own["metadata"], spec=own["spec"])
            self.pending[f"{namespace}/{pod_name}"] = pod
            zone = self._pick(ZONES) if self._chance(0.4) else None
            pod["spec"]["volumes"] = [
                self._mount(disk, f"{disk}-{pod_name}", namespace, claim, zone) for disk in disks
            ]
            self.workloads += [pod] * (kind == "Pod")
        if kind != "Pod":
            spec = {"replicas": replicas, "template": template}
            if disks:
                claims = [{"metadata": {"name": disk}, "spec": claim} for disk in disks]
                spec["volumeClaimTemplates"] = claims
            self.workloads.append(manifest("apps/v1", kind, name, namespace, spec=spec))

    def _mount(self, disk, name, namespace, spec, zone):
        """With a zone, the disk exists already."""
        claim = manifest("v1", "PersistentVolumeClaim", name, namespace, spec=dict(spec))
        if zone is None:
            self.generated_claims.append(claim)
        else:
            claim["spec"]["volumeName"] = volume = f"{namespace}-{name}"
            claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
            term = {"matchExpressions": [require(self._pick([ZONE, DISK_ZONE]), zone)]}
            backing = {
                "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "1Gi"},
                "claimRef": {"namespace": namespace, "name": name},
                "csi": {"driver": DISK, "volumeHandle": volume},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
            }
            self.surroundings += [claim, manifest("v1", "PersistentVolume", volume, spec=backing)]
        return {"name": disk, "persistentVolumeClaim": {"claimName": name}}
