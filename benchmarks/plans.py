"""`make bench`: the cost, the gap, the time and the memory of each scenario's plan."""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks import suite
from benchmarks.measuring import measure
from benchmarks.tables import print_table
from benchmarks.validity import faults

NOTE = """
Gap: the most that a better plan could save, by nodesmith's own bound. Planning: without starting
and reading. Every plan is checked to be valid. Spot prices are the catalogue's, and may be assumed.
Baselines are the folder's own: Karpenter's times were recorded separately, not in this run."""


def main(arguments=None):
    options = _parser().parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        folder, scratch = options.folder, Path(scratch)
        scenarios = suite.in_folder(folder) if folder else suite.generated(scratch, options.seed)
        scenarios = [each for each in scenarios if options.only in each.name]
        if not scenarios:
            sys.exit(f"no scenario has {options.only!r} in its name")
        results = [(each, _measured(each, options.runs)) for each in scenarios]
        if options.tenfold:
            larger = suite.tenfold(scratch, max(results, key=lambda pair: _pods(pair[1]))[0])
            results.append((larger, _measured(larger, options.runs)))
    print_table([_costs(*pair) for pair in results])
    print()
    print_table([_times(*pair) for pair in results])
    print(NOTE)
    if options.chart:
        from benchmarks.chart import draw  # Only this needs Matplotlib.

        draw([(scenario, each.plan) for scenario, each in results], options.chart)


def _parser():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="by default, scenarios are generated")
    parser.add_argument("--only", default="", help="part of the names of the scenarios to run")
    parser.add_argument("--runs", type=int, choices=range(1, 10), default=3)
    parser.add_argument("--seed", type=int, default=0, help="for generated scenarios")
    parser.add_argument("--tenfold", action="store_true", help="also the largest, ten times over")
    parser.add_argument("--chart", type=Path, help="where to draw the costs, as SVG")
    return parser


def _measured(scenario, runs):
    print(f"Measuring {scenario.name}", file=sys.stderr)
    measured = measure(scenario.file, scenario.catalog, runs)
    if fault := next(faults(scenario.objects(), measured.plan, scenario.sizes()), None):
        sys.exit(f"{scenario.name}: the plan is not valid: {fault}")
    return measured


def _pods(measured):
    return sum(len(node["pods"]) for node in measured.plan["nodes"])


def _costs(scenario, measured):
    plan = measured.plan
    cost, heuristic = plan["usdPerHour"], scenario.baseline("heuristic_usd_per_hour")
    return {
        "Scenario": scenario.name,
        "Nodes": f"{len(plan['nodes']):,}",
        "$/h": _dollars(cost),
        "Own bound": _dollars(plan["lowerBoundUsdPerHour"]),
        "Gap": f"{plan['gap']:.1%}",
        "Given bound": _dollars(scenario.baseline("lower_bound_usd_per_hour")),
        "Heuristic": heuristic and f"{_dollars(heuristic)} ({cost / heuristic:.3f})",
        "Karpenter": _dollars(scenario.baseline("karpenter_usd_per_hour")),
        "Consolidated": _dollars(scenario.baseline("consolidated_usd_per_hour")),
    }


def _times(scenario, measured):
    solve = scenario.baseline("karpenter_solve_s")
    return {
        "Scenario": scenario.name,
        "Pods": f"{_pods(measured):,}",
        "Planning, s": f"{measured.planning_seconds:.2f}",
        "Whole process, s": f"{measured.process_seconds:.2f}",
        "Peak, MB": f"{measured.peak_megabytes:,.0f}",
        "Karpenter's solve, s": solve and f"{solve:.2f}",
    }


def _dollars(amount):
    return None if amount is None else f"{amount:,.3f}"


if __name__ == "__main__":
    main()
