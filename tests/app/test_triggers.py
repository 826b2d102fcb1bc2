import json

import pytest

from nodesmith.control.registry import Registry
from nodesmith.control.report import last_run
from nodesmith.sandbox import fixtures
from tests.support.events import AKS, AKS_TYPES, event, rolled
from tests.support.objects import node_pool
from tests.support.worlds import make_pending, run_pods, writes

HEALTH = "Microsoft.ResourceNotifications.HealthResources.AvailabilityStatusChanged"
WRITE = "Microsoft.Resources.ResourceWriteSuccess"

both_schemas = pytest.mark.parametrize("schema", ["eventgrid", "cloudevents"])


def wakes(world, delivery):
    world.clock.sleep(5)
    world.host.deliver(delivery)
    run = last_run(world.app.ports.store, world.cluster.id).load()
    return run is not None and run.at >= world.clock.now()


def vm_in(world, group):
    subscription = f"/subscriptions/{world.cluster.id.subscription}"
    machine = "virtualMachineScaleSets/aks-a/virtualMachines/0"
    return f"{subscription}/resourceGroups/{group}/providers/Microsoft.Compute/{machine}"


@both_schemas
@pytest.mark.parametrize("kind", AKS_TYPES)
def test_each_aks_event_gets_pending_pods_their_node(sim, kind, schema):
    make_pending(sim)
    sim.host.deliver(event(AKS + kind, str(sim.cluster.id).upper(), schema=schema))
    assert len(writes(sim, "PUT")) == 1


@both_schemas
def test_a_health_event_wakes_the_cluster_whose_vm_it_is(sim, schema):
    assert wakes(sim, rolled(sim))
    for group, concerned in ((sim.cluster.node_resource_group, True), ("other", False)):
        data = {"resourceInfo": {"properties": {"targetResourceId": vm_in(sim, group)}}}
        assert wakes(sim, event(HEALTH, "/subscriptions/x", "", data, schema)) is concerned


@both_schemas
def test_a_write_by_somebody_else_wakes_its_cluster_only(sim, schema):
    for cluster, concerned in ((sim.cluster.id, True), (f"{sim.cluster.id}2", False)):
        pool = f"{cluster}/agentPools/a"
        assert wakes(sim, event(WRITE, "/subscriptions/x", pool, {}, schema)) is concerned


def test_our_own_writes_cause_no_loop(world):
    make_pending(world)
    world.tick()
    echoes, report = list(world.arm.events), world.reports[-1]
    assert any(echo["eventType"] == WRITE for echo in echoes)
    for echo in echoes:
        world.host.deliver(echo)
    assert last_run(world.app.ports.store, world.cluster.id).load() == report


@pytest.mark.parametrize("data", [[], "text", {"resourceUri": 7}, {"claims": None}])
@pytest.mark.parametrize("kind", [WRITE, HEALTH, "Microsoft.Storage.BlobCreated"])
def test_an_event_that_makes_no_sense_is_dropped(sim, kind, data):
    assert not wakes(sim, event(kind, "", "", data))


def post(world, path, key=None, method="POST", body=b""):
    headers = {"x-functions-key": world.host.function_key if key is None else key}
    response = world.host.http(method, path, headers, body)
    assert not response.get_body()
    return response.status_code


def test_the_wake_route_needs_the_key_and_a_registered_cluster(sim):
    make_pending(sim)
    assert post(sim, "/api/wake/demo", key="") == post(sim, "/api/wake/demo", key="é") == 401
    assert post(sim, "/api/wake/other") == post(sim, "/api/wake/..%2Fdemo") == 404
    assert (post(sim, "/api/wake/demo", method="GET"), writes(sim)) == (404, [])
    assert (post(sim, "/api/wake/demo"), len(writes(sim))) == (202, 1)


def test_the_wake_route_gives_its_caller_no_say(sim):
    sim.register("observe")
    make_pending(sim)
    body = json.dumps({"mode": "provision"}).encode()
    assert (post(sim, "/api/wake/demo?mode=provision", body=body), writes(sim)) == (202, [])


def test_a_burst_of_forwarded_events_is_one_run(sim):
    post(sim, "/api/wake/demo")
    before = dict(sim.store.blobs)
    sim.clock.sleep(1)
    assert ({post(sim, "/api/wake/demo") for _ in range(50)}, sim.store.blobs) == ({202}, before)


def test_clusters_are_served_each_by_its_own_policy(sim):
    watched = sim.add_cluster("watched")
    watched.kubectl.apply(node_pool(), fixtures.deployment("web", 3))
    Registry(sim.store).apply(fixtures.policy(watched.in_azure.id, "observe"))
    make_pending(sim)
    run_pods(sim, 3)
    assert list(watched.in_azure.pools) == ["system"]
    assert last_run(sim.store, watched.in_azure.id).load().plan["nodes"]
