"""`consolidate` keeps the nodes whose removal would lose a Job's work, or data."""

import pytest

from nodesmith.sandbox import fixtures
from tests.support.dumps import codes, machine, moves_of, pool, replica
from tests.support.local_data import (
    EMPTY_DIR,
    HOST_PATH,
    SAFE,
    SAFE_VOLUMES,
    local_volume,
    mounting,
)

IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}


def verdict(*pods, beside=()):
    answer = moves_of(pool(), machine("a", "D16s_v5", *pods), *beside)
    return codes(answer).get("a", "removed")


def db(source, *where, annotations=None, kind="ReplicaSet", **options):
    own = {"annotations": annotations} if annotations else {}
    return mounting(replica("db", kind=kind, **own), source, *where, **options)


def failing_on(operator, *exit_codes):
    return {"action": "FailJob", "onExitCodes": {"operator": operator, "values": exit_codes}}


@pytest.mark.parametrize(
    ("pod", "expected"),
    [
        (replica("etl", kind="Job"), "running-job"),
        (replica("etl", kind="Job", status={"phase": "Pending"}), "running-job"),
        (replica("etl", kind="Job", status={"phase": "Succeeded"}), "removed"),
        (replica("etl", kind="Job", annotations={SAFE: "true"}), "removed"),
        (db(HOST_PATH), "host-path"),
        (db({"hostPath": {"path": "/mnt/db", "type": "DirectoryOrCreate"}}), "host-path"),
        (db(HOST_PATH, "/tmpfiles"), "host-path"),
        (db(HOST_PATH, "/tmp/../data"), "host-path"),
        (db(HOST_PATH, readOnly=True), "removed"),
        (db(HOST_PATH, kind="DaemonSet"), "removed"),
        (db({"hostPath": {"path": "/srv/api.sock", "type": "Socket"}}), "removed"),
        (db({"hostPath": {"path": "/var/log/pods"}}, "/logs"), "removed"),
        (db(HOST_PATH, annotations={SAFE: "true"}), "removed"),
        (db(HOST_PATH, annotations={SAFE_VOLUMES: "cache, data"}), "removed"),
        (db(HOST_PATH, annotations={SAFE_VOLUMES: "cache"}), "host-path"),
        (db(EMPTY_DIR), "empty-dir"),
        (db(EMPTY_DIR, kind="StatefulSet"), "empty-dir"),
        (db({"emptyDir": {"medium": "Memory"}}), "removed"),
        (db(EMPTY_DIR, annotations={SAFE_VOLUMES: "data"}), "removed"),
        (db(EMPTY_DIR, by="istio-proxy"), "removed"),
        (db(EMPTY_DIR, by="uploader"), "empty-dir"),
        *(
            (db(source, path), "removed")
            for source in (EMPTY_DIR, HOST_PATH)
            for path in ("/tmp", "/run/", "/var/tmp", "/var/run/x", "/var/cache/x", "/var/log")
        ),
    ],
)
def test_what_a_pod_would_lose_keeps_its_node_unless_it_is_scratch_or_waived(pod, expected):
    assert verdict(pod) == expected


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([IGNORE], "removed"),
        ([failing_on("In", 42), IGNORE], "removed"),
        ([failing_on("In", 143), IGNORE], "running-job"),
        ([failing_on("NotIn", 0), IGNORE], "running-job"),
        ([IGNORE | {"action": "Count"}], "running-job"),
    ],
)
def test_a_job_is_moved_only_if_its_failure_policy_would_ignore_the_eviction(rules, expected):
    job = fixtures.job("etl", 60)
    job["spec"]["podFailurePolicy"] = {"rules": rules}
    assert verdict(replica("etl", kind="Job"), beside=[job]) == expected


def test_an_empty_dir_may_go_only_while_another_replica_works():
    broken = {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}]}
    assert verdict(db(EMPTY_DIR), db(EMPTY_DIR)) == "removed"
    assert verdict(db(EMPTY_DIR), db(EMPTY_DIR) | {"status": broken}) == "empty-dir"


def test_a_container_that_the_template_lacks_was_injected():
    pod, template = db(EMPTY_DIR, by="own-mesh"), fixtures.deployment("db", 1)
    pod["spec"]["containers"][0]["name"] = "main"
    assert verdict(pod, beside=[template]) == "removed"
    assert verdict(pod, beside=[mounting(template, EMPTY_DIR, by="own-mesh")]) == "empty-dir"


@pytest.mark.parametrize(
    ("volume", "expected"),
    [
        (local_volume("a"), "local-volume"),
        (local_volume("a", "topolvm.io/node", {"csi": {"driver": "topolvm.io"}}), "local-volume"),
        (local_volume("b"), "removed"),
        (local_volume("a", phase="Released"), "removed"),
        (local_volume("a", annotations={SAFE: "true"}), "removed"),
        (local_volume("eastus-1", "topology.kubernetes.io/zone", {"csi": {}}), "removed"),
    ],
)
def test_a_bound_local_volume_keeps_a_node_that_has_no_pod(volume, expected):
    assert verdict(beside=volume) == expected


def test_the_reason_names_the_loss_the_waiver_and_the_price():
    (kept,) = moves_of(pool(), machine("a", "D8s_v5", db(EMPTY_DIR)))["kept"]
    assert "its emptyDir data would be lost" in kept["reason"]
    assert f'{SAFE_VOLUMES}: "data"' in kept["reason"]
    assert f"costs ${kept['usdPerHour']:.3f}/h" in kept["reason"]
