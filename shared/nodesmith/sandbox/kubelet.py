"""Stands in for every VM's kubelet and for the cloud controller: VMs become Nodes, and pods run."""

from datetime import datetime, timedelta

from nodesmith.model.digest import digest
from nodesmith.sandbox.arm.cloud import Cloud
from nodesmith.sandbox.arm.resources import Cluster, Pool, Vm
from nodesmith.sandbox.kubectl import Kubectl, Object

# A pod with this annotation stays Pending on its node, as if an init container never ended.
STAY_PENDING = "sandbox.nodesmith.io/stay-pending"

_AKS = "kubernetes.azure.com/"


class Kubelets:
    def __init__(self, cloud: Cloud, cluster: Cluster, kubectl: Kubectl) -> None:
        self._cloud, self._cluster, self._kubectl = cloud, cluster, kubectl
        self._alive: set[str] = set()

    def step(self) -> None:
        self.tend_nodes()
        self.run_pods()

    def tend_nodes(self) -> None:
        cloud = self._cloud
        with cloud.lock:
            cloud.advance()
            vms = {vm.name: (pool, vm) for pool in self._cluster.pools.values() for vm in pool.vms}
        now = cloud.clock.now()
        for pool, vm in vms.values():
            if vm.joins_at and vm.joins_at <= now and not vm.registered_at:
                self._kubectl.apply(self._node(pool, vm, now))
                vm.registered_at = cloud.clock.now()

        alive = set()
        for node in self._kubectl.all("Node"):
            name = node["metadata"]["name"]
            if not node.get("spec", {}).get("providerID", "").startswith("azure://"):
                continue  # Somebody's hand-made node.
            if name not in vms and not cloud.quirks.nodes_outlive_vms:
                self._kubectl.delete("Node", name)
                continue
            ready = name in vms and self._is_ready(*vms[name], now)
            if ready != (node["status"]["conditions"][0]["status"] == "True"):
                self._kubectl.set_status(
                    "Node", name, {"conditions": [_condition("Ready", ready, now)]}
                )
            if ready:
                alive.add(name)
        self._alive = alive

    def run_pods(self) -> None:
        for pod in self._kubectl.all("Pod", "spec.nodeName!="):
            if pod["spec"]["nodeName"] in self._alive:
                self._run(pod, self._cloud.clock.now())

    def _is_ready(self, pool: Pool, vm: Vm, now: datetime) -> bool:
        if self._cloud.faults.nodes_never_ready and pool.properties["mode"] != "System":
            return False
        pace, luck = self._cloud.pace, int(digest(vm.name, 4), 16) / 16**4
        booting = timedelta(seconds=pace.node_ready + pace.node_ready_varies * luck)
        return vm.registered_at is not None and now >= vm.registered_at + booting

    def _run(self, pod: Object, now: datetime) -> None:
        metadata = pod["metadata"]
        name, namespace = metadata["name"], metadata["namespace"]
        if metadata.get("deletionTimestamp"):
            self._kubectl.delete("Pod", name, namespace, now=True)
        elif pod["status"]["phase"] == "Pending" and STAY_PENDING not in metadata.get(
            "annotations", {}
        ):
            conditions = [_condition(kind, True, now) for kind in ("PodScheduled", "Ready")]
            containers = [
                {"name": c["name"], "ready": True, "state": {"running": {"startedAt": _time(now)}}}
                for c in pod["spec"]["containers"]
            ]
            status = {
                "phase": "Running",
                "startTime": _time(now),
                "conditions": conditions,
                "containerStatuses": containers,
            }
            self._kubectl.set_status("Pod", name, status, namespace)

    def _node(self, pool: Pool, vm: Vm, now: datetime) -> Object:
        """Worked out here from AKS's documented rules, and not from the planner's forecast."""
        size, properties, faults = pool.size, pool.properties, self._cloud.faults
        memory_kib = int(size.memory_gib * 2**20 * faults.memory_share)
        reserved_kib = min((20 * properties["maxPods"] + 50) * 1024, memory_kib // 4) + 100 * 1024
        reserved_cpu = 100 if size.vcpus == 2 else 140 + 10 * (size.vcpus - 4)
        disk = int(properties["osDiskSizeGB"] * 2**30 * 0.967)
        gpus = {"nvidia.com/gpu": str(size.gpus)} if size.gpus and not faults.no_gpu_plugin else {}
        shared = {"pods": str(properties["maxPods"]), **gpus}
        taints = []
        for text in properties.get("nodeTaints", ()):
            pair, effect = text.split(":")
            key, _, value = pair.partition("=")
            taints.append({"key": key, "value": value, "effect": effect})
        return {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": vm.name, "labels": self._labels(pool, vm)},
            "spec": {
                "providerID": f"azure://{pool.vm_id(vm, lower_case_group=True)}",
                "taints": taints,
            },
            "status": {
                "capacity": {
                    "cpu": str(size.vcpus),
                    "memory": f"{memory_kib}Ki",
                    "ephemeral-storage": str(disk),
                    **shared,
                },
                "allocatable": {
                    "cpu": f"{size.vcpus * 1000 - reserved_cpu}m",
                    "memory": f"{memory_kib - reserved_kib}Ki",
                    "ephemeral-storage": str(int(disk * 0.9)),
                    **shared,
                },
                "conditions": [_condition("Ready", False, now)],
                "nodeInfo": {"kubeletVersion": f"v{properties['orchestratorVersion']}"},
            },
        }

    def _labels(self, pool: Pool, vm: Vm) -> dict[str, str]:
        size, properties, region = pool.size, pool.properties, self._cluster.region
        zone = "0" if pool.zone == "0" else f"{region}-{pool.zone}"
        labels = {
            "kubernetes.io/hostname": vm.name,
            "topology.disk.csi.azure.com/zone": "" if zone == "0" else zone,
            "agentpool": pool.name,
            f"{_AKS}agentpool": pool.name,
            f"{_AKS}cluster": self._cluster.node_resource_group,
            f"{_AKS}azure-cni-overlay": "true",
            f"{_AKS}mode": properties["mode"].lower(),
            f"{_AKS}os-sku": properties["osSKU"].rstrip("0123456789"),
            f"{_AKS}priority": "spot" if pool.spot else "regular",
            f"{_AKS}sku-cpu": str(size.vcpus),
            f"{_AKS}sku-memory": str(int(size.memory_gib * 1024)),
            **({f"{_AKS}fips_enabled": "true"} if properties.get("enableFIPS") else {}),
            **properties.get("nodeLabels", {}),
        }
        for domain, old_domain, name, value in (
            ("", "beta", "os", "linux"),
            ("", "beta", "arch", size.arch),
            ("node.", "beta", "instance-type", size.name),
            ("topology.", "failure-domain.beta", "region", region),
            ("topology.", "failure-domain.beta", "zone", zone),
        ):
            labels[f"{domain}kubernetes.io/{name}"] = labels[
                f"{old_domain}.kubernetes.io/{name}"
            ] = value
        return labels


def _condition(kind: str, holds: bool, now: datetime) -> Object:
    return {"type": kind, "status": str(holds), "lastTransitionTime": _time(now)}


def _time(now: datetime) -> str:
    return now.strftime("%Y-%m-%dT%H:%M:%SZ")
