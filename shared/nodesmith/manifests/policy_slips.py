"""Repeated keys and blank values in a ClusterPolicy.

Other kinds are read as kubectl reads them: the last of two keys wins, and a blank is the default.
Here that would drop a freeze or open a window without a word.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from nodesmith.manifests.parsing import Losses
from nodesmith.model.finding import Finding, Path, dotted

KIND, GROUP = "ClusterPolicy", "nodesmith.io"
_MOST_SHOWN = 20
# As far as spec.maintenance.windows[0].days[0], from a Snapshot.
_DEEPEST = 7

# The fields that may not be blank, each with the field that holds it, and what to write instead.
_ZONE = "name one such as Europe/London, or leave it out for UTC"
_ADVICE = {
    ("spec", "mode"): "write observe, provision or assist, or leave it out to keep the mode",
    ("spec", "maintenance"): "give windows or freezes, or leave it out to allow any time",
    ("maintenance", "windows"): "list them, or write `windows: []` for none",
    ("maintenance", "freezes"): "list them, or write `freezes: []` for none",
    ("maintenance", "aksSchedule"): "name the schedule, or leave it out",
    ("windows", "days"): "list them, as in `days: [Sat]`, or leave it out for every day",
    ("windows", "timeZone"): _ZONE,
    ("freezes", "timeZone"): _ZONE,
    ("disruption", "emptyNodesWaitForWindows"): "write true or false",
}
NEVER_BLANK = frozenset(key for _, key in _ADVICE)


def policy_slips(body: dict[str, Any], losses: Losses) -> list[Finding]:
    """None for an object that neither is a ClusterPolicy nor holds one."""
    is_ours = str(body.get("apiVersion")).rpartition("/")[0] in (GROUP, "")
    # Without `---` between them, the next object's keys replace the policy's.
    is_replaced = any(loss.key == "kind" and loss.earlier == KIND for loss in losses.of(body))
    if is_replaced or (is_ours and body["kind"] == KIND):
        return list(islice(_slips(body, (), losses), _MOST_SHOWN))
    if is_ours and body["kind"] == "Snapshot":
        return list(islice(_slips(body.get("policy"), ("policy",), losses), _MOST_SHOWN))
    return []


def _slips(value: Any, path: Path, losses: Losses) -> Iterator[Finding]:
    if (isinstance(value, str) and not value.strip()) or (value == [] and path[-1] == "days"):
        yield from _blank(path, "is blank")
    if not isinstance(value, dict | list) or len(path) > _DEEPEST:
        return
    for loss in losses.of(value):
        if loss.key is None:
            yield from _blank(path, "has a blank entry")
        elif loss.how == "repeated":
            fix = "merge the two" if path else "merge the two, or put `---` between two objects"
            message = f"{dotted((*path, loss.key))} is repeated, which drops the first; {fix}"
            yield Finding("error", "repeated-key", message, (*path, loss.key))
        elif (loss.key, loss.how) != ("aksSchedule", "null"):  # `cluster show` writes that.
            yield from _blank((*path, loss.key), "is blank")
    for step, part in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _slips(part, (*path, step), losses)


def _blank(path: Path, fault: str) -> Iterator[Finding]:
    names = ["", "", *(step for step in path if isinstance(step, str))]
    if advice := _ADVICE.get((names[-2], names[-1])):
        yield Finding("error", "blank-value", f"{dotted(path)} {fault}; {advice}", path)
