"""The benchmarks of consolidation, on inputs that are small enough to work out by hand."""

import json

import pytest
import yaml

from benchmarks import day, moves
from benchmarks.running import states
from nodesmith.sandbox.fixtures import deployment
from tests.support.dumps import pool
from tests.support.planning import CATALOG


def test_a_recorded_plan_is_loaded_as_a_running_cluster_and_consolidated(tmp_path, capsys):
    common = {"nodePool": "default", "zone": "eastus-1", "capacityType": "on-demand"}
    nodes = [
        common | {"name": f"n{i}", "vmSize": "Standard_D8s_v5", "pods": [f"default/web-{i}"]}
        for i in range(3)
    ]
    for name, text in {
        "scenarios/web.yaml": yaml.dump_all([pool(), deployment("web", 3)]),
        "karpenter-plans/web.json": json.dumps({"nodes": nodes}),
        "catalog-test.csv": CATALOG,
        "baselines.csv": "scenario,heuristic_usd_per_hour\nweb,0.5\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    moves.main([str(tmp_path)])
    cells = [cell.strip() for cell in capsys.readouterr().out.splitlines()[2].split("|")[1:-1]]
    assert (cells[:4], cells[-1]) == (["web", "1.200", "0.400", "0.800"], "0.0%")


def test_a_move_that_loses_a_pod_is_found_out():
    nodes = [{"name": "a", "pods": ["p", "q"]}, {"name": "b", "pods": []}]
    answer = {"nodes": [], "moves": [{"remove": ["a"], "launch": [], "pods": {"p": "b"}}]}
    with pytest.raises(AssertionError, match="exactly its nodes' pods"):
        list(states(nodes, answer))


def test_a_replay_is_billed_no_less_than_its_bound_and_is_the_same_each_time():
    first, again = (day.replay(1, 3, 0.5, "WhenEmptyOrUnderutilized")[0] for _ in range(2))
    assert first == again
    assert 0 < float(first["Bound, $"]) <= float(first["Billed, $"])
    assert 60 < int(first["Pending, mean s"]) < 240
