"""Prints plans and migrations, from what the API answers."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from nodesmith.cli.output import print_table, say
from nodesmith.model.duration import HOURS_PER_MONTH
from nodesmith.model.phrases import counted

Answer = Mapping[str, Any]

_BAR = 24


def print_preflight(plan: Answer) -> None:
    import yaml

    if not plan["steps"]:
        say("There is no step to take.")
    for number, step in enumerate(plan["steps"], 1):
        say(f"{number:2}. {step['title']}{_caution(step)}")
        for command in step["commands"]:
            say(f"      $ {command}")
        for change in step["changes"]:
            before, after = (json.dumps(change[key]) for key in ("before", "after"))
            what = f" {change['field']}: {before} -> {after}" if change["field"] else ""
            say(f"      {change['resource']}{what}")
            say(f"        Terraform: {change['terraform']}")
            say(f"        Bicep:     {change['bicep']}")
    if plan["proposed"]:
        say("\nNodePools equivalent to today's agent pools:\n")
        say(yaml.safe_dump_all(plan["proposed"], sort_keys=False).rstrip())
    say(f"\n{_cost(plan['cost'])}")
    for warning in plan["warnings"]:
        say(f"Warning: {warning}")
    for each in plan["unchecked"]:
        say(f"Not checked ({each['code']}): {each['reason']}")
    for each in plan["blockers"]:
        say(f"\nBlocker ({each['code']}): {each['reason']}\n  Fix: {each['fix']}")
    blockers = counted(len(plan["blockers"]), "blocker")
    say(f"\nPlan {plan['id']}: {counted(len(plan['steps']), 'step')}, {blockers}.")


def print_status(status: Answer) -> None:
    cluster = status["cluster"].rpartition("/")[2]
    say(f"Migration {status['id']} of {cluster} to {status['to']}, by {status['startedBy']}\n")
    steps = [*status["steps"], *({**s, "title": f"Back: {s['title']}"} for s in status["rollback"])]
    print_table(("STATUS", "STEP"), ((s["status"], s["title"] + _caution(s)) for s in steps))
    say()
    for line in (*progress(status), *advice(status)):
        say(line)


def progress(status: Answer) -> Iterator[str]:
    width = max((len(pool["name"]) for pool in status["pools"]), default=0)
    for pool in status["pools"]:
        whole = max(pool["nodes"], 1)
        done = _BAR * pool["drained"] // whole
        busy = min(-(-_BAR * len(pool["draining"]) // whole), _BAR - done)
        bar = f"{'#' * done}{'>' * busy}".ljust(_BAR, ".")
        moved = f"{counted(pool['podsMoved'], 'pod')} moved"
        yield f"{pool['name']:{width}}  [{bar}]  {pool['drained']}/{pool['nodes']} nodes, {moved}"
    why = status["failure"] or status["waitsFor"]
    yield status["state"].capitalize().replace("-", " ") + (f": {why}" if why else "")


def advice(status: Answer) -> Iterator[str]:
    name = status["id"]
    if stopped := status.get("notScaling"):
        yield f"Warning: {stopped}"
    if approval := status["approval"]:
        for step in (step for step in status["steps"] if step["id"] in approval["steps"]):
            yield f"  {step['title']}{_caution(step)}"
        yield f"To go on: nodesmith migrate approve {name} --plan {approval['plan']}"
    elif status["state"] in ("halted", "paused") and not stopped:
        yield f"To go on: nodesmith migrate resume {name}; or rollback, or cancel"


def journal_line(entry: Answer) -> str:
    who = "" if entry["by"] == "nodesmith" else f" (by {entry['by']})"
    return f"{entry['at'][:19].replace('T', ' ')}  {entry['message']}{who}"


def _caution(step: Answer) -> str:
    if step["irreversible"]:
        return " [irreversible]"
    return " [needs approval]" if step["needsApproval"] else ""


def _cost(cost: Answer) -> str:
    before, after = cost["beforeUsdPerHour"], cost["afterUsdPerHour"]
    old, new = ("unknown" if each is None else f"${each:.3f}/h" for each in (before, after))
    if before is None or after is None or before == after:
        return f"Cost: {old} before, {new} after."
    monthly = f"${abs(before - after) * HOURS_PER_MONTH:,.2f} a month"
    return f"Cost: {old} before, {new} after, {monthly} {'less' if after < before else 'more'}."
