"""The main job on the real control plane, beside a tenant's odd objects and a running Job."""

from nodesmith.sandbox import fixtures
from tests.support.draining import alerts, app, configure, names, pods_of, pool, ready, settle
from tests.support.objects import manifest, only_size
from tests.support.worlds import events, said, wait

TENANT = "odd"
ON_SYSTEM_POOL = {"tolerations": [{"operator": "Exists"}], "nodeSelector": {"agentpool": "system"}}


def odd_objects():
    def pod(name, limits=None, **labels):
        spec = fixtures.pod_spec("10m", "8Mi", **ON_SYSTEM_POOL)
        spec["containers"][0]["resources"]["limits"] = limits or {}
        body = manifest("v1", "Pod", name, spec=spec)
        body["metadata"]["labels"] = {"tenant": TENANT} | labels
        return body

    daemons = fixtures.daemon_set("ancient", "10m", "8Mi", nodeSelector={"on": "no-node"})
    daemons["spec"]["template"]["metadata"]["creationTimestamp"] = "0000-03-01T00:00:00Z"
    crowd = fixtures.deployment("crowd", 3_000_000)
    crowd["spec"]["paused"] = True
    renewed = {"renewTime": "2140-01-01T00:00:00.000000Z"}
    limits = {"limits": [{"type": "PersistentVolumeClaim", "min": {"storage": "-5"}}]}
    objects = (
        pod("boundless", {"memory": "2e111"}),
        pod("impostor", app="karpenter"),
        pod("stray", **{"nodesmith.io/released": "5._a"}),
        daemons,
        crowd,
        manifest("coordination.k8s.io/v1", "Lease", "cluster-autoscaler", spec=renewed),
        manifest("v1", "LimitRange", "below-zero", spec=limits),
        fixtures.pod_budget("crowd", minAvailable="000000000000020%"),
    )
    return [body | {"metadata": body["metadata"] | {"namespace": TENANT}} for body in objects]


def run_the_main_job(world):
    kubectl = world.kubectl
    configure(world, paused=True)
    kubectl.apply(pool(only_size("D16s_v5")), fixtures.job("etl", 100_000, "9"))
    wait(world, lambda: ready(world, "etl"))
    (job,) = pods_of(world, "etl")
    kubectl.apply(app("web", 2, "9"))
    wait(world, lambda: len(ready(world, "web")) == 2)
    kubectl.apply(app("api", 3, "3"))
    wait(world, lambda: len(ready(world, "api")) == 3)
    large = set(names(world))

    kubectl.scale("web", 0)
    kubectl.apply(pool())
    configure(world)
    wait(world, lambda: events(world, "Evicted"))
    settle(world, quiet=4)
    assert (len(large), large & set(names(world))) == (3, {job["spec"]["nodeName"]})
    assert len(ready(world, "api")) == 3

    kubectl.scale("api", 0)
    wait(world, lambda: names(world) == [job["spec"]["nodeName"]])
    assert [pod["metadata"]["uid"] for pod in ready(world, "etl")] == [job["metadata"]["uid"]]
    kubectl.set_status("Pod", job["metadata"]["name"], {"phase": "Succeeded"})
    wait(world, lambda: kubectl.get("Job", "etl")["status"].get("succeeded"))
    wait(world, lambda: not names(world))
    assert (kubectl.get("Job", "etl")["status"].get("failed", 0), alerts(world)) == (0, [])


def test_others_get_nodes_are_consolidated_and_scale_to_zero_while_a_job_finishes(real):
    real.kubectl.apply(manifest("v1", "Namespace", TENANT))
    real.kubectl.apply(*odd_objects())
    try:
        run_the_main_job(real)
        assert any(f"{TENANT}/impostor" in message for message in said(real, "warning"))
    finally:
        for body in odd_objects():
            real.kubectl.delete(body["kind"], body["metadata"]["name"], TENANT, now=True)
