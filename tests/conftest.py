import gc
import os
import socket
from dataclasses import replace

import pytest
from hypothesis import settings

from nodesmith.api.app import App
from nodesmith.sandbox.arm.behaviour import Pace
from nodesmith.sandbox.host import LocalHost
from nodesmith.sandbox.real.world import real_world
from nodesmith.sandbox.simulated.world import SimulatedWorld
from tests.support import reference_data
from tests.support.worlds import reset, start

pytest_plugins = ["pytester", "tests.support.tiers"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# As the command does. At the default rate, looking for cycles takes much of a simulation's time.
gc.set_threshold(200_000, 50, 1000)


@pytest.fixture(autouse=True)
def isolated_from_azure(monkeypatch):
    for name in list(os.environ):
        ours = name.startswith("NODESMITH_") and name != "NODESMITH_CACHE_DIR"
        if ours or name.startswith(("AZURE_", "AzureWebJobs", "IDENTITY_", "MSI_")):
            monkeypatch.delenv(name)
    # With this set, no credential but the managed identity is tried, and that one only here.
    monkeypatch.setenv("IDENTITY_ENDPOINT", "http://127.0.0.1:1")
    monkeypatch.setenv("IDENTITY_HEADER", "none")
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host == "127.0.0.1", f"a test reached for {host}"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture(autouse=True)
def no_hidden_defect(caplog):
    """The app logs a defect in one cluster's review, and goes on to the next cluster."""
    yield
    for record in caplog.get_records("call"):
        if record.name == "nodesmith" and record.exc_info:
            raise record.exc_info[1]


@pytest.fixture
def sim():
    return start(SimulatedWorld())


@pytest.fixture(scope="session")
def real_parts():
    pace = Pace(vm_joins=1.5, node_ready=0.5, launch_ends=2, deletion=1, cluster_update=1)
    app_settings = {
        "NODESMITH_TICK_SECONDS": "1",
        "NODESMITH_LEASE_SECONDS": "15",
        "NODESMITH_EMPTY_POOL_SECONDS": "1",
    }
    with real_world(pace, app_settings, reference_data.folder("data/crds")) as world:
        yield world


@pytest.fixture
def real(real_parts, isolated_from_azure, monkeypatch):
    for name, value in real_parts.environment.items():
        monkeypatch.setenv(name, value)
    real_parts.kubelets_run.set()
    reset(real_parts)
    yield start(real_parts)
    real_parts.kubelets_run.clear()  # They would slow the other tests of this process down.


@pytest.fixture
def sampling(real):
    """The real parts, with a sample each second."""
    host, app = real.host, real.app
    real.host = LocalHost(App(replace(app.settings, sample_seconds=1), app.ports), host.hub)
    yield real
    real.host = host


@pytest.fixture(params=["sim", "real"])
def world(request):
    return request.getfixturevalue(request.param)
