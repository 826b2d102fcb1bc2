"""`consolidate`, `windows`, `explain node/NAME` and the demo, as a user runs them."""

import subprocess

import pytest

from tests.support.command import COMMAND, answer, nodesmith
from tests.support.reference_data import ROOT

RUNNING, POLICY = (("-f", ROOT / f"examples/{name}.yaml") for name in ("running", "policy"))
NOW = ("--now", "2026-12-25T12:00:00Z")


def test_the_docs_show_what_the_commands_print():
    moves, windows = ((ROOT / f"docs/{n}.md").read_text() for n in ("consolidation", "windows"))
    assert nodesmith("consolidate", *RUNNING, *NOW).stdout.partition("Warning")[0] in moves
    assert nodesmith("explain", "node/general-c", *RUNNING).stdout in moves
    openings = nodesmith("windows", *RUNNING, *POLICY, *NOW, "--count", 2).stdout
    assert openings.partition("\n\n")[0] in windows
    assert (
        nodesmith("windows", *POLICY, *NOW, "--budgets").stdout
        in (ROOT / "docs/assist.md").read_text()
    )


def test_the_demo_waits_for_its_window_and_buys_no_node_only_to_remove_it():
    before, after = nodesmith("demo", "consolidate").stdout.split("The window opens.")
    assert "Draining" not in before and "do-not-disrupt" in before
    assert (after.count("Draining"), after.count("is Ready")) == (3, 1)
    assert "Done: $1.849/h saved" in after


def test_the_same_input_gives_the_same_bytes_and_only_a_window_holds_a_move_back():
    arguments = ("consolidate", *RUNNING, *POLICY, "-o", "json")
    afresh = subprocess.check_output([*COMMAND, *map(str, (*arguments, *NOW))], text=True)
    assert afresh == nodesmith(*arguments, *NOW).stdout
    closed, opened = (answer(*arguments[:-2], "--now", f"2026-12-26T0{h}:00:00Z") for h in (0, 3))
    assert [move["startsNow"] for move in closed["moves"]] == [False, False]
    assert [move["startsNow"] for move in opened["moves"]] == [True, False]
    assert closed["nodes"] == opened["nodes"]


@pytest.mark.parametrize(
    ("command", "example", "old", "new", "warnings"),
    [
        ("windows", POLICY, "kind: ClusterPolicy", "kind: ClusterPolcy", ["mean", "always open"]),
        ("consolidate", RUNNING, "    name: general-a", "    name: other", ["such as general-a"]),
        ("consolidate", RUNNING, "kind: Pod\n", "kind: Secret\n", ["every node looks empty"]),
    ],
)
def test_an_input_with_a_part_missing_is_warned_of(command, example, old, new, warnings):
    text = example[1].read_text()
    whole, broken = (
        " ".join(answer(command, "-f", "-", input=each)["warnings"])
        for each in (text, text.replace(old, new))
    )
    assert [(w in whole, w in broken) for w in warnings] == [(False, True)] * len(warnings)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (("consolidate",), "give manifests with -f"),
        (("consolidate", *RUNNING, "--now", "yesterday"), "--now"),
        (("explain", "node/general-d", *RUNNING), "did you mean general-"),
        (("windows", "prod", *POLICY), "and not both"),
    ],
)
def test_bad_input_names_its_cause(arguments, says):
    done = nodesmith(*arguments, "-o", "json", expect=2)
    assert (done.stdout, says in done.stderr) == ("", True)
