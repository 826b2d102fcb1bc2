"""What a release has stored must open whole in every later one. Never edit the samples."""

import ast
import importlib
import json
import re
from datetime import datetime
from pathlib import Path
from unittest import mock

import msgspec
import pytest

import nodesmith
from nodesmith.adapters.kube_access import Endpoint
from nodesmith.control.agenda import Agenda, Stage
from nodesmith.control.allowance import Bucket
from nodesmith.control.books.filing import Books
from nodesmith.control.books.ledger import Ledger
from nodesmith.control.books.overview import Overview
from nodesmith.control.documents import Stored
from nodesmith.control.entries import Entry
from nodesmith.control.market import Cached, Refusals
from nodesmith.control.migrating.record import Migration, State
from nodesmith.control.report import Report
from nodesmith.control.resizing.changing import Resize
from nodesmith.control.review_record import Review
from nodesmith.control.state import ClusterState, Facts, Phase
from nodesmith.model.catalog import VmSize
from nodesmith.model.policy import ClusterPolicy
from nodesmith.rightsizing.usage import Usage
from nodesmith.sandbox.task_hub import Instance
from tests.docs.manual import read

HERE = Path(__file__).parent
SAMPLES = {
    f"{file.stem}/{name.removesuffix('.json')}": body
    for file in sorted(HERE.glob("stored-*.json"))
    for name, body in json.loads(file.read_text()).items()
}
RECORDINGS = sorted(HERE.glob("orchestration-*.json"))
QUEUED = [
    (queue, message)
    for file in sorted(HERE.glob("queued-*.json"))
    for queue, messages in json.loads(file.read_text()).items()
    for message in messages
]
# What a function takes once it has understood which cluster a message is for.
LEASES = {
    "nodesmith-reconcile": "lease",
    "nodesmith-maintain": "review-lease",
    "nodesmith-watch": "watch-lease",
    "nodesmith-events": "lease",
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


def test_every_state_of_a_claim_a_drain_and_a_migration_has_a_sample():
    def samples(kind):
        return [body["data"] for name, body in SAMPLES.items() if Path(name).name == kind]

    pools = (pool for state in samples("state") for pool in state["pools"].values())
    drains = (drain for agenda in samples("agenda") for drain in agenda["drains"].values())
    assert {claim["phase"] for pool in pools for claim in pool["claims"]} == set(Phase)
    assert {drain["stage"] for drain in drains} == set(Stage)
    assert {migration["state"] for migration in samples("migration")} == set(State)


@pytest.mark.parametrize("completed", [0, 1, 4, 9])
@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda p: p.stem)
def test_a_running_orchestration_replays_as_it_ran_and_goes_on(sim, recording, completed):
    """The task hub raises an error if the replay departs from the recorded actions."""
    own = json.loads(recording.read_text())
    history, actions = own["history"][: 2 * completed + 2], own["actions"][: completed + 1]
    instance = Instance(own["id"], own["name"], own["input"], history, actions, completed)
    sim.register()
    sim.host.hub.running[instance.id] = instance
    sim.run(600)
    assert instance.completed > completed and not sim.host.hub.running


def triggers(world, kind):
    return {f.get_function_name(): trigger for f, trigger in world.host._triggered_by(kind)}


@pytest.mark.parametrize(("queue", "message"), QUEUED, ids=[queue for queue, _ in QUEUED])
def test_a_queued_message_still_reaches_its_cluster(sim, queue, message):
    functions = {each["queueName"]: name for name, each in triggers(sim, "queueTrigger").items()}
    sim.host.hub.queues[queue].append(message)
    with mock.patch.object(sim.store, "lease", wraps=sim.store.lease) as lease:
        sim.host.work(functions[queue])
    lease.assert_any_call(f"clusters/{sim.cluster.id.key}/{LEASES[queue]}", mock.ANY)


def test_every_queue_has_a_sample(sim):
    queues = {each["queueName"] for each in triggers(sim, "queueTrigger").values()}
    assert queues == {queue for queue, _ in QUEUED}


def test_every_orchestration_and_activity_has_a_recording(sim):
    recorded = [json.loads(each.read_text()) for each in RECORDINGS]
    called = {action.get("functionName") for each in recorded for action in each["actions"]}
    assert triggers(sim, "orchestrationTrigger").keys() == {each["name"] for each in recorded}
    assert triggers(sim, "activityTrigger").keys() == called - {None}


def test_every_kind_of_blob_has_a_sample_and_is_in_the_manual():
    package, kinds, names, writers = Path(nodesmith.__file__).parent, set(), set(), set()
    for file in package.rglob("*.py"):
        text, parts = file.read_text(), file.relative_to(package.parent).with_suffix("").parts
        if re.search(r"store\.write\(", text):
            writers.add(file.name)
        if re.search(r"documents import .*\bStored\b", text):
            scope = vars(importlib.import_module(".".join(parts)))
            calls = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call))
            opened = (call for call in calls if ast.unparse(call.func) == "Stored")
            kinds |= {eval(ast.unparse(call.args[2]), scope) for call in opened}
            names |= set(re.findall(r'/([\w-]+)\.json"', text))
    sampled = {Path(name).name for name in SAMPLES}
    assert writers == {"documents.py"}
    assert kinds == {KINDS[name] for name in sampled}
    # These three are named after a cluster, an id and an hour.
    assert names == sampled - {"demo", "migration", "history"}
    assert names <= set(re.findall(r"([\w-]+)\.json`", read("reference/formats.md")))
