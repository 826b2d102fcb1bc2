"""What a release has stored must open whole in every later one. Never edit the samples."""

import json
from datetime import datetime
from pathlib import Path

import msgspec
import pytest

from nodesmith.adapters.kube_access import Endpoint
from nodesmith.control.documents import Stored
from nodesmith.control.market import Cached, Refusals
from nodesmith.control.report import Report
from nodesmith.control.state import ClusterState, Facts
from nodesmith.model.catalog import VmSize
from nodesmith.model.policy import ClusterPolicy

SAMPLES = json.loads(Path(__file__).with_name("stored-v1.json").read_text())
KINDS = {
    "demo": ClusterPolicy,
    "state": ClusterState,
    "facts": Facts,
    "endpoint": Endpoint,
    "last-run": Report,
    "last-decision": Report,
    "backoff": datetime,
    "sizes": Cached[list[VmSize]],
    "quota": Cached[dict[str, int]],
    "refusals": Refusals,
}


def within(old, new):
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


@pytest.mark.parametrize("kind", KINDS)
def test_a_stored_blob_opens_with_nothing_lost(sim, kind):
    (sample,) = (body for name, body in SAMPLES.items() if Path(name).stem == kind)
    sim.store.write("sample", json.dumps(sample).encode(), None)
    opened = Stored(sim.store, "sample", KINDS[kind]).load()
    assert within(sample["data"], json.loads(msgspec.json.encode(opened)))
