"""Runs the planner in processes of its own, as a user would, and measures them."""

import json
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass

_PLANNING_ALONE = """
import gc, sys, time
from nodesmith.api.inputs import Inputs
from nodesmith.provisioning.planner import make_plan
gc.set_threshold(200_000, 50, 1000)  # As the command does.
snapshot = Inputs([sys.argv[1]], sys.argv[2] or None, "eastus").snapshot()
start = time.perf_counter()
make_plan(snapshot)
print(time.perf_counter() - start)
"""
# A child's peak starts at its parent's size, so a parent that holds nothing does the measuring.
_WITH_PEAK = """
import resource, subprocess, sys
code = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(code)
"""


@dataclass(frozen=True)
class Measurement:
    plan: dict
    planning_seconds: float
    process_seconds: float
    peak_megabytes: float


def measure(scenario, catalog, runs):
    """Times are medians, and memory is the most of any run."""
    command = [
        *("-S", "-c", _WITH_PEAK, sys.executable, "-m", "nodesmith", "plan", "-f", scenario),
        *(("--catalog", catalog) if catalog else ()),
        *("--region", "eastus", "--node-model", "nap", "-o", "json"),
    ]
    outputs, process, planning, peaks = set(), [], [], []
    for _ in range(runs):
        start = time.perf_counter()
        done = _python(command)
        process.append(time.perf_counter() - start)
        outputs.add(done.stdout)
        peaks.append(int(done.stderr.split()[-1]) * 1024 / 1e6)
        planning.append(float(_python(["-c", _PLANNING_ALONE, scenario, catalog or ""]).stdout))
    if len(outputs) > 1:
        sys.exit(f"{scenario}: the same input gave different plans")
    medians = map(statistics.median, (planning, process))
    return Measurement(json.loads(outputs.pop()), *medians, max(peaks))


def _python(arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr.splitlines()[0])
    return done
