"""The chart of docs/performance.md: how far each planner is above the lower bound."""

import matplotlib as mpl
from matplotlib.figure import Figure

_BASELINES = {
    "Karpenter, first pass": ("karpenter_usd_per_hour", "#b8bec6"),
    "Karpenter, after consolidation": ("consolidated_usd_per_hour", "#6b7580"),
}


def draw(results, path):
    given = [pair for pair in results if pair[0].baselines] or results
    bounds = [s.baseline("lower_bound_usd_per_hour") or p["lowerBoundUsdPerHour"] for s, p in given]
    series = [
        (label, colour, costs)
        for label, (column, colour) in _BASELINES.items()
        if all(costs := [scenario.baseline(column) for scenario, _ in given])
    ]
    series.append(("nodesmith", "#0b6bcb", [plan["usdPerHour"] for _, plan in given]))

    figure = Figure(figsize=(8, 5.2), layout="constrained")
    axes, height = figure.subplots(), 0.8 / len(series)
    for number, (label, colour, costs) in enumerate(series):
        excess = [100 * (cost / bound - 1) for cost, bound in zip(costs, bounds, strict=True)]
        places = [row - 0.4 + height * (number + 0.5) for row in range(len(given))]
        bars = axes.barh(places, excess, height, color=colour, label=label)
        axes.bar_label(bars, [f"{max(each, 0):.1f}%" for each in excess], padding=3, fontsize=8)
    axes.set_yticks(range(len(given)), [scenario.name for scenario, _ in given])
    axes.set_xlabel("Cost above the proven lower bound, %")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "nodesmith"}):
        figure.savefig(path, metadata={"Date": None})
