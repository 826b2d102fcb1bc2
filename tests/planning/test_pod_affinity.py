import pytest

from nodesmith.sandbox.fixtures import daemon_set, deployment
from tests.support.objects import (
    HOST,
    SKU,
    ZONE,
    apart,
    manifest,
    near,
    node,
    node_pool,
    only_size,
    pod,
    require,
    term,
)
from tests.support.planning import loads, plan_of, pods_by, refusal, sizes

ONE_SIZE = node_pool("p", only_size("D4s_v5"))
ZONE_1 = node("n", labels={ZONE: "eastus-1"})


def small(name, replicas, affinity=None, cpu="100m", **fields):
    return deployment(name, replicas, cpu, affinity=affinity or {}, **fields)


def test_replicas_that_repel_each_other_get_a_node_each_and_other_pods_fill_those():
    plan = plan_of(ONE_SIZE, small("db", 3, apart(term("db"))), small("web", 6, cpu="1500m"))
    assert loads(plan) == ["db web web"] * 3


def test_workloads_that_are_each_kept_apart_share_the_nodes_that_one_of_them_needs():
    workloads = (small(f"w{i}", 4, apart(term(f"w{i}")), cpu="900m") for i in range(8))
    assert (
        sizes(plan_of(node_pool(), daemon_set("agent", "300m", "1Mi"), *workloads))
        == ["D8s_v5"] * 4
    )


def test_anti_affinity_by_zone_ends_with_the_third_zone():
    plan = plan_of(node_pool(), small("db", 4, apart(term("db", ZONE))))
    assert pods_by(plan, "zone") == {"eastus-1": 1, "eastus-2": 1, "eastus-3": 1}
    assert refusal(plan)[0] == "pod-anti-affinity"


def test_a_running_pods_required_anti_affinity_keeps_newcomers_away_but_not_its_preferred():
    def zones(soft):
        guard = pod("guard", nodeName="n", affinity=apart(term("batch", ZONE), soft=soft))
        pool = node_pool("p", require(ZONE, "eastus-1", "eastus-2"))
        return pods_by(plan_of(pool, ZONE_1, guard, small("batch", 2)), "zone")

    assert (zones(soft=False), zones(soft=True)) == ({"eastus-2": 2}, {})


def test_anti_affinity_between_pending_pods_works_both_ways():
    plan = plan_of(node_pool(), small("a", 2), small("b", 2, apart(term("a"))))
    assert loads(plan) == ["a a", "b b"]


@pytest.mark.parametrize(
    ("reach", "repelled"),
    [
        ({}, False),
        ({"namespaces": ["other"]}, True),
        ({"namespaceSelector": {}}, True),
        ({"namespaceSelector": {"matchLabels": {"team": "a"}}}, True),
        ({"namespaceSelector": {"matchLabels": {"team": "b"}}}, False),
        ({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "other"}}}, True),
    ],
)
def test_a_term_reaches_its_own_namespace_unless_it_names_others(reach, repelled):
    theirs = pod("theirs", labels={"app": "db"}, nodeName="n")
    theirs["metadata"]["namespace"] = "other"
    namespace = manifest("v1", "Namespace", "other", metadata={"labels": {"team": "a"}})
    ours = small("web", 1, apart(term("db", **reach)))
    assert bool(plan_of(node_pool(), namespace, node("n"), theirs, ours)["nodes"]) == repelled


def test_each_web_server_sits_beside_its_own_cache():
    web = small("web", 3, near(term("cache")) | apart(term("web")), cpu="2")
    plan = plan_of(node_pool(), small("cache", 3, apart(term("cache"))), web)
    assert (loads(plan), sizes(plan)) == (["cache web"] * 3, ["D4s_v5"] * 3)


def test_pods_that_others_must_join_leave_room_for_them():
    plan = plan_of(ONE_SIZE, small("a", 4, cpu="900m"), small("b", 4, near(term("a")), "900m"))
    assert loads(plan) == ["a a b b"] * 2


def test_pods_with_affinity_for_themselves_start_anywhere_and_stay_together():
    assert len(pods_by(plan_of(ONE_SIZE, small("a", 4, near(term("a", ZONE)), "3")), "zone")) == 1
    plan = plan_of(node_pool(), small("a", 6, near(term("a")), "3"))
    assert (loads(plan), refusal(plan)[0]) == (["a a a a a"], "pod-affinity")


def test_a_pod_that_others_must_follow_goes_where_they_can():
    follower = small("b", 1, near(term("a", ZONE)), "3", nodeSelector={ZONE: "eastus-3"})
    assert pods_by(plan_of(ONE_SIZE, small("a", 1, cpu="3"), follower), "zone") == {"eastus-3": 2}


def test_one_pod_must_match_all_the_required_terms():
    present = [ZONE_1, *(pod(app, labels={"app": app}, nodeName="n") for app in "ab")]
    plan = plan_of(node_pool(), *present, small("c", 1, near(term("a", ZONE), term("b", ZONE))))
    assert "with app=a and app=b" in refusal(plan)[1]


def test_no_node_is_bought_for_a_pod_that_must_join_one_on_a_full_node():
    present = [node("n"), pod("a", "4", labels={"app": "a"}, nodeName="n")]
    plan = plan_of(node_pool(), *present, small("b", 1, near(term("a"))))
    assert (plan["nodes"], "make room there" in refusal(plan)[1]) == ([], True)


@pytest.mark.parametrize(("rule", "placed"), [(near, True), (apart, False)])
def test_the_daemon_sets_of_a_new_node_count_as_its_pods(rule, placed):
    web = small("web", 1, rule(term("agent", HOST, namespaces=["kube-system"])))
    assert bool(plan_of(node_pool(), daemon_set("agent", "1m", "1Mi"), web)["nodes"]) == placed


def test_preferred_rules_are_met_where_they_can_be():
    assert loads(plan_of(node_pool(), small("a", 2, apart(term("a"), soft=True)))) == ["a", "a"]
    friend = [node("n", "10m", labels={ZONE: "eastus-2"})]
    friend.append(pod("a", "10m", labels={"app": "a"}, nodeName="n"))
    wishful = small("b", 1, near(term("a", ZONE), term("nobody", ZONE), soft=True))
    assert pods_by(plan_of(node_pool(), *friend, wishful), "zone") == {"eastus-2": 1}


def test_preferences_that_would_use_up_a_limit_are_set_aside():
    wishful = small("a", 3, apart(term("a"), soft=True), cpu="1200m")
    plan = plan_of(node_pool(limits={"cpu": 4}), wishful)
    assert (loads(plan), plan["unschedulable"]) == (["a a a"], [])


def with_port(body, field="containers", **port):
    spec = body["spec"]["template"]["spec"]
    own = {"name": "own", "restartPolicy": "Always"} if field != "containers" else {}
    spec[field] = [spec["containers"][0] | own | {"ports": [{"hostPort": 80, **port}]}]
    return body


@pytest.mark.parametrize(
    ("first", "second", "nodes"),
    [
        ({}, {}, 2),
        ({}, {"protocol": "UDP"}, 1),
        ({}, {"hostPort": 81}, 1),
        ({"hostIP": "10.0.0.1"}, {"hostIP": "10.0.0.2"}, 1),
        ({"hostIP": "10.0.0.1"}, {"hostIP": "0.0.0.0"}, 2),
        ({}, {"field": "initContainers"}, 2),
    ],
)
def test_host_ports_clash_by_number_protocol_and_address(first, second, nodes):
    pair = with_port(small("a", 1), **first), with_port(small("b", 1), **second)
    assert len(plan_of(node_pool(), *pair)["nodes"]) == nodes


def test_on_the_host_network_every_container_port_is_a_host_port():
    web = with_port(small("web", 2, hostNetwork=True), hostPort=0, containerPort=443)
    assert loads(plan_of(node_pool(), web)) == ["web", "web"]


def test_a_daemon_sets_port_rules_out_only_the_nodes_that_it_runs_on():
    web = with_port(small("web", 1))
    everywhere = with_port(daemon_set("agent", "1m", "1Mi"))
    assert refusal(plan_of(node_pool(), everywhere, web))[0] == "host-port"
    some = with_port(daemon_set("agent", "1m", "1Mi", nodeSelector={SKU + "family": "D"}))
    assert sizes(plan_of(node_pool(), some, web)) == ["E2s_v5"]
