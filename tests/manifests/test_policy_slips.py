"""A slip in a ClusterPolicy is refused where it is written, and never read as more open time."""

import json

import pytest
import yaml

import nodesmith
from tests.support.dumps import CLUSTER_ID
from tests.support.in_process import asked, command
from tests.support.reference_data import ROOT

POLICY = f"""\
apiVersion: nodesmith.io/v1
kind: ClusterPolicy
metadata: {{name: prod}}
spec:
  clusterId: {CLUSTER_ID}
  mode: provision
  maintenance:
    freezes:
    - {{start: 2026-12-20, end: 2027-01-03, timeZone: Asia/Tokyo, reason: sales}}
    windows:
    - start: "01:00"
      end: "05:00"
      days: [Sat]
      timeZone: Europe/London
"""
WINDOWS = POLICY[POLICY.index("    windows:") :]
AS_JSON = json.dumps(yaml.load(POLICY, yaml.BaseLoader), indent=1)
NO_DAYS = POLICY.replace(" [Sat]", "")
SLIPS = [
    (NO_DAYS, 13, "windows[0].days is blank"),
    *((POLICY.replace("[Sat]", v), 13, "days is blank") for v in ("null", "~", "[]", '""')),
    (POLICY.replace("[Sat]", "[Sat, null]"), 13, "days has a blank entry"),
    *((POLICY.replace("Europe/London", v), 14, "timeZone is blank") for v in ("", '""', "' '")),
    (POLICY.replace("Asia/Tokyo", "null"), 9, "freezes[0].timeZone is blank"),
    (POLICY.replace(WINDOWS, "    windows:\n"), 10, "windows is blank"),
    (POLICY.replace(WINDOWS, "    windows:\n    -\n"), 10, "windows has a blank entry"),
    (POLICY.replace(WINDOWS, "    aksSchedule:\n"), 10, "aksSchedule is blank"),
    (POLICY.replace("    - {start", "    # - {start"), 8, "freezes is blank"),
    (POLICY.partition("    freezes")[0], 7, "spec.maintenance is blank"),
    (POLICY.replace(" provision", ""), 6, "spec.mode is blank"),
    (POLICY + "  disruption: {emptyNodesWaitForWindows: }\n", 15, "ForWindows is blank"),
    (POLICY + "    freezes: []\n", 15, "maintenance.freezes is repeated"),
    (POLICY + "  mode: observe\n", 15, "spec.mode is repeated"),
    (POLICY + "  prices:\n  prices: {}\n", 16, "spec.prices is repeated"),
    (POLICY.replace("days: [Sat]", "<<: {days: }"), 11, "days is blank"),
    (POLICY + "apiVersion: v1\nkind: Namespace\n", 16, "kind is repeated"),
    ("kind: Namespace\nmetadata: {name: a}\n---\n" + NO_DAYS, 16, "days is blank"),
    ("kind: List\nitems:\n- " + NO_DAYS.replace("\n", "\n  "), 15, "days is blank"),
    (AS_JSON.replace('"Europe/London"', "null"), 26, "timeZone is blank"),
    (AS_JSON.replace('"Sat"', ""), 23, "days is blank"),
    (AS_JSON.replace('"windows"', '"freezes": [],\n"windows"'), 19, "freezes is repeated"),
]


@pytest.fixture
def write(tmp_path):
    def written(text, name="policy.yaml"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return written


def errors(*files):
    return [f for f in nodesmith.lint(list(files))["findings"] if f["severity"] == "error"]


@pytest.mark.parametrize(("text", "line", "says"), SLIPS, ids=range(len(SLIPS)))
def test_a_slip_is_refused_and_linted_with_its_line(write, text, line, says):
    file = write(text)
    with pytest.raises(nodesmith.InputError) as refusal:
        nodesmith.plan(file)
    (said,) = (each for each in str(refusal.value).splitlines() if says in each)
    assert said.startswith(f"{file}:{line}: ")
    assert [f["line"] for f in errors(file) if says in f["message"]] == [line]


@pytest.mark.parametrize("words", ["windows", "consolidate", "convert", "cluster apply"])
def test_each_command_refuses_it(sim, write, words):
    file = write(NO_DAYS)
    assert f"{file}:13: " in command(sim, *words.split(), "-f", file, expect=2).err


def test_the_policy_within_a_snapshot_is_checked_too(write):
    snapshot = json.loads((ROOT / "tests/seeing/snapshot-v1.json").read_text())
    snapshot["policy"]["spec"]["maintenance"]["windows"] = None
    with pytest.raises(nodesmith.InputError, match=r"policy\.spec\.maintenance\.windows is blank"):
        nodesmith.plan(write(json.dumps(snapshot)))


@pytest.mark.parametrize(
    "text",
    [
        POLICY,
        AS_JSON,
        POLICY.replace(WINDOWS, "    windows: []\n    aksSchedule: null\n"),
        POLICY.replace("sales", '""') + "  paused:\n  prices:\n",
        POLICY.replace("- start", "- &night\n      start") + "    - {<<: *night, days: [Sun]}\n",
        POLICY + "---\nkind: Namespace\nmetadata: {name: a, name: b, labels: }\n",
        "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nspec: {mode: , mode: }\n",
    ],
    ids=range(7),
)
def test_what_is_no_slip_passes(write, text):
    assert errors(write(text)) == []


def test_no_windows_can_be_asked_for(sim, write):
    file = write(POLICY.replace(WINDOWS, "    windows: []\n"))
    assert asked(sim, "windows", "-f", file, "--now", "2026-06-01T12:00:00Z")["openings"][0][
        "isOpen"
    ]


@pytest.mark.parametrize(
    ("copy", "code"),
    [
        (POLICY.replace("name: prod", "name: dev"), "same-cluster"),
        (POLICY.replace("Sat", "Sun").replace("subscriptions", "Subscriptions"), "same-cluster"),
        (POLICY.replace(CLUSTER_ID, CLUSTER_ID + "2"), "same-name"),
    ],
    ids=range(3),
)
def test_lint_finds_a_copy_that_was_changed_only_in_part(write, copy, code):
    first, second = write(POLICY), write(copy, "second.yaml")
    (finding,) = errors(first, second)
    assert (finding["code"], finding["file"]) == (code, str(second))
    assert f"{first}:" in finding["message"]
