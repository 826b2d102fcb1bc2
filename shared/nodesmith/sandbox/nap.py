"""Stands in for managed NAP. It shares no code with the planner.

It keeps static NodePools' replicas, buys one roomy node at a time for pending pods, and removes
empty nodes unless a budget of zero is in force. It knows node selectors, taints and CPU limits.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import count

from cronsim import CronSim

from nodesmith.model.duration import parse_duration
from nodesmith.model.labels import CAPACITY_TYPE, INITIALIZED, NODE_POOL, REGISTERED, ZONE
from nodesmith.model.quantity import parse_quantity
from nodesmith.sandbox.arm import pool_rules
from nodesmith.sandbox.arm.cloud import Cloud
from nodesmith.sandbox.arm.resources import Cluster, Pool
from nodesmith.sandbox.kubectl import Kubectl, Object, is_daemon, is_finished, path_of
from nodesmith.sandbox.nap_add_on import AddOn

_EMPTY_FOR = timedelta(seconds=60)
_SIZE, _FAMILY = "karpenter.azure.com/sku-name", "karpenter.azure.com/sku-family"


class Nap:
    def __init__(self, cloud: Cloud, cluster: Cluster, kubectl: Kubectl) -> None:
        self._cloud, self._cluster, self._kubectl = cloud, cluster, kubectl
        cluster.nap_add_on = AddOn(cloud, cluster, kubectl)
        self._serial = count(1)
        self._in_use_at: dict[str, datetime] = {}

    def step(self) -> None:
        if not self._cluster.nap:
            return
        listed = self._kubectl.rest.dicts(path_of("NodePool"), optional=True)
        pools = {body["metadata"]["name"]: body for body in listed}
        claims = self._cluster.nap_claims
        registered = {key for key, claim in list(claims.items()) if claim.vms[0].registered_at}
        nodes = {body["metadata"]["name"]: body for body in self._kubectl.all("Node")}
        for name, node in nodes.items():
            labels, ready = node["metadata"]["labels"], node["status"]["conditions"][0]["status"]
            if REGISTERED in labels and INITIALIZED not in labels and ready == "True":
                self._kubectl.patch("Node", name, {"metadata": {"labels": {INITIALIZED: "true"}}})
        pods = [pod for pod in self._kubectl.all("Pod") if not (is_daemon(pod) or is_finished(pod))]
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
            wanted = pool["spec"].get("replicas", 0)
            for _ in range(min(wanted, int(_limit(pool, "nodes", wanted))) - have):
                self.launch(pool, _required(pool, _SIZE, "Standard_D2s_v5"))
        self._answer(pools, pods)

    def launch(self, pool: Object, size: str, selector: Mapping[str, str] | None = None) -> None:
        cloud, template, asked = self._cloud, pool["spec"]["template"], selector or {}
        zone = asked.get(ZONE, _required(pool, ZONE, "eastus-1")).rpartition("-")[2]
        labels = template.get("metadata", {}).get("labels", {}) | {
            NODE_POOL: pool["metadata"]["name"],
            "karpenter.azure.com/aksnodeclass": template["spec"]["nodeClassRef"]["name"],
            _FAMILY: size.removeprefix("Standard_")[0],
            _SIZE: size,
            CAPACITY_TYPE: asked.get(CAPACITY_TYPE, _required(pool, CAPACITY_TYPE, "on-demand")),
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
            holds_empty = "Empty" in (budget.get("reasons") or ["Empty"])
            if (
                budget["nodes"] == "0"
                and holds_empty
                and (
                    "schedule" not in budget
                    or next(CronSim(budget["schedule"], now - parse_duration(budget["duration"])))
                    <= now
                )
            ):
                return False
        return True

    def _answer(self, pools: dict[str, Object], pods: list[Object]) -> None:
        now, claims = self._cloud.clock.now(), self._cluster.nap_claims.values()
        booting = timedelta(seconds=self._cloud.pace.node_ready * 2)
        if any(not (at := claim.vms[0].registered_at) or now < at + booting for claim in claims):
            return
        refused = [
            p["spec"]
            for p in pods
            if not p["spec"].get("nodeName") and p["status"].get("conditions")
        ]
        dynamic = [pool for pool in pools.values() if "replicas" not in pool["spec"]]
        for spec, pool in ((s, pool) for s in refused for pool in dynamic if _suits(pool, s)):
            selector, rules = spec.get("nodeSelector", {}), spec.get("affinity", {})
            alike = (
                s for s in refused if s.get("nodeSelector", {}) == selector and _suits(pool, s)
            )
            together = [spec] if "podAntiAffinity" in rules else alike
            cpu = sum(_millicores(c) for s in together for c in s["containers"])
            vcpus = next((n for n in (4, 8, 16, 32) if n * 1000 >= cpu + 1000), 64)
            family = selector.get(_FAMILY, _required(pool, _FAMILY, "D"))
            size = f"Standard_{family}{vcpus}s_{'v2' if family == 'F' else 'v5'}"
            own = (c for c in claims if c.properties["nodeLabels"][NODE_POOL] == _name(pool))
            if (after := vcpus + sum(c.size.vcpus for c in own)) <= _limit(pool, "cpu", after):
                self.launch(pool, size, selector)
                return


def _name(pool: Object) -> str:
    return str(pool["metadata"]["name"])


def _millicores(container: Object) -> int:
    asked = container.get("resources", {}).get("requests", {})
    return parse_quantity("cpu", str(asked.get("cpu", 0)))


def _limit(pool: Object, resource: str, otherwise: int) -> float:
    """In cores or nodes. Either may have a suffix, as in `1k`."""
    return (
        parse_quantity("cpu", str(pool["spec"].get("limits", {}).get(resource, otherwise))) / 1000
    )


def _suits(pool: Object, spec: Object) -> bool:
    template = pool["spec"]["template"]
    offered = {
        r["key"]: r["values"] for r in template["spec"]["requirements"] if r["operator"] == "In"
    }
    own = template.get("metadata", {}).get("labels", {}) | {NODE_POOL: _name(pool)}
    offered |= {key: [value] for key, value in own.items()}
    tolerated = {each.get("key") for each in spec.get("tolerations", ())}
    return all(
        value in offered.get(key, [value] if key in (ZONE, CAPACITY_TYPE, _FAMILY) else [])
        for key, value in spec.get("nodeSelector", {}).items()
    ) and all({None, taint["key"]} & tolerated for taint in template["spec"].get("taints", ()))


def _required(pool: Object, key: str, otherwise: str) -> str:
    requirements = pool["spec"]["template"]["spec"]["requirements"]
    values = [
        each["values"][0] for each in requirements if (each["key"], each["operator"]) == (key, "In")
    ]
    return str(values[-1]) if values else otherwise
