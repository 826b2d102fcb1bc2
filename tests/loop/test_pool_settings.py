"""What a NodePool and its AKSNodeClass put on the agent pool and on the node."""

from azure.mgmt.containerservice import models

from nodesmith.sandbox.granting import assign
from tests.support.objects import (
    CAPACITY,
    SKU,
    SPOT_TOLERATION,
    node_class,
    node_pool,
    require,
)
from tests.support.worlds import events, make_pending, own_pools, run_pods, said, writes

SUBNET = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/v/subnets/n"
SETTINGS = {
    "imageFamily": "AzureLinux",
    "osDiskSizeGB": 64,
    "maxPods": 50,
    "vnetSubnetID": SUBNET,
    "artifactStreaming": {"enabled": True},
    "security": {"encryptionAtHost": True, "trustedLaunch": {"vtpm": True}},
    "tags": {"team": "a", "example.com/owner": "b"},
    "kubelet": {
        "cpuManagerPolicy": "static",
        "cpuCFSQuota": False,
        "imageGCHighThresholdPercent": 80,
        "imageGCLowThresholdPercent": 70,
        "containerLogMaxSize": "1Gi",
        "podPidsLimit": 4096,
    },
    "linuxOSConfig": {
        "sysctls": {"netIPv4TCPKeepaliveIntvl": 30, "netIPv4IPLocalPortRange": "2000 60000"}
    },
}


def test_node_class_settings_reach_the_pool_and_survive_its_growth(world):
    assign(world.arm, "subnet", SUBNET)
    world.kubectl.apply(node_class(**SETTINGS))
    for running, name in enumerate(("first", "second"), 1):
        make_pending(world, name)
        run_pods(world, 3 * running)
    (pool,) = own_pools(world)
    # Through the SDK's own model, so that a misspelt name shows.
    sent = models.AgentPool(pool.body()).properties
    assert (sent.count, sent.os_sku, sent.os_disk_size_gb, sent.max_pods) == (
        2,
        "AzureLinux",
        64,
        50,
    )
    assert (sent.vnet_subnet_id, sent.tags["team"], sent.mode) == (SUBNET, "a", "User")
    assert sent.artifact_streaming_profile.enabled
    assert sent.enable_encryption_at_host
    assert sent.security_profile.enable_vtpm
    kubelet, sysctls = sent.kubelet_config, sent.linux_os_config.sysctls
    assert (kubelet.cpu_manager_policy, kubelet.cpu_cfs_quota) == ("static", False)
    assert (kubelet.image_gc_high_threshold, kubelet.image_gc_low_threshold) == (80, 70)
    assert (kubelet.container_log_max_size_mb, kubelet.pod_max_pids) == (1024, 4096)
    assert sysctls.net_ipv4_tcpkeepalive_intvl == 30
    assert sysctls.net_ipv4_ip_local_port_range == "2000 60000"


def test_a_changed_node_class_gets_a_new_pool_but_a_changed_tag_does_not(sim):
    sim.register(paused=True)  # Or the first pool's nodes would drift.
    for running, spec in enumerate([{}, {"tags": {"cost": "b"}}, {"osDiskSizeGB": 256}], 1):
        sim.kubectl.apply(node_class(**spec))
        make_pending(sim, f"w{running}")
        run_pods(sim, 3 * running)
    assert [len(pool.vms) for pool in own_pools(sim)] == [2, 1]
    assert own_pools(sim)[0].properties["tags"]["cost"] == "b"


def test_without_a_subnet_of_its_own_a_pool_joins_the_system_pools(sim):
    assign(sim.arm, "subnet", SUBNET)
    sim.cluster.pools["system"].properties["vnetSubnetID"] = SUBNET
    make_pending(sim)
    sim.tick()
    assert own_pools(sim)[0].properties["vnetSubnetID"] == SUBNET


def test_labels_taints_and_annotations_reach_the_node_by_whatever_way_aks_allows(quirky):
    labels = {
        "team": "a",
        "node-role.kubernetes.io/worker": "",
        "kubernetes.azure.com/mode": "user",
    }
    pool = node_pool(labels=labels, template={"taints": [{"key": "own", "effect": "NoSchedule"}]})
    pool["spec"]["template"]["metadata"]["annotations"] = {"note": "hello"}
    quirky.kubectl.apply(pool)
    selector = labels | {SKU + "family": "E", CAPACITY: "on-demand"}
    make_pending(quirky, nodeSelector=selector, tolerations=[{"key": "own", "operator": "Exists"}])
    run_pods(quirky, 3)
    (node,) = quirky.user_nodes()
    assert (node["metadata"]["annotations"], quirky.cloud.vms_bought) == ({"note": "hello"}, 1)
    assert own_pools(quirky)[0].properties["nodeTaints"] == ["own:NoSchedule"]
    # NAP would take a node with this label for its own.
    assert "karpenter.azure.com/aksnodeclass" not in node["metadata"]["labels"]


def test_spot_is_bought_only_for_pods_that_tolerate_it(sim):
    sim.kubectl.apply(node_pool("default", require(CAPACITY, "spot")))
    make_pending(sim, "unaware", 1)
    sim.run(30)
    assert writes(sim) == []
    assert "add a toleration" in events(sim, "FailedScheduling")[0]
    make_pending(sim, tolerations=[SPOT_TOLERATION])
    run_pods(sim, 3)
    sent = own_pools(sim)[0].properties
    assert (sent["scaleSetPriority"], sent["scaleSetEvictionPolicy"]) == ("Spot", "Delete")


def test_startup_taints_are_left_off_and_reported(sim):
    sim.kubectl.apply(node_pool(template={"startupTaints": [{"key": "a", "effect": "NoSchedule"}]}))
    make_pending(sim)
    run_pods(sim, 3)
    assert "startupTaints" in said(sim, "warning")[0]


def test_a_pod_with_an_unchecked_rule_gets_an_event(sim):
    make_pending(sim, "web", 1, resourceClaims=[{"name": "gpu"}])
    sim.tick()
    assert events(sim, "UncheckedRule") == [
        "nodesmith plans this pod without checking: resource claims"
    ]
