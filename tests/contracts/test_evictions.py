"""What a drain asks of Kubernetes, on the simulated API server and on the real one."""

import pytest
from msgspec import structs

from nodesmith.control.ports import Eviction
from nodesmith.model.labels import TEMPLATE_HASH
from nodesmith.sandbox import fixtures
from tests.support.draining import app, pool, ready
from tests.support.objects import attachment
from tests.support.worlds import wait


@pytest.fixture
def kubernetes(world):
    return world.app.ports.kubernetes(world.cluster.id)


def running(world, kubernetes, replicas):
    """On a system node, so that nothing has to be launched."""
    world.kubectl.apply(
        app("api", replicas, "10m", memory="1Mi", tolerations=[{"operator": "Exists"}])
    )
    wait(world, lambda: len(ready(world, "api")) == replicas, with_app=False)
    return kubernetes.pods_in("default")


def staying(kubernetes):
    return {pod.uid for pod in kubernetes.pods_in("default") if not pod.terminating}


def test_an_eviction_obeys_one_budget_refuses_two_and_spares_a_namesake(world, kubernetes):
    first, second = running(world, kubernetes, 2)
    assert kubernetes.evict(structs.replace(first, uid="another")) is Eviction.DONE
    assert kubernetes.evict(structs.replace(first, name="gone")) is Eviction.DONE
    world.kubectl.apply(fixtures.pod_budget("api", "strict", maxUnavailable=0))
    wait(
        world,
        lambda: "status" in world.kubectl.get("PodDisruptionBudget", "strict"),
        with_app=False,
    )
    assert kubernetes.evict(first) is Eviction.REFUSED
    world.kubectl.apply(fixtures.pod_budget("api", "lax", maxUnavailable=1))
    assert kubernetes.evict(first) is Eviction.AMBIGUOUS
    assert staying(kubernetes) == {first.uid, second.uid}

    world.kubectl.delete("PodDisruptionBudget", "strict")
    wait(world, lambda: kubernetes.evict(first) is Eviction.DONE, with_app=False)
    kubernetes.delete_pod(structs.replace(second, uid="another"), 1)
    assert staying(kubernetes) & {first.uid, second.uid} == {second.uid}
    kubernetes.delete_pod(second, 1)
    assert second.uid not in staying(kubernetes)


def test_a_pod_without_its_hash_gets_a_successor_and_stays_in_its_service(world, kubernetes):
    world.kubectl.apply(fixtures.service("api"))
    (old,) = running(world, kubernetes, 1)
    assert [service.selector for service in kubernetes.services("default") if service.selector] == [
        {"app": "api"}
    ]
    assert kubernetes.has_replica_set("default", old.labels[TEMPLATE_HASH])
    assert not kubernetes.has_replica_set("default", "other")

    def serving():
        return kubernetes.ready_endpoints("default").get("api", set())

    kubernetes.label_pod(old, {TEMPLATE_HASH: None})
    wait(world, lambda: len(serving()) == 2, with_app=False)
    assert old.name in serving()
    kubernetes.label_pod(old, {TEMPLATE_HASH: old.labels[TEMPLATE_HASH]})
    wait(world, lambda: len(serving()) == len(staying(kubernetes)) == 1, with_app=False)


def test_attached_volumes_are_listed_by_node(world, kubernetes):
    world.kubectl.apply(attachment("n"))
    assert (kubernetes.volumes_attached("n"), kubernetes.volumes_attached("m")) == (["pv"], [])


def test_a_node_pool_is_patched_only_at_the_version_that_was_read(world, kubernetes):
    world.grant("assist")
    for _ in range(2):
        kubernetes.create(pool() | {"metadata": {"name": "own"}})
    version = kubernetes.read("NodePool", "own")["metadata"]["resourceVersion"]

    def patch(weight):
        return {"metadata": {"resourceVersion": version}, "spec": {"weight": weight}}

    assert [kubernetes.patch("NodePool", "own", patch(n)) for n in (1, 2)] == [True, False]
    assert kubernetes.read("NodePool", "own")["spec"]["weight"] == 1
    for _ in range(2):
        kubernetes.delete("NodePool", "own")
    assert (kubernetes.read("NodePool", "own"), kubernetes.patch("NodePool", "own", patch(3))) == (
        None,
        False,
    )
