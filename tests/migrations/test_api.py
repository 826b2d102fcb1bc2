import json

import jsonschema
import pytest

from nodesmith.sandbox import fixtures
from tests.support.migrating import Migration, check, post, run_workloads
from tests.support.worlds import Crash, writes


def test_a_start_is_accepted_once_for_each_key(shop):
    first, again = (post(shop, "CHG-1", to="nap") for _ in range(2))
    assert (first.status, again.status, again.body) == (202, 202, first.body)
    assert first.headers["Location"] == f"http://127.0.0.1/api/migrations/{first.body['id']}"
    assert int(first.headers["Retry-After"]) > 0
    assert len(shop.host.hub.running) == len(shop.ask("GET", "migrations").body["migrations"]) == 1
    assert post(shop, "CHG-1", to="nap", waveSize=1).body["code"] == "key-reused"
    assert post(shop, "CHG-2", to="nap").body["code"] == "cluster-busy"


def test_a_dry_run_changes_nothing_and_its_plan_can_be_insisted_on(shop):
    version = shop.clusters[shop.cluster.id].api.version
    plan = check(shop, to="nap")
    assert (writes(shop), shop.agenda().tenure) == ([], None)
    assert shop.clusters[shop.cluster.id].api.version == version
    shop.cluster.pools["old"].properties["maxCount"] = 20
    refusal = post(shop, to="nap", plan=plan["id"]).body
    assert (refusal["code"], shop.agenda().tenure) == ("plan-changed", None)
    assert post(shop, to="nap", plan=refusal["plan"]["id"]).status == 202


def test_a_blocked_start_lists_the_fixes_and_leaves_the_key_unused(shop):
    run_workloads(shop, fixtures.deployment("pinned", 1, "100m", nodeSelector={"agentpool": "old"}))
    reply = post(shop, to="nap")
    assert (reply.status, [b["code"] for b in reply.body["plan"]["blockers"]]) == (
        422,
        ["pinned-pod"],
    )
    shop.kubectl.delete("Deployment", "pinned")
    shop.run(30)
    assert post(shop, to="nap").status == 202


def test_a_start_that_died_half_way_frees_the_cluster(shop, monkeypatch):
    write = shop.store.write

    def dying(name, *rest):
        if "/migrations/" in name:
            raise Crash
        return write(name, *rest)

    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr(shop.store, "write", dying)
        post(shop, "lost", to="nap")
    assert post(shop, to="nap").status == 409
    shop.run(150)
    assert post(shop, to="nap").status == 202


def test_only_a_registered_cluster_is_honoured(sim):
    other = sim.add_cluster("other").in_azure.id
    sim.arm.log.clear()
    for name in (str(other), "other", "../demo"):
        assert post(sim, cluster=name, to="nap", dryRun=True).status == 404
    assert sim.arm.log == []
    assert post(sim, cluster=str(sim.cluster.id).upper(), to="fixed", dryRun=True).status == 200


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "says"),
    [
        ("POST", "migrations", b"{", 400, "truncated"),
        ("POST", "migrations", b"\xff", 400, "malformed"),
        ("POST", "migrations", b'{"manifests":[{"a":' + b"[" * 100_000, 400, "recursion"),
        ("POST", "migrations", b" " * 300_000, 413, "262,144"),
        ("POST", "migrations", {"cluster": "demo", "to": "moon"}, 400, "$.to"),
        ("POST", "migrations", {"cluster": "demo", "to": "nap", "wavesize": 1}, 400, "wavesize"),
        ("POST", "migrations", {"cluster": "demo", "to": "nap", "waveSize": 0}, 400, "$.waveSize"),
        (
            "POST",
            "migrations",
            {"cluster": "demo", "to": "fixed", "cilium": True},
            400,
            "applies only",
        ),
        (
            "POST",
            "migrations",
            {"cluster": "demo", "to": "nap", "manifests": [{"kind": "Pod"}]},
            400,
            "neither",
        ),
        ("POST", "migrations", {"cluster": "demo", "to": "nap"}, 400, "Idempotency-Key"),
        ("GET", "migrations/..%2F..%2Fagenda", None, 404, "that id"),
        ("GET", "migrations/x/journal?after=x", None, 400, "after"),
        ("GET", "migrations/x/terminate", None, 404, "no such route"),
        ("DELETE", "migrations/x", None, 405, "GET"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_is_a_problem_document_that_names_the_cause(sim, method, path, body, status, says):
    reply = sim.ask(method, path, body)
    assert (reply.status, reply.body["status"]) == (status, status)
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert {"type", "title"} <= reply.body.keys() and says in reply.body["detail"]


def test_a_failure_of_azure_is_one_to_try_again(shop):
    shop.cloud.throttle.drain("GetManagedClusterHandler.GET", shop.cluster.id.key, shop.clock.now())
    reply = post(shop, to="nap")
    assert (reply.status, reply.headers["Retry-After"], shop.agenda().tenure) == (503, "30", None)


def test_every_reply_keeps_to_the_description_and_none_has_a_management_url(shop):
    described, migration = shop.ask("GET", "openapi.json").body, Migration(shop, to="nap")
    migration.run_until(lambda status: status["pools"][0]["draining"])
    bodies = {"start": {"cluster": "demo", "to": "nap", "dryRun": True}, "approve": {"plan": "x"}}
    statuses = []
    for path, operations in described["paths"].items():
        for method, operation in operations.items():
            body = bodies.get(operation["operationId"])
            reply = shop.ask(method.upper(), path[1:].format(id=migration.id), body)
            statuses.append(reply.status)
            response = operation["responses"].get(
                str(reply.status), operation["responses"]["default"]
            )
            media = reply.headers["Content-Type"].partition(";")[0]
            schema = response["content"][media]["schema"]
            jsonschema.validate(reply.body, schema | {"components": described["components"]})
            assert "durabletask" not in json.dumps([reply.body, reply.headers]).lower()
    assert statuses == [200, 200, 200, 200, 409, 202, 202, 202, 202, 200, 200]
