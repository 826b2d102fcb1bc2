"""The zip of `make package`, unpacked and loaded by Microsoft's Python worker."""

import json
import os
import subprocess
from importlib.metadata import distributions
from pathlib import Path

import pytest

from infra import package
from nodesmith.sandbox.task_hub import Instance, replay_request
from tests.support.draining import review
from tests.support.events import rolled
from tests.support.installed import worker_folder
from tests.support.lock import locked, versions_of
from tests.support.migrating import Migration
from tests.support.reference_data import ROOT
from tests.support.worlds import make_pending, run_pods

pytestmark = pytest.mark.xdist_group("real")


def in_the_worker(app, *calls, **settings):
    """With nothing on its path but the worker and what the zip holds."""
    done = subprocess.run(
        [
            package.interpreter(),
            "-B",
            Path(__file__).with_name("worker_host.py"),
            app,
            json.dumps(calls),
        ],
        cwd=app.parent,
        env=os.environ | {"PYTHONPATH": f"{app / package.SITE}:{worker_folder()}"} | settings,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def queued(function, world, *others):
    return function, "message", "queue", world.app.on_timer()[0], *others


def test_the_zip_has_the_app_its_bytecode_and_nothing_else(unpacked):
    assert {path.name for path in unpacked.iterdir()} == {
        *("function_app.py", "functions", "host.json", ".python_packages", "__pycache__")
    }
    assert list(
        (unpacked / package.SITE / "nodesmith/control/__pycache__").glob("loop.cpython-313.*")
    )


def test_the_zip_has_the_locks_versions(unpacked):
    packed = versions_of(distributions(path=[str(unpacked / package.SITE)]))
    assert "azure-functions" in packed and packed.items() <= locked().items()


def test_microsofts_worker_loads_the_app_and_its_functions_buy_a_node(unpacked, real):
    make_pending(real)
    wake = {"method": "POST", "url": "/api/wake/sandbox", "params": {"cluster": "sandbox"}}
    result = in_the_worker(
        unpacked,
        ("tick", "timer", "json", {"IsPastDue": False}),
        queued("reconcile", real),
        queued("watch_launches", real),
        ("queued_event", "message", "queue", json.dumps(rolled(real))),
        ("azure_event", "event", "json", rolled(real)),
        ("azure_event", "event", "json", rolled(real, "cloudevents")),
        ("wake", "req", "http", wake),
    )
    fanned, *others = result["outcomes"]
    assert others == [*["done"] * 5, "202"], result
    assert [json.loads(each)["cluster"] for each in fanned["loops"]] == [str(real.cluster.id)]
    assert fanned["reviews"] == fanned["loops"]
    assert result["triggers"]["tick"]["schedule"] == "*/1 * * * * *"
    assert result["triggers"]["wake"]["authLevel"].lower() == "function"
    assert real.cloud.vms_bought == 1
    run_pods(real, 3)


def test_microsofts_worker_runs_the_review_the_orchestrator_and_its_activity(unpacked, real):
    recorded = json.loads((ROOT / "tests/app/orchestration-v1.json").read_text())
    ticket = json.loads(recorded["input"]) | {"cluster": str(real.cluster.id)}
    client = {"taskHubName": "test", "creationUrls": {}, "managementUrls": {}}
    result = in_the_worker(
        unpacked,
        queued("maintain", real, {"client": client}),
        ("drain", "context", "json", json.loads(replay_request(Instance(**recorded)))),
        ("drain_step", "ticket", "json", ticket),
    )
    reviewed, replayed, stepped = result["outcomes"]
    assert (reviewed, review(real).failure, stepped["done"]) == ("done", "", True), result
    assert [action for group in replayed["actions"] for action in group] == recorded["actions"]


def test_microsofts_worker_serves_the_api_and_steps_a_migration(unpacked, real):
    real.grant("provision", "migrations")
    migration = Migration(real, to="fixed")
    (instance,) = real.host.hub.running.values()
    client = {"client": {"taskHubName": "test", "creationUrls": {}, "managementUrls": {}}}
    call = {"method": "GET", "url": "/api/migrations", "params": {}}
    signed = call | {"headers": {"Authorization": f"Bearer {real.tenant.token()}"}}
    result = in_the_worker(
        unpacked,
        ("migrations", "req", "http", call, client),
        ("migrations", "req", "http", signed, client),
        *((name, "req", "http", signed) for name in ("openapi", "report", "metrics")),
        ("migration_step", "ticket", "json", json.loads(instance.input)),
    )
    assert result["outcomes"] == ["401", *["200"] * 4, {"done": True, "wait": 1}], result
    assert migration.status["state"] == "succeeded"


def test_a_faulty_setting_stops_the_app_from_loading(unpacked):
    result = in_the_worker(unpacked, NODESMITH_TICK_SECONDS="soon")
    assert "NODESMITH_TICK_SECONDS must be" in result["error"]
