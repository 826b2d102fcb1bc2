"""Stands in for managed NAP, as far as `assist` mode meets it. It shares no code with the planner.

It keeps static NodePools' replicas, buys one roomy node at a time for pending pods, and removes
empty nodes unless a budget of zero is in force.
"""

from datetime import datetime, timedelta
from itertools import count

from cronsim import CronSim

from nodesmith.model.duration import parse_duration
from nodesmith.model.labels import INITIALIZED, NODE_POOL, REGISTERED
from nodesmith.model.quantity import parse_quantity
from nodesmith.sandbox.arm import pool_rules
from nodesmith.sandbox.arm.cloud import Cloud
from nodesmith.sandbox.arm.resources import Cluster, Pool
from nodesmith.sandbox.kubectl import Kubectl, Object

_EMPTY_FOR = timedelta(seconds=60)


class Nap:
    def __init__(self, cloud: Cloud, cluster: Cluster, kubectl: Kubectl) -> None:
        self._cloud, self._cluster, self._kubectl = cloud, cluster, kubectl
        self._serial = count(1)
        self._in_use_at: dict[str, datetime] = {}

    def step(self) -> None:
        if not self._cluster.nap:
            return
        pools = {body["metadata"]["name"]: body for body in self._kubectl.all("NodePool")}
        claims = self._cluster.nap_claims
        registered = {key for key, claim in list(claims.items()) if claim.vms[0].registered_at}
        nodes = {body["metadata"]["name"]: body for body in self._kubectl.all("Node")}
        for name, node in nodes.items():
            labels, ready = node["metadata"]["labels"], node["status"]["conditions"][0]["status"]
            if REGISTERED in labels and INITIALIZED not in labels and ready == "True":
                self._kubectl.patch("Node", name, {"metadata": {"labels": {INITIALIZED: "true"}}})
        pods = [pod for pod in self._kubectl.all("Pod") if not _is_daemon(pod)]
        for key, claim in list(claims.items()):
            pool, name = pools.get(claim.properties["nodeLabels"][NODE_POOL]), claim.vms[0].name
            if key not in registered or any(pod["spec"].get("nodeName") == name for pod in pods):
                self._in_use_at[key] = self._cloud.clock.now()
            if not pool or (key in registered and name not in nodes) or self._is_spare(key, pool):
                del claims[key]
        for name, pool in pools.items():
            have = sum(
                claim.properties["nodeLabels"][NODE_POOL] == name for claim in claims.values()
            )
            for _ in range(pool["spec"].get("replicas", 0) - have):
                self.launch(pool, _required(pool, "karpenter.azure.com/sku-name"))
        self._answer(pools, pods)

    def launch(self, pool: Object, size: str) -> None:
        cloud, template = self._cloud, pool["spec"]["template"]
        zone = _required(pool, "topology.kubernetes.io/zone", "eastus-1").rpartition("-")[2]
        labels = template.get("metadata", {}).get("labels", {}) | {
            NODE_POOL: pool["metadata"]["name"],
            "karpenter.azure.com/aksnodeclass": template["spec"]["nodeClassRef"]["name"],
            "karpenter.azure.com/sku-family": size.removeprefix("Standard_")[0],
            "karpenter.azure.com/sku-name": size,
            "karpenter.sh/capacity-type": _required(
                pool, "karpenter.sh/capacity-type", "on-demand"
            ),
            REGISTERED: "true",
        }
        taints = (
            f"{t['key']}={t.get('value', '')}:{t['effect']}"
            for t in template["spec"].get("taints", ())
        )
        sent = {
            "nodeLabels": labels,
            "nodeTaints": list(taints),
            "availabilityZones": [zone],
            "maxPods": 110,
        }
        properties = pool_rules.with_defaults(sent, self._cluster)
        claim = Pool(self._cluster, f"nap{next(self._serial)}", cloud.sizes[size], properties)
        claim.add_vm(cloud.clock.now() + timedelta(seconds=cloud.pace.vm_joins))
        self._in_use_at[claim.name] = cloud.clock.now()
        self._cluster.nap_claims[claim.name] = claim

    def _is_spare(self, key: str, pool: Object) -> bool:
        now = self._cloud.clock.now()
        if "replicas" in pool["spec"] or now < self._in_use_at[key] + _EMPTY_FOR:
            return False
        for budget in pool["spec"].get("disruption", {}).get("budgets", ()):
            if budget["nodes"] == "0" and (
                "schedule" not in budget
                or next(CronSim(budget["schedule"], now - parse_duration(budget["duration"])))
                <= now
            ):
                return False
        return True

    def _answer(self, pools: dict[str, Object], pods: list[Object]) -> None:
        now, claims = self._cloud.clock.now(), self._cluster.nap_claims.values()
        booting = timedelta(seconds=self._cloud.pace.node_ready * 2)
        if any(not (at := claim.vms[0].registered_at) or now < at + booting for claim in claims):
            return
        refused = (
            p for p in pods if not p["spec"].get("nodeName") and p["status"].get("conditions")
        )
        asked = (
            c["resources"]["requests"]["cpu"] for p in refused for c in p["spec"]["containers"]
        )
        cpu = sum(parse_quantity("cpu", str(amount)) for amount in asked)
        dynamic = [pool for pool in pools.values() if "replicas" not in pool["spec"]]
        if cpu and dynamic:
            vcpus = next((n for n in (4, 8, 16, 32) if n * 1000 >= cpu + 1000), 64)
            self.launch(dynamic[0], f"Standard_D{vcpus}s_v5")


def _required(pool: Object, key: str, otherwise: str = "Standard_D2s_v5") -> str:
    requirements = pool["spec"]["template"]["spec"]["requirements"]
    values = [
        each["values"][0] for each in requirements if (each["key"], each["operator"]) == (key, "In")
    ]
    return str(values[-1]) if values else otherwise


def _is_daemon(pod: Object) -> bool:
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", ()))
