"""`make bench-moves`: what consolidation makes of a cluster that is running a wasteful plan."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nodesmith
from benchmarks import suite
from benchmarks.running import running_cluster, states
from benchmarks.tables import print_table
from benchmarks.validity import faults
from nodesmith.model.quantity import parse_resources
from nodesmith.provisioning.plan import amounts_json

NOTE = """
The time is of the whole process, reading a JSON dump. The end state, and the cluster after every
move, are checked to be valid. Again: what a second run on the end state would still save."""


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="by default, scenarios are generated")
    parser.add_argument("--only", default="", help="part of the names of the scenarios to run")
    parser.add_argument("--seed", type=int, default=0, help="for generated scenarios")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        folder, scratch = options.folder, Path(scratch)
        scenarios = suite.in_folder(folder) if folder else suite.generated(scratch, options.seed)
        if not (scenarios := [each for each in scenarios if options.only in each.name]):
            sys.exit(f"no scenario has {options.only!r} in its name")
        print_table([_measured(scenario, folder, scratch / "dump.json") for scenario in scenarios])
    print(NOTE)


def _measured(scenario, folder, dump):
    print(f"Measuring {scenario.name}", file=sys.stderr)
    objects, sizes = scenario.objects(), scenario.sizes()
    recorded = folder and folder / f"karpenter-plans/{scenario.name}.json"
    nodes = json.loads(recorded.read_text())["nodes"] if recorded else _oversized(scenario, dump)
    answer, seconds = _consolidated(scenario, objects, nodes, dump)
    described = _described(dump)
    for number, state in enumerate(states([n | described[n["name"]] for n in nodes], answer), 1):
        if fault := next(faults(objects, {"nodes": state}, sizes), None):
            sys.exit(f"{scenario.name}: after move {number}, {fault}")
    if fault := next(faults(objects, answer, sizes), None):
        sys.exit(f"{scenario.name}: the end state is not valid: {fault}")
    again, _ = _consolidated(scenario, objects, answer["nodes"], dump)
    cost, heuristic = answer["targetUsdPerHour"], scenario.baseline("heuristic_usd_per_hour")
    moves, theirs = answer["moves"], scenario.baseline("consolidated_usd_per_hour")
    return {
        "Scenario": scenario.name,
        "Before, $/h": f"{answer['currentUsdPerHour']:,.3f}",
        "Karpenter's": theirs and f"{theirs:,.3f}",
        "Ours": f"{cost:,.3f}",
        "Of the heuristic": heuristic and f"{cost / heuristic:.3f}",
        "Moves": str(len(moves)),
        "Most removed": str(max((len(move["remove"]) for move in moves), default=0)),
        "Most launched": str(max((len(move["launch"]) for move in moves), default=0)),
        "Seconds": f"{seconds:.1f}",
        "Again": f"{1 - again['targetUsdPerHour'] / cost:.1%}",
    }


def _oversized(scenario, scratch_file):
    """The best plan for pods that each asked for somewhat more than they now do."""
    objects, chance = scenario.objects(), random.Random(0)
    for each in (each for each in objects if each["kind"] in ("Deployment", "StatefulSet")):
        extra = {"cpu": f"{chance.randint(50, 400)}m", "memory": f"{chance.randint(64, 1024)}Mi"}
        each["spec"]["template"]["spec"]["overhead"] = extra
    scratch_file.write_text(json.dumps(objects))
    return nodesmith.plan(scratch_file, catalog=scenario.catalog, region="eastus")["nodes"]


def _consolidated(scenario, objects, nodes, dump):
    catalog = scenario.catalog or suite.BUILT_IN_CATALOG
    dump.write_text(json.dumps(running_cluster(objects, nodes, catalog.read_text("utf-8-sig"))))
    flags = ["-f", dump, "--catalog", catalog, "--spot-to-spot", "-o", "json"]
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "nodesmith", "consolidate", *flags], capture_output=True
    )
    if done.returncode:
        sys.exit(done.stderr.decode())
    return json.loads(done.stdout), time.perf_counter() - start


def _described(dump):
    """The labels and the room of the dump's nodes, as the check of validity wants them."""
    nodes = (each for each in json.loads(dump.read_text())["items"] if each["kind"] == "Node")
    return {
        each["metadata"]["name"]: {
            "labels": each["metadata"]["labels"],
            "allocatable": amounts_json(parse_resources(each["status"]["allocatable"])),
        }
        for each in nodes
    }


if __name__ == "__main__":
    main()
