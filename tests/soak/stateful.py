"""Jobs, and data on nodes' own disks: some that a move would lose, and some that only look so."""

from itertools import count

from nodesmith.sandbox import fixtures
from tests.soak.losses import SAFE_TO_EVICT, SAFE_VOLUMES
from tests.soak.truth import LEAVING, is_up, taint_keys

_WAIVER = {SAFE_TO_EVICT: "true"}
_BRIEF = ("batch", "job")
_HOST_PATH = {"hostPath": {"path": "/mnt/data", "type": "DirectoryOrCreate"}}


class Stateful:
    def __init__(self, simulation):
        self._simulation, self._kubectl = simulation, simulation.world.kubectl
        self._chance, self._serial = simulation.chance("stateful"), count(1)

    def plan(self, seconds):
        """A cluster that cannot grow gets its pods at the start, and small ones."""
        chance, simulation = self._chance, self._simulation
        is_elastic = simulation.scene.is_elastic
        if chance.random() >= (0.6 if is_elastic else 0.3):
            return
        if chance.random() < 0.3:
            self._kubectl.apply(_mounting(fixtures.daemon_set("logs", "10m", "10Mi"), _HOST_PATH))
        for _ in range(chance.randint(1, 5 if is_elastic else 2)):
            add = chance.choice((self._run_job, self._run_job, self._deploy, self._bind_volume))
            simulation.timeline.after(is_elastic * chance.random() ** 2 * seconds, add)
        if chance.random() < 0.4:
            simulation.timeline.after(chance.choice((300, 390, 1000)), self._bind_volume)
        if simulation.scene.migrations:
            simulation.timeline.after(chance.uniform(1001, seconds), self._waive_all)

    def calm_down(self):
        """Their nodes are then empty like any other, and have to go."""
        for volume in self._kubectl.all("PersistentVolume"):
            self._kubectl.delete("PersistentVolumeClaim", volume["metadata"]["name"])
            self._kubectl.delete("PersistentVolume", volume["metadata"]["name"])

    def _run_job(self):
        chance, name = self._chance, f"job{next(self._serial)}"
        seconds = chance.choice((300, 1500, 3600, 9000))
        job = fixtures.job(name, seconds, self._cpu(), **self._simulation.scene.pod_fields)
        if (waiver := chance.choice(("", "", "", "annotation", "policy"))) == "annotation":
            fixtures.annotated(job, _WAIVER)
        elif waiver:
            fixtures.ignoring_disruption(job)
        self._apply(f"runs {name} for {seconds} s, waived by {waiver or 'nothing'}", job)

    def _deploy(self):
        chance, name = self._chance, f"data{next(self._serial)}"
        replicas, fields = chance.choice((1, 1, 2)), self._simulation.scene.pod_fields
        body = fixtures.deployment(name, replicas, self._cpu(), "512Mi", **fields)
        body["kind"] = chance.choice(("Deployment", "Deployment", "StatefulSet"))
        source, mount = chance.choice(
            (
                *[(_HOST_PATH, {}), ({"emptyDir": {}}, {})] * 3,
                (_HOST_PATH, {"readOnly": True}),
                ({"emptyDir": {}}, {"mountPath": "/var/cache/app"}),
                ({"emptyDir": {"medium": "Memory"}}, {}),
            )
        )
        waiver = chance.choice(({}, {}, {}, _WAIVER, {SAFE_VOLUMES: "data"}, {SAFE_VOLUMES: "x"}))
        fixtures.annotated(_mounting(body, source, **mount), waiver)
        self._apply(f"deploys {name}: {replicas} pods with {source} {mount} {waiver}", body)

    def _bind_volume(self):
        """Its pod has gone, and the data stays. No pod could have got onto a leaving node."""
        nodes = self._simulation.world.user_nodes()
        if not (nodes := [n for n in nodes if is_up(n) and not taint_keys(n) & {*LEAVING}]):
            return
        names = [node["metadata"]["name"] for node in nodes]
        # By choice a node that is about to be empty, and so to be removed.
        brief = (p for p in self._kubectl.all("Pod") if p["metadata"]["name"].startswith(_BRIEF))
        hosts = {pod["spec"].get("nodeName") for pod in brief}
        node = self._chance.choice([name for name in names if name in hosts] or names)
        name = f"disk{next(self._serial)}"
        waiver = self._chance.choice(({}, {}, {}, _WAIVER))
        self._apply(f"binds {name} on {node} {waiver}", *_local_volume(name, node, waiver))
        for kind in ("PersistentVolume", "PersistentVolumeClaim"):
            self._kubectl.set_status(kind, name, {"phase": "Bound"})

    def _waive_all(self):
        """Otherwise the migration could never end."""
        self._simulation.timeline.say("user", "waives all work and data")
        waived = {"metadata": {"annotations": _WAIVER}}
        in_template = {"spec": {"template": waived}}
        patches = dict.fromkeys(("Deployment", "StatefulSet", "Job"), in_template)
        for kind, patch in (patches | {"Pod": waived, "PersistentVolume": waived}).items():
            for name in (body["metadata"]["name"] for body in self._kubectl.all(kind)):
                if name.startswith(("job", "data", "disk")):
                    self._kubectl.patch(kind, name, patch)

    def _cpu(self):
        is_provisioned = self._simulation.scene.name == "provision"
        return self._chance.choice(("300m", "1", "3")) if is_provisioned else "300m"

    def _apply(self, what, *objects):
        self._simulation.timeline.counts[f"{objects[0]['kind']}s with work or data"] += 1
        self._simulation.timeline.say("user", what)
        self._kubectl.apply(*objects)


def _mounting(workload, source, **mount):
    spec = workload["spec"]["template"]["spec"]
    spec["volumes"] = [{"name": "data", **source}]
    spec["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"} | mount]
    return workload


def _local_volume(name, node, annotations):
    here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
    spec = {
        "local": {"path": "/mnt/disks/one"},
        "claimRef": {"namespace": "default", "name": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
    }
    metadata = {"name": name, "annotations": annotations}
    return (
        {"kind": "PersistentVolume", "metadata": metadata, "spec": spec},
        {"kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": {"volumeName": name}},
    )
