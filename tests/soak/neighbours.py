"""What a tenant can do in a namespace of its own, with objects that the API server accepts."""

from itertools import product
from unittest.mock import patch

from nodesmith.provisioning import planner
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.pod_runner import STAY_PENDING
from tests.support.objects import ZONE

# Both are listed before `default`, so that a failure over them comes first.
_TENANT, _CLOSING = "another", "closing"
_KINDS = ("Deployment", "DaemonSet", "Pod", "LimitRange", "PodDisruptionBudget", "Lease")
_YEAR_ZERO = "0000-01-01T00:00:00Z"
GPU_SIZE = "NC4as_T4_v3"
# Few enough for one tenant to want them all.
_MOST_POOLS = 20
_LONGER_THAN_A_LEASE = 80


class Neighbours:
    def __init__(self, simulation, is_provisioned):
        self._simulation, self._world = simulation, simulation.world
        self._chance = chance = simulation.chance("neighbours")
        known = (
            *[self.writes_unreadable_objects, self.poses_as_a_provisioner] * 2,
            *(self.labels_a_pod_as_released, self.wants_a_gpu_with_no_plugin),
            *(self.cannot_start_new_pods, self.runs_an_impossible_daemon_set),
            *(self.refuses_events, self.grabs_the_agent_pools, self.makes_plans_slow),
        )
        is_hostile = is_provisioned and chance.random() < 0.35
        self._kinds = list(dict.fromkeys(chance.sample(known, chance.randint(1, 3) * is_hostile)))
        self._are_plans_slow = False
        self.names = [kind.__name__.replace("_", " ") for kind in self._kinds]
        self.wants_gpus = self.wants_a_gpu_with_no_plugin in self._kinds
        if self.grabs_the_agent_pools in self._kinds:
            self._world.cluster.max_pools = _MOST_POOLS

    def move_in(self, within):
        timeline = self._simulation.timeline
        for name, kind in zip(self.names, self._kinds, strict=True):

            def arrive(name=name, kind=kind):
                timeline.counts[f"a neighbour {name}"] += 1
                timeline.say("neighbour", name)
                kind()

            timeline.after(self._chance.uniform(0, within), arrive)

    def move_out(self):
        kubectl, self._are_plans_slow = self._world.kubectl, False
        kubectl.delete("Namespace", _CLOSING)
        for kind in _KINDS:
            for metadata in (body["metadata"] for body in kubectl.all(kind)):
                if metadata["namespace"] in (_TENANT, _CLOSING):
                    kubectl.delete(kind, metadata["name"], metadata["namespace"])

    def slowing_the_planner(self):
        """The pods that would really take it so long would slow the simulation down as much."""
        dispatcher, plan = self._simulation.dispatcher, planner._best_fleet

        def slowly(*arguments):
            if self._are_plans_slow and not (run := dispatcher.current).has_planned:
                run.has_planned = True
                self._simulation.judge.freeze(run)
                dispatcher.compute(_LONGER_THAN_A_LEASE)
            return plan(*arguments)

        return patch.object(planner, "_best_fleet", slowly)

    def fragile_deployment(self):
        """The one whose new pods will not start, if there is to be one."""
        body = fixtures.deployment("fragile", 1, "300m")
        return _in(_TENANT, body) if self.cannot_start_new_pods in self._kinds else None

    def writes_unreadable_objects(self):
        pod = _pod("boundless")
        pod["spec"]["containers"][0]["resources"]["limits"] = {"memory": "1e120"}
        daemons = fixtures.daemon_set("ancient", "10m", "10Mi", nodeSelector={"on": "no-node"})
        daemons["spec"]["template"]["metadata"]["creationTimestamp"] = _YEAR_ZERO
        crowd = fixtures.deployment("crowd", 2_000_000, "300m")
        crowd["spec"]["paused"] = True
        objects = (
            *(pod, daemons, crowd),
            _limit_range("below-zero", type="Container", min={"cpu": "-2"}),
            _limit_range("vast", type="Pod", max={"cpu": "3e105"}),
            fixtures.pod_budget("crowd", maxUnavailable="000000000000010%"),
        )
        self._apply(*self._chance.sample(objects, self._chance.choice((1, 2, len(objects)))))

    def poses_as_a_provisioner(self):
        objects = (
            _pod("karpenter", app="karpenter"),
            _pod("autoscaler", **{"app.kubernetes.io/name": "cluster-autoscaler"}),
            _lease("cluster-autoscaler", self._chance.choice(("2150", "0000"))),
            _lease("karpenter-leader-election", "2150"),
        )
        self._apply(*self._chance.sample(objects, self._chance.choice((1, 2))))

    def labels_a_pod_as_released(self):
        self._apply(_pod("stray", **{"nodesmith.io/released": "7._no"}))

    def wants_a_gpu_with_no_plugin(self):
        self._world.cloud.faults.no_gpu_plugin = True
        body = fixtures.deployment("training", 1, "1")
        resources = body["spec"]["template"]["spec"]["containers"][0]["resources"]
        resources["requests"]["nvidia.com/gpu"] = "1"
        resources["limits"] = {"nvidia.com/gpu": "1"}
        self._apply(body)

    def cannot_start_new_pods(self):
        """As when its image has been deleted: only the pod that it has goes on running."""
        self._apply(body := self.fragile_deployment())
        self._simulation.let_world_react()
        self._apply(fixtures.annotated(body, {STAY_PENDING: "true"}))

    def runs_an_impossible_daemon_set(self):
        self._apply(fixtures.daemon_set("glutton", "800", "1Gi"))

    def refuses_events(self):
        """The server creates nothing in a namespace that is terminating."""
        kubectl = self._world.kubectl
        kubectl.apply({"kind": "Namespace", "metadata": {"name": _CLOSING}})
        kubectl.apply(_in(_CLOSING, _pod("homeless", {"on": "no-node"})))
        kubectl.set_status("Namespace", _CLOSING, {"phase": "Terminating"})

    def grabs_the_agent_pools(self):
        sizes = ("D2s_v5", "D4s_v5", "D8s_v5", "D4as_v5", "D8as_v5", "E8s_v5", "F8s_v2")
        for number, (size, zone) in enumerate(product(sizes, "123")):
            where = {"node.kubernetes.io/instance-type": f"Standard_{size}", ZONE: f"eastus-{zone}"}
            self._apply(_pod(f"picky-{number}", where))

    def makes_plans_slow(self):
        self._are_plans_slow = True

    def _apply(self, *objects):
        self._world.kubectl.apply(*(_in(_TENANT, body) for body in objects))


def _in(namespace, body):
    body["metadata"]["namespace"] = namespace
    return body


def _pod(name, node_selector=None, /, **labels):
    spec = fixtures.pod_spec("300m", "64Mi", nodeSelector=node_selector or {})
    return {"kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec}


def _limit_range(name, **limit):
    return {"kind": "LimitRange", "metadata": {"name": name}, "spec": {"limits": [limit]}}


def _lease(name, year):
    spec = {"holderIdentity": "tenant", "renewTime": f"{year}-06-01T12:00:00.000000Z"}
    return {"kind": "Lease", "metadata": {"name": name}, "spec": spec}
