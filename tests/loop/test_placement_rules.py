"""The rules between pods, from Pending to Running under the real scheduler."""

from collections import Counter

from tests.support.command import answer
from tests.support.objects import ZONE, apart, manifest, near, node_pool, require, spread, term
from tests.support.worlds import events, make_pending, run_pods, said, wait

SPREAD = {"topologySpreadConstraints": [spread("web")]}


def zones_of_pods(world):
    zones = {n["metadata"]["name"]: n["metadata"]["labels"][ZONE] for n in world.user_nodes()}
    return Counter(zones[pod["spec"]["nodeName"]] for pod in world.user_pods("Running"))


def test_pods_with_affinity_anti_affinity_and_spread_get_their_nodes_once(real):
    make_pending(real, "cache", 3, cpu="500m", affinity=apart(term("cache", ZONE)))
    make_pending(
        real, "web", 3, cpu="500m", affinity=near(term("cache")) | apart(term("web")), **SPREAD
    )
    run_pods(real, 6)
    assert zones_of_pods(real) == {"eastus-1": 2, "eastus-2": 2, "eastus-3": 2}
    assert real.cloud.vms_bought == 3


def test_nodes_in_flight_for_a_spread_are_not_bought_again(sim):
    make_pending(sim, "web", 13, cpu="1500m", **SPREAD)
    sim.tick()
    bought = sim.cloud.vms_bought
    sim.run(80)
    assert sim.cloud.vms_bought == bought >= 3


def test_a_sold_out_zone_without_a_node_does_not_hold_a_spread_back(real):
    real.cloud.faults.sold_out.add(("*", "1"))
    real.kubectl.apply(node_pool("default", require("karpenter.azure.com/sku-series", "Dals_v6")))
    make_pending(real, "web", 6, cpu="500m", **SPREAD)
    run_pods(real, 6)
    assert set(zones_of_pods(real)) == {"eastus-2", "eastus-3"}


def test_a_pod_tied_to_a_sold_out_zone_is_told_the_same_by_its_event_and_by_explain(real):
    real.cloud.faults.sold_out.add(("*", "2"))
    real.kubectl.apply(node_pool("default", require("karpenter.azure.com/sku-series", "Dals_v6")))
    zonal = {"matchExpressions": [require("topology.disk.csi.azure.com/zone", "eastus-2")]}
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    disk = common | {
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "disk.csi.azure.com", "volumeHandle": "a"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [zonal]}},
    }
    claim = common | {"volumeName": "disk", "resources": {"requests": {"storage": "1Gi"}}}
    real.kubectl.apply(manifest("v1", "PersistentVolume", "disk", spec=disk))
    real.kubectl.apply(manifest("v1", "PersistentVolumeClaim", "data", spec=claim))
    mount = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    make_pending(real, "db", 1, cpu="500m", volumes=[mount])
    wait(real, lambda: any("sold out" in text for text in events(real, "FailedScheduling")))
    assert "in eastus-2" in said(real, "launched")[0]
    (pod,) = real.user_pods()
    explained = answer("explain", pod["metadata"]["name"])
    assert explained["code"] == "unavailable"
    assert answer("explain", pod["metadata"]["name"], "--cluster", "sandbox") == explained
    assert explained["reason"] in events(real, "FailedScheduling")
