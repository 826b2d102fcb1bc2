"""A run with no pending pods reads few pods, and still finds every empty node."""

import pytest

from nodesmith.adapters import kubernetes
from nodesmith.control import reading
from nodesmith.sandbox.fixtures import daemon_set
from tests.support.objects import node_pool, only_size
from tests.support.worlds import make_pending, own_vms, run_pods, said, wait


@pytest.fixture
def busy(sim, monkeypatch):
    """Twelve nodes, of which a run looks at three."""
    monkeypatch.setattr(reading, "_NODES_IN_TURN", 3)
    sim.kubectl.apply(node_pool("default", only_size("D4s_v5")))
    make_pending(sim, "web", 12, cpu="3")
    run_pods(sim, 12)
    sim.run(60)
    return sim


def nodes_read_about(world, monkeypatch):
    """In one run: the nodes whose pods it was sent."""
    api, nodes = world.clusters[world.cluster.id].api, set()
    request = api.request

    def noted(*arguments):
        status, data = request(*arguments)
        nodes.update(name for name in own_vms(world) if f'"nodeName":"{name}"'.encode() in data)
        return status, data

    with monkeypatch.context() as patch:
        patch.setattr(api, "request", noted)
        world.tick()
    return nodes


@pytest.mark.parametrize("mode", ["provision", "observe"])
def test_each_run_reads_the_pods_of_a_few_nodes_in_turn(busy, monkeypatch, mode):
    busy.register(mode)
    turns = [nodes_read_about(busy, monkeypatch) for _ in range(4)]
    assert [len(turn) for turn in turns] == [3] * 4
    assert set().union(*turns) == set(own_vms(busy))
    assert said(busy, "would-remove") == said(busy, "removing") == []


def test_nodes_that_empty_are_found_and_the_unseen_ones_are_left_alone(busy):
    busy.kubectl.scale("web", 7)
    wait(busy, lambda: len(own_vms(busy)) == 7)
    busy.run(120)
    assert (len(own_vms(busy)), len(busy.user_pods("Running"))) == (7, 7)
    assert (busy.cloud.vms_bought, said(busy, "kept")) == (12, [])


def test_observe_goes_on_naming_an_empty_node_once_it_has_found_it(busy):
    busy.register("observe")
    busy.kubectl.scale("web", 7)
    busy.run(90)
    for _ in range(3):
        assert sum(notice.code == "would-remove" for notice in busy.tick().notices) == 5


def test_a_pod_behind_more_daemon_sets_than_a_glance_takes_in_keeps_its_node(sim):
    sim.kubectl.apply(*(daemon_set(f"d{i}", "1m", "1Mi") for i in range(kubernetes._GLANCE + 1)))
    body = daemon_set("last", "2", "1Gi", tolerations=[]) | {"kind": "Deployment"}
    body["metadata"]["namespace"] = "zzz"
    sim.kubectl.apply(body)
    run_pods(sim, 1)
    sim.run(120)
    assert said(sim, "removing") == said(sim, "kept") == []


def test_an_idle_run_writes_no_state(busy):
    name = f"clusters/{busy.cluster.id.key}/state.json"
    before = busy.store.blobs[name].etag
    busy.run(60)
    assert busy.store.blobs[name].etag == before
