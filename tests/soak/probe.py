"""Once all has mended, the neighbours come back. Others must then be served as if they had not.

No fault is injected, so that a delay has no other excuse.
"""

from nodesmith.sandbox import fixtures
from nodesmith.sandbox.kubectl import is_daemon, is_finished
from nodesmith.sandbox.simulated.availability import is_ready
from tests.soak.truth import taint_keys

# It needs a new node of the largest size, and leaves room there for no other pod.
_WHOLE_NODE = "15200m"
# The slowest VM of a simulation is Ready in about four minutes.
_RUNS_WITHIN = 600
# No tick is left out while that is timed.
_TICK = 15
# Enough for the node's minimum age, and for a neighbour's move to fail first.
_MOVES_WITHIN = 5400


class Probe:
    def __init__(self, simulation):
        self._simulation, self._kubectl = simulation, simulation.world.kubectl
        self._timeline, self._neighbours = simulation.timeline, simulation.neighbours

    def run(self):
        simulation = self._simulation
        # While AKS may be at work, no pod is moved.
        left = simulation.weather.maintained_by - simulation.world.clock.now()
        simulation.run_until(lambda: False, left.total_seconds())
        self._timeline.counts["probes"] += 1
        self._timeline.say("probe", "the neighbours come back")
        simulation.users.amend_policy({"ceilings": {"launchesPerHour": 200}})
        disruption = {"consolidationPolicy": "WhenEmptyOrUnderutilized"}
        self._kubectl.patch("NodePool", "default", {"spec": {"disruption": disruption}})
        if fragile := self._neighbours.fragile_deployment():
            self._strand(fragile)
        self._neighbours.move_in(within=0)
        simulation.run_until(lambda: False, simulation.chance("probe").choice((600, 3600, 7200)))
        node = self._strand(fixtures.deployment("probe", 1, "300m"))
        if node and not simulation.run_until(lambda: self._is_put_to_use(node), _MOVES_WITHIN):
            # Such a halt keeps drifted nodes as they are, and is AKS's doing, not a neighbour's.
            halts = simulation.world.agenda().halts.values()
            if not any("born drifted" in halt.reason for halt in halts):
                self._violate("others-consolidate", f"{node} still runs one small pod")

    def _strand(self, workload):
        """Leaves its pod alone on a large new node, and returns the name of that."""
        kubectl, simulation = self._kubectl, self._simulation
        self._timeline.say("probe", "deploys a pod that needs a new node")
        present = {vm.name for pool in simulation.world.cluster.pools.values() for vm in pool.vms}
        kubectl.apply(fixtures.deployment("large", 1, _WHOLE_NODE))
        if not simulation.run_until(self._large_pod, _RUNS_WITHIN, longest_gap=_TICK):
            return self._violate("others-run", f"a new pod has waited for {_RUNS_WITHIN} s")
        pod = self._large_pod()
        node, uid = pod["spec"]["nodeName"], pod["metadata"]["uid"]
        told = {event["involvedObject"].get("uid") for event in kubectl.all("Event")}
        # Only a pod that a machine was bought for is told of it.
        if uid not in told and node not in present:
            return self._violate("others-are-told", "a new pod got no event")
        simulation.run_until(lambda: not taint_keys(kubectl.get("Node", node)), _RUNS_WITHIN)
        others = [name for _, name in simulation.api.objects["Node"] if name != node]
        self._cordon(others, True)
        kubectl.delete("Deployment", "large")
        kubectl.apply(workload)
        simulation.let_world_react()
        self._cordon(others, None)
        self._timeline.say("probe", f"leaves {workload['metadata']['name']} alone on {node}")
        return node

    def _large_pod(self):
        return next((p for p in self._pods() if _app(p) == "large" and is_ready(p)), None)

    def _is_put_to_use(self, node):
        """Consolidation may remove it, or fill it from other nodes."""
        own = (pod for pod in self._pods() if pod["spec"].get("nodeName") == node)
        is_filled = any(is_ready(pod) and _app(pod) != "probe" for pod in own)
        return is_filled or ("", node) not in self._simulation.api.objects["Node"]

    def _pods(self):
        pods = self._simulation.api.objects["Pod"].values()
        return (pod for pod in pods if not (is_daemon(pod) or is_finished(pod)))

    def _cordon(self, nodes, value):
        for name in nodes:
            self._kubectl.patch("Node", name, {"spec": {"unschedulable": value}})

    def _violate(self, rule, what):
        if not self._timeline.violations:
            self._timeline.violate(rule, f"{what}, beside one who {self._neighbours.names}")


def _app(pod):
    return pod["metadata"].get("labels", {}).get("app")
