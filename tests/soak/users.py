"""What people do to a cluster while nodesmith is at work on it."""

from contextlib import suppress
from datetime import timedelta
from functools import reduce
from itertools import count

import msgspec

from nodesmith.control.agenda import amend_agenda
from nodesmith.control.assisting.requests import request_rebalance
from nodesmith.control.ports import Blob
from nodesmith.control.signals import lift_halts
from nodesmith.errors import NodesmithError
from nodesmith.model.merging import merged
from nodesmith.model.policy import PolicySpec
from nodesmith.sandbox.scenes import autoscaled
from tests.soak.mishaps import Mishaps, mishap
from tests.soak.scenes import windows
from tests.soak.truth import DO_NOT_DISRUPT, LEAVING, VITAL_BLOBS, blob_name, stored, taint_keys
from tests.soak.workloads import workload


class Users(Mishaps):
    def __init__(self, simulation):
        super().__init__(simulation, "user")
        self._kubectl, self._names = self.world.kubectl, (f"w{n}" for n in count(10))
        self._sizes, self._node_pool = {}, "default"
        self._amendments = []

    def change_workloads(self):
        chance, scene = self.chance, self.simulation.scene
        present = [d for d in self._kubectl.all("Deployment") if d["metadata"]["name"][0] == "w"]
        if scene.is_elastic and (not present or (len(present) < 5 and chance.random() < 0.3)):
            objects = workload(chance, name := next(self._names), plain=scene.name != "provision")
            self._kubectl.apply(*objects)
            self.say(f"deploys {name}: {objects[0]['spec']['replicas']} pods")
        elif present:
            name, spec = (body := chance.choice(present))["metadata"]["name"], body["spec"]
            if scene.is_elastic and chance.random() < 0.15:
                self._kubectl.delete("Deployment", name)
                self.say(f"deletes {name}")
                return
            most = 8 if scene.is_elastic else self._sizes.setdefault(name, spec["replicas"])
            replicas = chance.randint(0, most)
            self.simulation.has_outgrown |= replicas > spec["replicas"]
            self._kubectl.scale(name, replicas)
            self.say(f"scales {name} to {replicas}")

    @mishap(3)
    def pauses(self):
        self.amend_policy({"paused": True})
        return lambda: self.amend_policy({"paused": False})

    @mishap(2)
    def freezes(self):
        now = self.world.clock.now()
        start, end = (f"{now + timedelta(minutes=m):%Y-%m-%dT%H:%M}" for m in (-5, 25))
        self.amend_policy({"maintenance": {"freezes": [{"start": start, "end": end}]}})

    @mishap()
    def moves_the_windows(self):
        self.amend_policy({"maintenance": {"windows": windows(self.chance)}})

    @mishap()
    def goes_back_to_observe(self):
        scene = self.simulation.scene
        if not scene.migrations:
            self.amend_policy({"mode": "observe"})
            return lambda: self.amend_policy({"mode": scene.mode})
        return None

    @mishap()
    def resumes(self):
        with suppress(NodesmithError):
            now = self.world.clock.now()
            amend_agenda(self.world.store, self.world.cluster.id, lambda a: lift_halts(a, now))

    @mishap(3)
    def protects_a_pod(self):
        node = self.pick_node()
        pods = [pod for pod in self.world.user_pods() if pod["spec"].get("nodeName") == node]
        return self._protect("Pod", self.chance.choice(pods)["metadata"]["name"]) if pods else None

    @mishap(2)
    def protects_a_node(self):
        return self._protect("Node", node) if (node := self.pick_node()) else None

    @mishap()
    def cordons_a_node(self):
        if node := self.pick_node():
            self._kubectl.patch("Node", node, {"spec": {"unschedulable": True}})
            return lambda: self._kubectl.patch("Node", node, {"spec": {"unschedulable": None}})
        return None

    @mishap(2)
    def lifts_our_taint(self):
        for node in (n for n in self.world.user_nodes() if taint_keys(n) & {*LEAVING}):
            others = [taint for taint in node["spec"]["taints"] if taint["key"] not in LEAVING]
            self._kubectl.patch(
                "Node", name := node["metadata"]["name"], {"spec": {"taints": others}}
            )
            self.simulation.judge.untainted.add(name)

    @mishap(2)
    def closes_a_pod_budget(self):
        if budgets := self._kubectl.all("PodDisruptionBudget"):
            name = self.chance.choice(budgets)["metadata"]["name"]

            def allow(pods):
                self._kubectl.patch("PodDisruptionBudget", name, {"spec": {"maxUnavailable": pods}})

            allow(0)
            return lambda: allow(1)
        return None

    @mishap()
    def closes_the_node_budget(self):
        def allow(nodes):
            self._edit_node_pool({"disruption": {"budgets": [{"nodes": nodes}]}})

        allow("0")
        return lambda: allow("1")

    @mishap(2)
    def relabels_the_node_pool(self):
        labels = {"release": str(self.chance.randint(1, 3))}
        self._edit_node_pool({"template": {"metadata": {"labels": labels}}})

    @mishap(2)
    def renames_the_node_pool(self):
        """And later back, so that the nodes bought meanwhile have no NodePool for good."""

        def rename(name):
            body = self._kubectl.get("NodePool", self._node_pool)
            self._kubectl.delete("NodePool", self._node_pool)
            self.simulation.judge.deleted_at.setdefault(self._node_pool, self.world.clock.now())
            self._kubectl.apply(body | {"metadata": {"name": name}})
            self._node_pool = name

        if self.simulation.scene.name != "provision":
            return None
        rename("renamed")
        self._empty(self.pick_node())
        return lambda: rename("default")

    @mishap()
    def grows_a_pool_of_ours(self):
        pools = [p for p in self.own_pools() if not p.busy and p.name.startswith("ns")]
        if pools and not (pool := self.chance.choice(pools)).properties["enableAutoScaling"]:
            self.as_owner(pool, count=max(pool.properties["count"], len(pool.vms)) + 1)

    @mishap()
    def turns_the_autoscaler_on(self):
        if self.simulation.scene.migrations or not (pool := self.world.cluster.pools.get("theirs")):
            return None
        pool.properties |= autoscaled()
        self.simulation.weather.announce_write(pool)
        off = {"enableAutoScaling": False, "minCount": None, "maxCount": None}
        return lambda: setattr(pool, "properties", merged(pool.properties, off))

    @mishap(3)
    def asks_for_a_rebalance(self):
        with suppress(NodesmithError):
            undo = self.chance.random() < 0.3
            request_rebalance(self.world.operator.ports, self.world.cluster.id, undo)
            self.simulation.judge.may_take_nap_nodes = True

    @mishap()
    def spoils_a_blob(self):
        """And later restores the version before."""
        blobs, kind = self.world.store.blobs, self.chance.choice(VITAL_BLOBS)
        if not stored(self.world, kind):
            return None
        good = blobs[name := blob_name(self.world, kind)]
        newer = good.data.replace(b'"version":1', b'"version":2', 1)
        bad = blobs[name] = Blob(self.chance.choice((good.data[:-20], newer)), f"{good.etag}-bad")

        def restore():
            if blobs[name] is not bad:
                self.simulation.timeline.violate("unreadable-stops-changes", f"{name} was replaced")
            blobs[name] = Blob(good.data, f"{good.etag}-restored")

        return restore

    def amend_policy(self, patch):
        """Those that have to wait keep their order, or a pause could land after its end."""
        self._amendments.append(patch)
        self._store_amendments()

    def _store_amendments(self):
        def change(spec):
            whole = reduce(merged, self._amendments, msgspec.to_builtins(spec))
            return msgspec.convert(whole, PolicySpec)

        try:
            if self._amendments:
                self.simulation.registry.amend(self.world.cluster.id, change)
                self._amendments = []
        except NodesmithError:
            self.simulation.timeline.after(60, self._store_amendments)

    def _empty(self, node):
        own = (pod for pod in self.world.user_pods() if pod["spec"].get("nodeName") == node)
        for app in sorted({pod["metadata"]["labels"].get("app", "") for pod in own}):
            if app.startswith(("w", "batch")):
                self._kubectl.scale(app, 0)

    def _edit_node_pool(self, spec):
        self._kubectl.patch("NodePool", self._node_pool, {"spec": spec})

    def _protect(self, kind, name):
        def annotate(value):
            self._kubectl.patch(kind, name, {"metadata": {"annotations": {DO_NOT_DISRUPT: value}}})

        annotate("true")
        self.say(f"({name})")
        return lambda: annotate(None)
