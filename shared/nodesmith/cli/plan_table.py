"""A plan, for people."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from nodesmith.cli.output import print_table, say
from nodesmith.model.duration import HOURS_PER_MONTH
from nodesmith.model.phrases import counted, some

_HEADER = ("NODE", "SIZE", "ZONE", "CAPACITY", ">PODS", ">CPU", ">MEMORY", ">$/HOUR", ">$/MONTH")


def print_plan(plan: Mapping[str, Any], with_warnings: bool = True) -> None:
    nodes, existing = plan["nodes"], plan["existing"]
    if nodes:
        print_table(_HEADER, map(_row, nodes))
        pods, cost = sum(len(node["pods"]) for node in nodes), plan["usdPerHour"]
        say()
        say(
            f"{counted(len(nodes), 'new node')} for {counted(pods, 'pod')}: "
            f"${cost:,.3f} an hour, ${cost * HOURS_PER_MONTH:,.2f} a month."
        )
        if bound := _bound(plan):
            say(bound)
    elif existing:
        say("No new node is needed." if not plan["unschedulable"] else "No new node would help.")
    else:
        say("No node can be launched." if plan["unschedulable"] else "No pod is pending.")
    if existing:
        pods = sum(len(node["pods"]) for node in existing)
        names = some([node["name"] for node in existing])
        say(
            f"There is room for {counted(pods, 'pod')} on nodes that exist or are starting: {names}"
        )

    by_reason = defaultdict(list)
    for entry in plan["unschedulable"]:
        by_reason[entry["reason"]].append(entry["pod"])
    for reason, names_left_out in by_reason.items():
        say()
        say(f"No node for {some(names_left_out)}:")
        print_reason(reason)
    if with_warnings and plan["warnings"]:
        say()
        for warning in plan["warnings"]:
            say(f"Warning: {warning}")


def _bound(plan: Mapping[str, Any]) -> str:
    if "gap" not in plan or not plan["usdPerHour"]:
        return ""
    if plan["gap"] <= 0:
        return "No cheaper nodes can hold these pods."
    least, gap = math.floor(plan["lowerBoundUsdPerHour"] * 1000) / 1000, max(plan["gap"], 0.001)
    return f"No nodes that hold these pods cost under ${least:,.3f} an hour ({gap:.1%} less)."


def print_reason(reason: str) -> None:
    say("  " + reason.replace(". NodePool ", ".\n  NodePool "))


def _row(node: Mapping[str, Any]) -> tuple[object, ...]:
    def fullness(resource: str) -> str:
        return f"{node['requested'][resource] / max(node['allocatable'][resource], 1):.0%}"

    return (
        node["name"],
        node["vmSize"],
        node["zone"],
        node.get("coveredBy") or node["capacityType"],
        len(node["pods"]),
        fullness("milliCpu"),
        fullness("memoryBytes"),
        f"{node['usdPerHour']:.3f}",
        f"{node['usdPerHour'] * HOURS_PER_MONTH:,.2f}",
    )
