"""The wheel, outside the checkout and on another Python."""

import json
import os
import subprocess
import zipfile
from pathlib import Path

import pytest

from nodesmith.sandbox.task_hub import Instance, replay_request
from tests.support.draining import review
from tests.support.events import rolled
from tests.support.migrating import Migration
from tests.support.reference_data import ROOT
from tests.support.worlds import make_pending, run_pods

pytestmark = pytest.mark.xdist_group("real")


def run(installed, *arguments, **settings):
    python, site = installed
    environment = os.environ | {"PYTHONPATH": str(site)} | settings
    done = subprocess.run(
        [python, *arguments], cwd=site.parent, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def in_the_worker(installed, *calls, **settings):
    host, app = Path(__file__).with_name("worker_host.py"), installed[1] / "nodesmith/data/app"
    return json.loads(run(installed, host, app, json.dumps(calls), **settings))


def test_the_wheel_adds_one_top_level_name(wheel):
    names = {name.partition("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in names if not name.endswith(".dist-info")} == {"nodesmith"}


def test_the_installed_command_runs_the_demo(installed):
    assert "nothing is left behind" in run(installed, installed[1] / "bin/nodesmith", "demo")


def test_microsofts_worker_loads_the_app_and_its_functions_buy_a_node(installed, real):
    make_pending(real)
    wake = {"method": "POST", "url": "/api/wake/sandbox", "params": {"cluster": "sandbox"}}
    result = in_the_worker(
        installed,
        ("tick", "timer", "json", {"IsPastDue": False}),
        ("watch_launches", "timer", "json", {"IsPastDue": False}),
        ("azure_event", "event", "json", rolled(real)),
        ("azure_event", "event", "json", rolled(real, "cloudevents")),
        ("wake", "req", "http", wake),
    )
    assert result.get("outcomes") == ["done", "done", "done", "done", "202"], result
    assert result["triggers"]["tick"]["schedule"] == "*/1 * * * * *"
    assert result["triggers"]["wake"]["authLevel"].lower() == "function"
    assert real.cloud.vms_bought == 1
    run_pods(real, 3)


def test_microsofts_worker_runs_the_review_the_orchestrator_and_its_activity(installed, real):
    recorded = json.loads((ROOT / "tests/app/orchestration-v1.json").read_text())
    ticket = json.loads(recorded["input"]) | {"cluster": str(real.cluster.id)}
    client = {"taskHubName": "test", "creationUrls": {}, "managementUrls": {}}
    result = in_the_worker(
        installed,
        ("maintain", "timer", "json", {"IsPastDue": False}, {"client": client}),
        ("drain", "context", "json", json.loads(replay_request(Instance(**recorded)))),
        ("drain_step", "ticket", "json", ticket),
    )
    reviewed, replayed, stepped = result["outcomes"]
    assert (reviewed, review(real).failure, stepped["done"]) == ("done", "", True), result
    assert [action for group in replayed["actions"] for action in group] == recorded["actions"]


def test_microsofts_worker_serves_the_api_and_steps_a_migration(installed, real):
    migration = Migration(real, to="fixed")
    (instance,) = real.host.hub.running.values()
    client = {"client": {"taskHubName": "test", "creationUrls": {}, "managementUrls": {}}}
    call = {"method": "GET", "url": "/api/migrations", "params": {}}
    signed = call | {"headers": {"Authorization": f"Bearer {real.tenant.token()}"}}
    result = in_the_worker(
        installed,
        ("migrations", "req", "http", call, client),
        ("migrations", "req", "http", signed, client),
        ("openapi", "req", "http", signed),
        ("migration_step", "ticket", "json", json.loads(instance.input)),
    )
    assert result["outcomes"] == ["401", "200", "200", {"done": True, "wait": 1}], result
    assert migration.status["state"] == "succeeded"


def test_a_faulty_setting_stops_the_app_from_loading(installed):
    result = in_the_worker(installed, NODESMITH_TICK_SECONDS="soon")
    assert "NODESMITH_TICK_SECONDS must be" in result["error"]
