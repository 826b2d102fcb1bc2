import pytest

from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import ZONE, manifest, node, node_pool, only_size, pod, require
from tests.support.planning import loads, plan_of, pods_by, refusal, sizes, warned

DISK = "disk.csi.azure.com"
DISK_ZONE = "topology.disk.csi.azure.com/zone"
SMALL = node_pool("p", only_size("D2s_v5"))


def claim(name="data", metadata=None, status=None, modes=("ReadWriteOnce",), **spec):
    spec["accessModes"] = list(modes)
    return manifest("v1", "PersistentVolumeClaim", name, None, metadata, spec=spec, status=status)


def volume(name, *requirements, labels=None, driver=DISK):
    terms = [{"matchExpressions": [each]} for each in requirements]
    affinity = {"required": {"nodeSelectorTerms": terms}} if terms else {}
    spec = {"csi": {"driver": driver}, "nodeAffinity": affinity}
    return manifest("v1", "PersistentVolume", name, None, {"labels": labels or {}}, spec=spec)


def storage_class(name="own", mode="WaitForFirstConsumer", provisioner=DISK, **fields):
    fields |= {"provisioner": provisioner, "volumeBindingMode": mode}
    return manifest("storage.k8s.io/v1", "StorageClass", name, **fields)


def mounting(*claims):
    return [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]


def stateful_set(replicas, **claim_spec):
    body = deployment("db", replicas, "10m", "1Mi") | {"kind": "StatefulSet"}
    body["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim_spec}]
    return body


@pytest.mark.parametrize(
    "disk",
    [
        volume("v", require(DISK_ZONE, "eastus-3")),
        volume("v", require(ZONE, "mars-1"), require(ZONE, "eastus-3")),
        volume("v", labels={"failure-domain.beta.kubernetes.io/zone": "mars-1__eastus-3"}),
    ],
)
def test_a_replica_goes_to_the_zone_of_the_disk_that_it_had(disk):
    elsewhere = node("n", labels={ZONE: "eastus-1", DISK_ZONE: "eastus-1"})
    plan = plan_of(
        node_pool(), elsewhere, disk, claim("data-db-1", volumeName="v"), stateful_set(2)
    )
    assert [(new["zone"], new["pods"]) for new in plan["nodes"]] == [("eastus-3", ["default/db-1"])]


def test_a_disk_in_no_zone_gets_a_node_in_none():
    present = [volume("v", require(DISK_ZONE, "")), claim(volumeName="v")]
    plan = plan_of(node_pool(), *present, pod("p", volumes=mounting("data")))
    assert pods_by(plan, "zone") == {"0": 1}


def test_a_disk_outside_the_pools_zones_is_explained():
    present = [volume("v", require(DISK_ZONE, "eastus-3")), claim(volumeName="v")]
    pool = node_pool("p", require(ZONE, "eastus-1"))
    code, reason = refusal(plan_of(pool, *present, pod("p", volumes=mounting("data"))))
    assert (code, f"allow {ZONE} eastus-3 in its requirements" in reason) == ("volume", True)


def test_a_disk_yet_to_be_made_keeps_to_its_classs_topologies():
    zones = [{"matchLabelExpressions": [{"key": DISK_ZONE, "values": ["eastus-2"]}]}]
    default = {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    own = storage_class(allowedTopologies=zones, metadata=default)
    assert pods_by(plan_of(node_pool(), own, stateful_set(2)), "zone") == {"eastus-2": 2}


def test_a_new_node_takes_only_as_many_disks_as_its_size_can_attach():
    catalog = "name,vcpus,memory_gib,usd_per_hour,max_data_disks\nStandard_D2s_v5,2,8,0.1,3\n"
    plan = plan_of(SMALL, stateful_set(7), catalog=catalog)
    assert sorted(node["requested"]["dataDisks"] for node in plan["nodes"]) == [1, 3, 3]


def test_without_a_figure_in_the_catalogue_the_disk_count_is_estimated():
    assert sorted(map(len, (n["pods"] for n in plan_of(SMALL, stateful_set(5))["nodes"]))) == [1, 4]
    plan = plan_of(node_pool("p", only_size("D4s_v5")), stateful_set(5))
    assert warned(plan, "no max_data_disks", "Standard_D4s_v5")


def test_file_shares_are_no_disks():
    assert len(plan_of(SMALL, stateful_set(9, storageClassName="azurefile-csi"))["nodes"]) == 1


def test_a_present_node_has_the_limit_of_its_csi_node_less_what_is_attached():
    drivers = [{"name": DISK, "allocatable": {"count": 3}}]
    limit = manifest("storage.k8s.io/v1", "CSINode", "n", spec={"drivers": drivers})
    scratch = [{"name": "a", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}]
    old = pod("old", "1m", nodeName="n", volumes=[*scratch, {"name": "b", "azureDisk": {}}])
    plan = plan_of(SMALL, node("n"), limit, old, stateful_set(3))
    assert (len(plan["existing"][0]["pods"]), loads(plan)) == (1, ["db db"])


def test_a_premium_disk_needs_a_size_that_takes_one():
    catalog = (
        "name,vcpus,memory_gib,usd_per_hour\nStandard_D2_v5,2,8,0.1\nStandard_D2s_v5,2,8,0.2\n"
    )
    for name, size in (("managed-csi", "D2_v5"), ("managed-csi-premium", "D2s_v5")):
        plan = plan_of(node_pool(), stateful_set(1, storageClassName=name), catalog=catalog)
        assert sizes(plan) == [size]


def test_pods_that_share_a_disk_share_a_node_and_count_it_once():
    sharing = deployment("web", 6, "500m", volumes=mounting("data"))
    plan = plan_of(node_pool(), claim(), sharing)
    assert [(len(n["pods"]), n["requested"]["dataDisks"]) for n in plan["nodes"]] == [(6, 1)]
    plan = plan_of(SMALL, claim(), sharing)
    assert (loads(plan), "shares the ReadWriteOnce" in refusal(plan)[1]) == (["web web web"], True)


def test_a_read_write_once_pod_claim_serves_one_pod():
    only_one = claim(modes=["ReadWriteOncePod"])
    plan = plan_of(node_pool(), only_one, deployment("web", 2, "1m", volumes=mounting("data")))
    assert (loads(plan), "pod default/web-0 uses it" in refusal(plan)[1]) == (["web"], True)


@pytest.mark.parametrize(
    ("present", "says"),
    [
        ([], "default/data was not found"),
        ([claim(volumeName="v")], "PersistentVolume v, which was not found"),
        ([claim(status={"phase": "Lost"})], "lost its volume"),
        ([claim(metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"})], "being deleted"),
        ([claim(storageClassName="")], "neither a volume nor a StorageClass"),
        ([claim(storageClassName="own")], "StorageClass own, which was not found"),
        ([claim(storageClassName="own"), storage_class(mode="Immediate")], "is not bound"),
        ([claim(storageClassName="azurefile", status={"phase": "Pending"})], "is not bound"),
        (
            [
                claim(storageClassName="own"),
                storage_class(provisioner="kubernetes.io/no-provisioner"),
            ],
            "needs a free PersistentVolume",
        ),
    ],
)
def test_no_node_is_bought_for_a_claim_that_cannot_be_used(present, says):
    plan = plan_of(node_pool(), node("n"), *present, pod("p", volumes=mounting("data")))
    code, reason = refusal(plan)
    assert (plan["nodes"], plan["existing"], code, says in reason) == ([], [], "volume", True)
