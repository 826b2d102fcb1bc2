"""The world as it really is, read past the app's ports and with none of its planners' code."""

import json
import math
from collections import Counter
from datetime import datetime

from nodesmith.sandbox.kubectl import is_daemon, is_finished
from tests.soak.losses import SAFE_TO_EVICT, at_stake

NODE_POOL, DO_NOT_DISRUPT = "karpenter.sh/nodepool", "karpenter.sh/do-not-disrupt"
LEAVING = ("nodesmith.io/draining", "nodesmith.io/removing")
WAITING = "nodesmith.io/waiting"
VITAL_BLOBS = ("policy", "state", "agenda")


def blob_name(world, kind):
    key = world.cluster.id.key
    return f"policies/{key}.json" if kind == "policy" else f"clusters/{key}/{kind}.json"


def opened(data):
    """None if it is corrupt or too new."""
    try:
        envelope = json.loads(data)
    except ValueError:
        return None
    return envelope["data"] if envelope["version"] == 1 else None


def stored(world, kind):
    blob = world.store.read(blob_name(world, kind))
    return opened(blob.data) if blob else {}


def taint_keys(node):
    return {taint["key"] for taint in node["spec"].get("taints") or ()}


def is_up(node):
    return node["status"]["conditions"][0]["status"] == "True"


def is_occupant(pod):
    return not (is_daemon(pod) or is_finished(pod))


def _lacks_gpus(node):
    size = node["metadata"]["labels"]["node.kubernetes.io/instance-type"]
    return size.startswith("Standard_N") and "nvidia.com/gpu" not in node["status"]["allocatable"]


def is_protected(body):
    own = body["metadata"].get("annotations", {})
    return own.get(DO_NOT_DISRUPT) == "true" or own.get(SAFE_TO_EVICT) == "false"


def _kind(pod):
    """Pods that ask for the same can take each other's seats."""
    spec = pod["spec"]
    rules = [spec.get(key) for key in ("nodeSelector", "affinity", "topologySpreadConstraints")]
    tolerated = {each.get("key", "") for each in spec.get("tolerations", ())}
    spot = " on spot" * any(key.endswith("scalesetpriority") for key in tolerated)
    return f"{spec['containers'][0]['resources'].get('requests')}{spot} {[*filter(None, rules)]}"


class Truth:
    """At one moment, by one instance's clock."""

    def __init__(self, simulation, skew):
        world, objects = simulation.world, simulation.api.objects
        self.now = world.clock.now() + skew
        blobs = {kind: stored(world, kind) for kind in VITAL_BLOBS}
        self.unreadable = [kind for kind, data in blobs.items() if data is None]
        self.policy = (blobs["policy"] or {}).get("spec")
        self.agenda = blobs["agenda"] or {}
        pools = world.cluster.pools.values()
        self.has_rival = world.cluster.nap or any(p.properties["enableAutoScaling"] for p in pools)
        pods = list(filter(is_occupant, objects["Pod"].values()))
        nodes = {name: node for (_, name), node in objects["Node"].items()}
        self.protected = {
            *(pod["metadata"]["uid"] for pod in pods if is_protected(pod)),
            *(name for name, node in nodes.items() if is_protected(node)),
        }
        self.at_stake = at_stake(objects, pods)
        self.occupied = {pod["spec"].get("nodeName") for pod in pods}
        self.pending = {
            pod["metadata"]["uid"]: _kind(pod) for pod in pods if not pod["spec"].get("nodeName")
        }
        self.up = {name for name, node in nodes.items() if is_up(node)}
        # Failed launches, which go like nodes that never became Ready.
        self.lacking_gpus = {name for name, node in nodes.items() if _lacks_gpus(node)}
        self.pool_of = {name: self._node_pool(node) for name, node in nodes.items()}
        self.leaving = {name for name, node in nodes.items() if taint_keys(node) & {*LEAVING}}
        # A taint that a stalled run has left behind stands for no move, and lapses.
        drains, records = self.agenda.get("drains", {}), (blobs["state"] or {}).get("pools", {})
        phases = {c["node"]: c["phase"] for pool in records.values() for c in pool["claims"]}
        drained = {name for drain in drains.values() for name in drain["steps"][0]["remove"]}
        self.leaving &= drained | {name for name in phases if phases[name] == "removing"}
        # As in Karpenter, a node is off the budget once its machine is being deleted.
        self.leaving -= {name for name in phases if phases[name] == "deleting"}
        self.budgets = {
            name: [
                each["nodes"]
                for each in pool["spec"]["disruption"].get("budgets", ())
                if "schedule" not in each
            ]
            for (_, name), pool in objects["NodePool"].items()
        }

    @property
    def is_paused(self):
        return not self.policy or bool(self.policy["paused"])

    @property
    def mode(self):
        return self.policy and self.policy["mode"]

    @property
    def is_frozen(self):
        for freeze in self._setting("maintenance", "freezes"):
            start, end = (datetime.fromisoformat(f"{freeze[k]}Z") for k in ("start", "end"))
            if start <= self.now < end:
                return True
        return False

    @property
    def is_closed(self):
        """The simulation's windows are daily, and in UTC."""
        time = f"{self.now:%H:%M}"
        spans = [(each["start"], each["end"]) for each in self._setting("maintenance", "windows")]
        is_open = not spans or any(
            start <= time < end if start < end else not end <= time < start for start, end in spans
        )
        return self.is_frozen or not is_open

    @property
    def keeps_empty_nodes(self):
        waits = self._setting("disruption", "emptyNodesWaitForWindows")
        return self.is_closed if waits else self.is_frozen

    def _setting(self, section, name):
        return (self.policy or {}).get(section, {}).get(name, ())

    def handed_over(self):
        return {each["agentPool"] for each in self._setting("disruption", "handedOver")}

    def _node_pool(self, node):
        """Whose budgets it comes under. A rebalance's static NodePools stand in for the default."""
        own = node["metadata"]["labels"]
        if own.get(NODE_POOL, "").startswith("ns-"):
            return "default"
        return "default" if own.get("agentpool") in self.handed_over() else own.get(NODE_POOL)

    def is_over_budget(self, pool, more, exempt):
        members = Counter(self.pool_of.values())[pool]
        going = {name for name in (self.leaving | more) - exempt if self.pool_of.get(name) == pool}
        caps = (
            math.ceil(int(cap[:-1]) * members / 100) if cap.endswith("%") else int(cap)
            for cap in self.budgets.get(pool, ())
        )
        return any(len(going) > cap for cap in caps)
