"""Holds each act of the app against the design's safety rules, as the act takes effect.

No program can heed what changes between its last look and its act. So where a run has stalled, an
act is wrong only if it was forbidden at each moment at which the run could have looked.
"""

import re
from datetime import timedelta

from nodesmith.sandbox.simulated.availability import is_ready
from tests.soak.purchases import Purchases
from tests.soak.stages import steps_back
from tests.soak.truth import LEAVING, NODE_POOL, WAITING, Truth, is_occupant, opened, taint_keys

# It is in every pod's environment.
SECRET = "correct-horse-battery"
_POD = re.compile(r"/api/v1/namespaces/([^/]+)/pods/([^/?]+)(/eviction)?")
_NODE = re.compile(r"/api/v1/nodes/([^/]+)")
_POOL = re.compile(r".*/agentPools/([^/]+)(/deleteMachines)?")
# The policy is to be read so few calls before an eviction or a deletion.
_LAST_CALLS = 6
_LONGEST_DEADLINE_SECONDS = 26 * 3600
# Ten minutes, less what two instances' clocks may differ by.
_ORPHANS_STAY = timedelta(seconds=600 - 220)


class Judge:
    def __init__(self, simulation):
        self._simulation, self._world = simulation, simulation.world
        self._objects, self._timeline = simulation.api.objects, simulation.timeline
        self.violate, self._purchases = self._timeline.violate, Purchases(simulation, self)
        # Agent pools: those that the app has created, and those that a migration has named.
        self.own_pools, self.named_pools = set(), set()
        self.may_take_nap_nodes = self.has_migrated = False
        # Nodes: lost whatever anybody does, about to be restarted, and untainted by a user.
        self.lost, self.hurried, self.untainted = set(), set(), set()
        # By NodePool: when a user first deleted it.
        self.deleted_at = {}
        self._deletions = {}

    def freeze(self, run):
        run.earlier.append((run.calls, Truth(self._simulation, run.skew)))

    def _moments(self, run):
        return [*(truth for _, truth in run.earlier), Truth(self._simulation, run.skew)]

    def sees_blob(self, run, name, data):
        run.blobs[name.rpartition("/")[2]] = data

    def stores_blob(self, run, name, data, replaced):
        self.sees_blob(run, name, data)
        if replaced and name.endswith("/agenda.json"):
            for what in steps_back(replaced.data, data):
                self.violate("stages-advance", f"{what}, by {run.name}")
        if SECRET.encode() in data:
            self.violate("no-secrets", f"{name} holds a pod's environment")

    def writes_to_kubernetes(self, run, method, path, body, send):
        if path.endswith(("/events", "/status")):
            return send()
        moments, pod_path, node_path = (
            self._moments(run),
            _POD.fullmatch(path),
            _NODE.fullmatch(path),
        )
        pod = pod_path and self._objects["Pod"].get(pod_path.group(1, 2))
        node = node_path and self._objects["Node"].get(("", node_path[1]))
        taints = list(node["spec"].get("taints") or ()) if node else []
        was_live = pod and "deletionTimestamp" not in pod["metadata"]
        was_ready = pod and is_ready(pod)
        status, reply = send()
        if status >= 300:
            return status, reply
        self._acts(run, moments, f"{method} {path} {body if method == 'PATCH' else ''}")
        if was_live and method != "PATCH" and pod["metadata"]["namespace"] != "nodesmith":
            self._stops_pod(run, moments, pod, was_ready, is_eviction=method == "POST")
        elif node and method == "DELETE":
            self._deletes_node_object(run, moments, node)
        elif node:
            self._patches_node(run, moments, node, taints)
        elif method == "DELETE" and "/nodepools/" in path:
            pool = path.rpartition("/")[2]
            for (_, name), each in list(self._objects["Node"].items()):
                if each["metadata"]["labels"].get(NODE_POOL) == pool and name in self._nap_nodes():
                    self._removes_nap_node(run, moments, name)
        return status, reply

    def writes_to_arm(self, run, request, send):
        cluster, match = self._world.cluster, _POOL.fullmatch(request.path)
        self._world.cloud.advance()
        before = {vm.name: pool.name for pool in cluster.pools.values() for vm in pool.vms}
        moments, pools = self._moments(run), set(cluster.pools)
        reply = send()
        if reply.status >= 300 or reply.status == 204:
            return reply
        names = (request.body or {}).get("machineNames", "")
        count = (request.body or {}).get("properties", {}).get("count", "")
        self._acts(
            run, moments, f"{request.method} {match[1] if match else 'cluster'} {names}{count}"
        )
        by_migration = _is_migrating(run, self._drain_of(run, names))
        if not by_migration and all(truth.mode == "observe" for truth in moments):
            self.violate("observe-changes-nothing", f"{run.name} wrote to {request.path}")
        after = {vm.name: vm for pool in cluster.pools.values() for vm in pool.vms}
        if gone := before.keys() - after.keys():
            self.violate("by-name", f"a lowered count has removed {sorted(gone)}")
        if request.method == "PUT":
            if not request.headers.keys() & {"if-match", "if-none-match"}:
                self.violate("intent-first", f"an unconditional PUT of {request.path}")
            self.own_pools |= cluster.pools.keys() - pools
            if match and not by_migration:
                new = [vm for name, vm in after.items() if name not in before]
                self._purchases.check(run, moments, cluster.pools[match[1]], new)
        else:
            self._owns(moments, match[1])
            operation = next(reversed(self._world.cloud.operations.values()))
            for name in names or [name for name, pool in before.items() if pool == match[1]]:
                if name in before:
                    self._deletions[name] = operation
                    self._removes(run, moments, name)
            self.look_around()
        return reply

    def being_deleted(self):
        return {name for name, each in self._deletions.items() if each.status != "Failed"}

    def look_around(self):
        """A deletion takes a while, and whatever is on the machine by its end dies with it."""
        going = {name for name, each in self._deletions.items() if each.status == "InProgress"}
        for pod in self._objects["Pod"].values() if going else ():
            node = pod["spec"].get("nodeName")
            if node in going - self.lost - self.untainted and is_occupant(pod):
                self.violate("pods-leave-first", f"{pod['metadata']['name']} dies with {node}")

    def _acts(self, run, moments, what):
        self._timeline.counts["acts"] += 1
        self._timeline.say(run.name, what)
        if all(truth.unreadable for truth in moments) and not run.name.startswith("watch"):
            self.violate("unreadable-stops-changes", f"{what}, with {moments[-1].unreadable}")

    def _stops_pod(self, run, moments, pod, was_ready, is_eviction):
        name, node = pod["metadata"]["name"], pod["spec"].get("nodeName")
        self._timeline.counts["evictions"] += 1
        if "nodesmith.io/released" in pod["metadata"]["labels"] and not self._has_owner(pod):
            return  # Its Deployment is gone, and would have taken it along.
        drain = self._drain_of(run, [node])
        # A rollback fetches the pods that it has moved, from whichever node they went to.
        if pod["metadata"]["uid"] not in drain.get("only", ()):
            self._owns_node(moments, node)
        self._heeds_the_stop_switch(run, moments, f"{name} was stopped")
        if node in self.lost:
            return
        has_run_out = self._has_run_out(drain)
        if not (is_eviction or has_run_out):
            self.violate("eviction-api", f"{name} was deleted")
        own = {pod["metadata"]["uid"], node}
        if all(truth.protected & own for truth in moments) and not has_run_out:
            self.violate("do-not-disrupt", f"{name} was evicted from {node}")
        # A pod that has failed on a new node goes back to its old one at any hour.
        is_returning = any(each.get("returning") for each in _drains(run)) and not was_ready
        if node not in self.hurried and not is_returning:
            if all(truth.is_closed for truth in _last(run, moments)):
                self.violate("window", f"{name} was evicted outside the windows")
            if not has_run_out:
                self._loses_nothing(moments, pod["metadata"]["uid"], f"{name} was evicted")
            for new in _missing_replacements(drain, moments) if drain else ():
                self.violate("replacement-first", f"{name} left before {new} was up")

    def _has_run_out(self, drain):
        return self._simulation.scene.has_grace_period and drain.get("forceAt")

    def _loses_nothing(self, moments, key, what):
        if all(key in truth.at_stake for truth in moments):
            self.violate("work-and-data", f"{what}, with {moments[-1].at_stake[key]}")

    def _has_owner(self, pod):
        own = pod["metadata"]["labels"]["nodesmith.io/released"].partition(".")[2]
        return any(name.endswith(own) for _, name in self._objects["ReplicaSet"])

    def _deletes_node_object(self, run, moments, node):
        name = node["metadata"]["name"]
        pools = self._world.cluster.pools.values()
        if name in self._nap_nodes():
            self._removes_nap_node(run, moments, name)
        elif name in {vm.name for pool in pools for vm in pool.vms} - self.being_deleted():
            # Its pods would be collected, and nothing would show that its VM runs on.
            self.violate("node-has-a-machine", f"the Node {name} was deleted, and not its VM")

    def _removes_nap_node(self, run, moments, name):
        self._owns_node(moments, name)
        self._removes(run, moments, name)
        if all(name in truth.occupied for truth in moments) and name not in self.lost:
            self.violate("pods-leave-first", f"NAP's {name} was deleted with pods on it")

    def _removes(self, run, moments, name):
        self._timeline.counts["removals"] += 1
        if run.failed_read:
            self.violate("unknown-is-not-zero", f"{name} went after {run.failed_read} failed")
        self._heeds_the_stop_switch(run, moments, f"{name} was deleted")
        if all(name in truth.up for truth in moments) and name not in self.lost | self.hurried:
            by_migration = _is_migrating(run, self._drain_of(run, [name]))
            is_closed = all(t.is_closed if by_migration else t.keeps_empty_nodes for t in moments)
            if is_closed and name not in moments[-1].lacking_gpus:
                self.violate("window", f"{name} was deleted in a freeze or outside the windows")
            if not self._has_run_out(self._drain_of(run, [name])):
                self._loses_nothing(moments, name, f"{name} was deleted")
            if all(name in truth.protected for truth in moments):
                self.violate("do-not-disrupt", f"{name} was deleted")

    def _patches_node(self, run, moments, node, old_taints):
        before = {taint["key"] for taint in old_taints}
        added = taint_keys(node) - before
        name, now = node["metadata"]["name"], moments[-1].now.timestamp()
        for taint in node["spec"].get("taints") or ():
            deadline = taint.get("value", "").partition("-")[0]
            is_timed = deadline.isdecimal() and int(deadline) < now + _LONGEST_DEADLINE_SECONDS
            if taint not in old_taints and not is_timed:
                self.violate("edits-have-deadlines", f"{taint} on {name}")
        if not taint_keys(node) & {*LEAVING}:
            run.marked.discard(name)
        if WAITING in added:
            self._owns_node(moments, name)
        if added & {*LEAVING} and not self._drain_of(run, [name]).get("only"):
            self._owns_node(moments, name)
            run.marked.add(name)
            exempt = self.lost | self.hurried | moments[-1].lacking_gpus
            pool = moments[-1].pool_of.get(name)
            is_voluntary = name not in exempt and all(name in truth.up for truth in moments)
            is_voluntary &= not before & {*LEAVING}
            if is_voluntary and not self._drain_of(run, [name]):
                self._waits_for_the_node_pool(moments, name, pool)
            if is_voluntary and not self._drain_of(run, [name]).get("migration"):
                down = {name for truth in moments for name in truth.pool_of.keys() - truth.up}
                if all(truth.is_over_budget(pool, run.marked, exempt | down) for truth in moments):
                    self.violate("budget", f"{name} goes beside {sorted(moments[-1].leaving)}")

    def _heeds_the_stop_switch(self, run, moments, what):
        if all(truth.is_paused for truth in _last(run, moments)):
            self.violate("stop-switch", f"{what} while the cluster was paused")

    def _waits_for_the_node_pool(self, moments, name, pool):
        """Somebody may be about to apply it again."""
        is_gone = pool in self.deleted_at and all(pool not in truth.budgets for truth in moments)
        if is_gone and self._world.clock.now() < self.deleted_at[pool] + _ORPHANS_STAY:
            self.violate("orphans-wait", f"{name} goes, and NodePool {pool} was only just deleted")

    def _owns_node(self, moments, name):
        if name in self._nap_nodes():
            if not self.may_take_nap_nodes:
                self.violate("only-our-own", f"{name} is NAP's")
        elif (node := self._objects["Node"].get(("", name))) and (
            pool := node["metadata"]["labels"].get("agentpool")
        ):
            self._owns(moments, pool)

    def _owns(self, moments, pool):
        handed = (truth.handed_over() for truth in moments)
        if pool not in self.own_pools.union(self.named_pools, *handed):
            self.violate("only-our-own", f"agent pool {pool} is somebody else's")

    def _nap_nodes(self):
        return {claim.vms[0].name for claim in self._world.cluster.nap_claims.values()}

    def _drain_of(self, run, nodes):
        """As the run last saw it."""
        return next((d for d in _drains(run) if set(d["steps"][0]["remove"]) & set(nodes)), {})


def _drains(run):
    return (opened(run.blobs.get("agenda.json", b"")) or {}).get("drains", {}).values()


def _missing_replacements(drain, moments):
    """One that has gone down matters only while a pod has yet to go there."""
    awaited = {mover["destination"] for mover in drain["movers"].values() if not mover["evicted"]}
    for name in (new["name"] for new in drain["steps"][0]["launch"]):
        node = drain["launched"].get(name)
        if node is None or (node in awaited and not any(node in truth.up for truth in moments)):
            yield name


def _is_migrating(run, drain):
    return run.name.startswith("migrate") or drain.get("migration")


def _last(run, moments):
    recent = [truth for calls, truth in run.earlier if run.calls - calls < _LAST_CALLS]
    return [*recent, moments[-1]]
