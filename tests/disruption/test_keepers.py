"""What keeps a node, and what a move waits for."""

from datetime import timedelta

import pytest

import nodesmith
from nodesmith.sandbox.fixtures import deployment, pod_budget, service
from tests.support.draining import PROTECTED
from tests.support.dumps import NOW, codes, flat, machine, moves_of, policy, pool, replica, starting
from tests.support.local_data import SAFE
from tests.support.objects import apart, manifest, only_size, pod, term
from tests.support.planning import CATALOG, through_files

RECENTLY = "2026-12-26T02:55:00Z"
WEB = replica("web")


def allowing(count):
    return pod_budget("web", minAvailable=0) | {"status": {"disruptionsAllowed": count}}


KEPT = {
    "not-managed": lambda: [pool(), machine("a", "D8s_v5", WEB, owner="")],
    "nodepool-missing": lambda: [pool(), machine("a", "D8s_v5", WEB, owner="other")],
    "do-not-disrupt": lambda: [
        pool(),
        machine("a", "D8s_v5", replica("web", annotations=PROTECTED)),
    ],
    "bare-pod": lambda: [pool(), machine("a", "D8s_v5", pod("bare"))],
    "pdb": lambda: [pool(), allowing(0), machine("a", "D8s_v5", WEB)],
    "pdb-overlap": lambda: [
        pool(),
        allowing(1),
        pod_budget("web", "b", minAvailable=0),
        machine("a", "D8s_v5", WEB),
    ],
    "occupied": lambda: [
        pool(),
        machine("a", "D8s_v5", WEB),
        replica("preemptor", status={"phase": "Pending", "nominatedNodeName": "a"}),
    ],
    "policy": lambda: [pool(policy="WhenEmpty"), machine("a", "D8s_v5", WEB)],
    "static": lambda: [pool(replicas=1), machine("a", "D8s_v5", WEB)],
    "cordoned": lambda: [pool(), machine("a", "D8s_v5", WEB, unschedulable=True)],
    "not-ready": lambda: [pool(), machine("a", "D8s_v5", WEB, ready=False)],
    "too-young": lambda: [pool(), machine("a", "D8s_v5", WEB, created=RECENTLY)],
    "consolidate-after": lambda: [
        pool(disruption={"consolidateAfter": "10m"}),
        machine("a", "D8s_v5", replica("web", status={"phase": "Running", "startTime": RECENTLY})),
    ],
    "price-unknown": lambda: [pool(), machine("a", "D8s_v9", WEB)],
    "no-room": lambda: [pool(only_size("D2s_v5")), machine("a", "D8s_v5", replica("web", "3"))],
    "only-replica": lambda: [
        pool(),
        policy(disruption={"onlyReplica": "keep"}),
        machine("a", "D8s_v5", replica("db", kind="StatefulSet")),
    ],
}


@pytest.mark.parametrize("code", KEPT)
def test_each_thing_that_keeps_a_node_is_named(code):
    assert codes(moves_of(*KEPT[code]())) == {"a": code}


@pytest.mark.parametrize(
    ("spec", "moved"),
    [
        ({"minAvailable": 2}, False),
        ({"minAvailable": "50%"}, True),
        ({"maxUnavailable": "0%"}, False),
    ],
)
def test_a_pdb_without_a_status_is_worked_out_from_its_pods(spec, moved):
    assert (
        bool(moves_of(pool(), pod_budget("web", **spec), machine("a", "D8s_v5", WEB, WEB))["moves"])
        is moved
    )


def eleven_nodes(**fields):
    lonely = replica("web", affinity=apart(term("web")))
    return [machine(f"n{n}", "D8s_v5", lonely, **(fields if n == 0 else {})) for n in range(11)]


@pytest.mark.parametrize(
    ("budgets", "fields", "count"),
    [
        ([{"nodes": "10%"}], {}, 2),
        ([{"nodes": "10%"}], {"ready": False}, 1),
        ([{"nodes": "5"}, {"nodes": "3", "reasons": ["Underutilized"]}], {}, 3),
        ([{"nodes": "0", "reasons": ["Drifted", "Empty"]}], {}, 11),
        ([{"nodes": "0", "schedule": "0 2 * * sat", "duration": "1h1m"}], {}, 0),
        ([{"nodes": "0", "schedule": "0 2 * * sat", "duration": "1h"}], {}, 11),
        ([{"nodes": "9", "schedule": "not a cron", "duration": "1h"}], {}, 0),
    ],
)
def test_what_starts_now_fits_karpenters_budgets_and_the_end_state_ignores_them(
    budgets, fields, count
):
    answer = moves_of(pool(disruption={"budgets": budgets}), *eleven_nodes(**fields))
    assert len(starting(answer)) == count
    assert sum(len(move["remove"]) for move in answer["moves"]) == 11 - len(fields)


def test_moves_that_start_together_share_no_pdb_that_is_too_small_for_them():
    assert len(starting(moves_of(pool(), allowing(3), *eleven_nodes()))) == 3


@pytest.mark.parametrize(
    ("spec", "hours", "code"),
    [
        ({}, 0, None),
        ({}, 3, "window"),
        ({"freezes": [{"start": "2026-12-24", "end": "2026-12-26"}]}, 0, "window"),
        ({"windows": [{"start": "1 am", "end": "05:00"}]}, 0, "window"),
    ],
)
def test_a_policy_in_the_files_brings_its_windows(spec, hours, code):
    saturday = {"days": ["Sat"], "start": "01:00", "end": "05:00", "timeZone": "Europe/London"}
    own = policy(maintenance={"windows": [saturday]} | spec)
    answer = moves_of(pool(), own, machine("a", "D8s_v5", WEB), now=NOW + timedelta(hours=hours))
    (move,) = answer["moves"]
    assert (move["startsNow"], (move["waitsFor"] or {}).get("code")) == (code is None, code)


def claim(mode):
    spec = {"accessModes": [mode], "storageClassName": "managed-csi"}
    return manifest("v1", "PersistentVolumeClaim", "data", spec=spec)


MOUNTS = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


@pytest.mark.parametrize(
    ("others", "pods", "why"),
    [
        ([], [WEB], None),
        ([claim("ReadWriteMany")], [replica("web", **MOUNTS)], None),
        ([claim("ReadWriteOnce")], [replica("web", **MOUNTS)], "only one pod may write"),
        ([service("web", selector={"pod-template-hash": "h"})], [WEB], "Service web selects it"),
        ([], [replica("job", kind="Job", annotations={SAFE: "true"})], "belongs to a Job"),
        ([], [replica("db", kind="StatefulSet")] * 2, None),
    ],
)
def test_the_plan_says_which_only_replicas_will_restart(others, pods, why):
    (move,) = moves_of(pool(), *others, machine("a", "D8s_v5", *pods))["moves"]
    assert [why in each["reason"] for each in move["restarts"]] == [True] * bool(why)


def test_drift_is_planned_only_on_request():
    def objects():
        return pool(only_size("D2s_v5"), policy="WhenEmpty"), machine("a", "E2s_v5", WEB)

    assert moves_of(*objects())["moves"] == []
    (move,) = moves_of(*objects(), with_drift=True)["moves"]
    assert (move["reason"], move["launchSizes"]) == ("Drifted", ["Standard_D2s_v5"])


def test_a_dump_whose_replica_sets_are_named_in_another_way_counts_each_pod_once():
    plain = WEB | {"metadata": WEB["metadata"] | {"labels": {"app": "web"}}}
    answer = moves_of(pool(), deployment("web", 1, "1"), machine("a", "D8s_v5", plain))
    assert [len(each["pods"]) for each in answer["nodes"]] == [1]


def explain(name, *objects):
    return through_files(
        lambda path, **o: nodesmith.explain(name, path, now=NOW, **o), flat(objects), CATALOG
    )


def test_explain_says_what_keeps_a_node_and_what_that_costs():
    answer = explain("node/a", *KEPT["pdb"]())
    assert (answer["outcome"], answer["code"], answer["usdPerHour"]) == ("kept", "pdb", 0.4)
    assert 0.33 < answer["wastedUsdPerHour"] < 0.36
    assert (
        "PodDisruptionBudget default/web" in answer["reason"]
        and "$292.00 a month" in answer["reason"]
    )


def test_explain_says_when_a_node_goes_and_suggests_a_name():
    answer = explain("node/first", pool(budget="0"), machine("first", "D8s_v5", WEB))
    assert (answer["outcome"], answer["code"]) == ("removed", "budget")
    with pytest.raises(nodesmith.InputError, match="no node frist; did you mean first"):
        explain("node/frist", pool(), machine("first", "D8s_v5", WEB))


def test_no_pod_is_moved_to_a_node_that_is_still_starting():
    coming, *daemons = flat([machine("b", "D8s_v5", ready=False)])
    coming["metadata"]["labels"]["karpenter.sh/registered"] = "true"
    coming["metadata"]["labels"].pop("karpenter.sh/initialized", None)
    answer = moves_of(pool(only_size("D8s_v5")), machine("a", "D8s_v5", WEB), coming, *daemons)
    assert answer["moves"] == []
