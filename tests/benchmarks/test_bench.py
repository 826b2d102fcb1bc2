"""The benchmark's own parts: a check that cannot fail would make its figures worthless."""

import copy

import pytest
import yaml

from benchmarks import plans
from benchmarks.generated import generate
from benchmarks.suite import BUILT_IN_CATALOG, rows_of
from benchmarks.validity import faults
from nodesmith.sandbox.fixtures import deployment
from tests.support.objects import node_pool
from tests.support.planning import CATALOG, plan_of


@pytest.fixture(scope="module")
def planned():
    objects = generate("every-rule", pods=200)
    return objects, plan_of(*objects, catalog=None)


def merge_all(nodes):
    nodes[0]["pods"] = [name for node in nodes for name in node["pods"]]
    del nodes[1:]


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (lambda nodes: nodes[0]["pods"].pop(), "not every pod is placed once"),
        (lambda nodes: nodes[0].update(capacityType="spot"), "is not allowed by its NodePool"),
        (merge_all, "lacks milliCpu"),
        (merge_all, "podAntiAffinity by kubernetes.io/hostname is broken"),
        (lambda nodes: [node.update(zone="eastus-1") for node in nodes], "spread by topology"),
    ],
)
def test_a_spoilt_plan_is_found_out(planned, spoil, says):
    objects, plan = copy.deepcopy(planned)
    spoil(plan["nodes"])
    sizes = {row["name"]: row for row in rows_of(BUILT_IN_CATALOG)}
    assert any(says in fault for fault in faults(objects, plan, sizes))


def test_a_folder_is_measured_beside_its_baselines(tmp_path, capsys):
    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios/web.yaml").write_text(yaml.dump_all([node_pool(), deployment("web", 3)]))
    (tmp_path / "catalog-test.csv").write_text(CATALOG)
    (tmp_path / "baselines.csv").write_text("scenario,heuristic_usd_per_hour\nweb,0.5\n")
    plans.main([str(tmp_path), "--runs", "1"])
    costs = [cell.strip() for cell in capsys.readouterr().out.splitlines()[2].split("|")[1:-1]]
    assert costs == ["web", "1", "0.400", "0.400", "0.0%", "0.500 (0.800)"]


def test_a_folder_without_scenarios_is_refused(tmp_path):
    with pytest.raises(SystemExit, match="it has no scenarios"):
        plans.main([str(tmp_path)])
