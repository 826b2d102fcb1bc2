"""Moves on the real control plane, with the real SDKs and the least role."""

from datetime import timedelta

import yaml

from nodesmith.model.maintenance import Maintenance, Window
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.pod_runner import STARTS_IN
from tests.support.command import answer, nodesmith
from tests.support.draining import (
    PROTECTED,
    alerts,
    app,
    assert_nothing_left,
    configure,
    journal,
    names,
    node_of,
    pods_of,
    pool,
    ready,
    settle,
    sizes,
    wasteful,
)
from tests.support.watching import watching_endpoints
from tests.support.worlds import events, wait


def window(world, opens_in, closes_in):
    now = world.clock.now()
    times = (f"{now + timedelta(hours=hours):%H:%M}" for hours in (opens_in, closes_in))
    return Maintenance(windows=(Window(*times),))


def test_a_wasteful_cluster_shrinks_inside_its_window_with_no_outage_and_then_holds_still(real):
    slow = {STARTS_IN: "2"}
    before = wasteful(
        real,
        3,
        app("report", cpu="6", annotations=PROTECTED),
        app("api", cpu="4", annotations=slow),
        app("web", 3, "1500m", slow),
        fixtures.service("api"),
        fixtures.pod_budget("web", maxUnavailable=1),
        maintenance=window(real, 2, 4),
    )
    protected, generation = (
        pods_of(real, "report")[0],
        real.kubectl.get("Deployment", "api")["metadata"]["generation"],
    )
    assert node_of(real, "api") != node_of(real, "report")
    wait(
        real,
        lambda: any(
            s["endpoints"] for s in real.kubectl.all("EndpointSlice", "metadata.namespace=default")
        ),
    )
    with watching_endpoints(real, "api") as serving:
        real.run(5)
        queued = answer("windows")
        assert (names(real), journal(real, "drain-started")) == (before, [])
        assert queued["openings"][0]["savingUsdPerHour"] > 1 and not queued["openings"][0]["isOpen"]
        assert answer("explain", f"node/{node_of(real, 'report')}")["code"] == "do-not-disrupt"

        configure(real, maintenance=window(real, -1, 1))
        web = settle(real, lambda: len(ready(real, "web")), quiet=6)
    assert (min(serving), max(serving), serving[-1], min(web)) == (1, 2, 1, 2)
    assert set(before) & set(names(real)) == {protected["spec"]["nodeName"]}
    assert pods_of(real, "report")[0]["metadata"]["uid"] == protected["metadata"]["uid"]
    assert real.kubectl.get("Deployment", "api")["metadata"]["generation"] == generation
    assert (alerts(real), len(pods_of(real, "api"))) == ([], 1)

    evicted, entries = len(events(real, "Evicted")), real.agenda().journal
    real.run(5)
    live = answer("consolidate", "--kubeconfig", real.plane.kubeconfig)
    assert (live["moves"], real.agenda().journal, len(events(real, "Evicted"))) == (
        [],
        entries,
        evicted,
    )
    assert_nothing_left(real)


def test_a_rebalance_is_asked_for_by_command_and_the_real_crd_takes_its_static_pool(real):
    real.cluster.nap = True
    real.kubectl.apply(own := pool(budget="1"), app("web", 2, "500m"))
    configure(real, "assist", window(real, -1, 1))
    wait(real, lambda: len(ready(real, "web")) == 2)
    assert "rebalance has been asked for" in nodesmith("rebalance", "sandbox").stdout
    wait(real, lambda: sizes(real) == ["D2as_v5"] and not real.agenda().rebalance)
    ours = yaml.safe_load(nodesmith("windows", "--budgets").stdout)
    for each in real.kubectl.all("NodePool"):
        assert each["spec"]["disruption"]["budgets"] == own["spec"]["disruption"]["budgets"] + ours
    assert (len(real.kubectl.all("NodePool")), len(ready(real, "web")), alerts(real)) == (2, 2, [])
