"""What a release has stored must open whole in every later one. Never edit the samples."""

import json
from datetime import datetime
from pathlib import Path

import msgspec
import pytest

from nodesmith.adapters.kube_access import Endpoint
from nodesmith.control.agenda import Agenda
from nodesmith.control.allowance import Bucket
from nodesmith.control.books.filing import Books
from nodesmith.control.books.ledger import Ledger
from nodesmith.control.books.overview import Overview
from nodesmith.control.documents import Stored
from nodesmith.control.entries import Entry
from nodesmith.control.market import Cached, Refusals
from nodesmith.control.migrating.record import Migration
from nodesmith.control.report import Report
from nodesmith.control.resizing.changing import Resize
from nodesmith.control.review_record import Review
from nodesmith.control.state import ClusterState, Facts
from nodesmith.model.catalog import VmSize
from nodesmith.model.policy import ClusterPolicy
from nodesmith.rightsizing.usage import Usage
from nodesmith.sandbox.task_hub import Instance

HERE = Path(__file__).parent
SAMPLES = {
    f"{file.stem}/{Path(name).stem}": body
    for file in sorted(HERE.glob("stored-*.json"))
    for name, body in json.loads(file.read_text()).items()
}
KINDS = {
    "demo": ClusterPolicy,
    "state": ClusterState,
    "agenda": Agenda,
    "review": Review,
    "migration": Migration,
    "facts": Facts,
    "endpoint": Endpoint,
    "last-run": Report,
    "last-decision": Report,
    "backoff": datetime,
    "sizes": Cached[list[VmSize]],
    "quota": Cached[dict[str, int]],
    "refusals": Refusals,
    "history": list[Entry],
    "books": Books,
    "overview": Overview,
    "ledger": Ledger,
    "usage": Usage,
    "resizes": dict[str, Resize],
    "allowance": Bucket,
}


def within(old, new):
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


@pytest.mark.parametrize("name", SAMPLES)
def test_a_stored_blob_opens_with_nothing_lost(sim, name):
    sim.store.write("sample", json.dumps(SAMPLES[name]).encode(), None)
    opened = Stored(sim.store, "sample", KINDS[Path(name).name]).load()
    assert within(SAMPLES[name]["data"], json.loads(msgspec.json.encode(opened)))


@pytest.mark.parametrize("completed", [0, 1, 4, 9])
@pytest.mark.parametrize(
    "recording", sorted(HERE.glob("orchestration-*.json")), ids=lambda p: p.stem
)
def test_a_running_orchestration_replays_as_it_ran_and_goes_on(sim, recording, completed):
    """The task hub raises an error if the replay departs from the recorded actions."""
    own = json.loads(recording.read_text())
    history, actions = own["history"][: 2 * completed + 2], own["actions"][: completed + 1]
    instance = Instance(own["id"], own["name"], own["input"], history, actions, completed)
    sim.register()
    sim.host.hub.running[instance.id] = instance
    sim.run(600)
    assert instance.completed > completed and not sim.host.hub.running
