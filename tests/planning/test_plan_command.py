import json
import os
import subprocess

import pytest
import yaml

from nodesmith import InputError
from nodesmith import plan as plan_files
from nodesmith.sandbox.fixtures import deployment
from tests.support.command import COMMAND, answer, nodesmith
from tests.support.objects import pod
from tests.support.reference_data import ROOT

SHOP = ROOT / "examples/shop.yaml"


def test_the_table_shows_nodes_fullness_and_cost():
    text = yaml.safe_dump_all([deployment("web", 3), pod("huge", "500")])
    lines = nodesmith("plan", "-f", "-", input=text).stdout.splitlines()
    assert lines[1].split() == [
        *("default-1", "Standard_D8als_v6", "eastus-1", "on-demand"),
        *("3", "77%", "26%", "0.322", "235.06"),
    ]
    assert "1 new node for 3 pods: $0.322 an hour, $235.06 a month." in lines
    assert "No node for default/huge:" in lines
    assert any("built-in table" in line and "2026-06-18" in line for line in lines)


def test_json_has_the_contracts_keys_and_the_same_bytes_every_time():
    first, second = (
        subprocess.check_output(
            [*COMMAND, "plan", "-f", SHOP, "-o", "json"], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second
    plan = json.loads(first)
    assert plan.keys() >= {"usdPerHour", "nodes", "existing", "unschedulable", "warnings"}
    keys = {"name", "nodePool", "vmSize", "zone", "capacityType", "usdPerHour", "pods"}
    assert plan["nodes"][0].keys() >= keys


def test_files_add_up_and_a_later_object_replaces_an_earlier_one():
    plan = answer("plan", "-f", SHOP, "-f", "-", input=yaml.safe_dump(deployment("web", 1)))
    assert sum(len(node["pods"]) for node in plan["nodes"]) == 3


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([], "nothing to plan"),
        (["-f", "missing.yaml"], "missing.yaml: No such file"),
        (["-f", SHOP, "--catalog", SHOP], "no header row"),
        (["-f", SHOP, "--region", "east'us"], "is not an Azure region"),
        (["-f", SHOP, "--node-model", "ec2"], "agent-pool"),
        (["--kubeconfig", SHOP], "not a valid kubeconfig"),
    ],
)
def test_bad_input_exits_with_2_and_prints_nothing_on_standard_output(arguments, says):
    done = nodesmith("plan", *arguments, "-o", "json", expect=2)
    assert (done.stdout, says in done.stderr) == ("", True)


def test_names_cannot_steer_the_terminal():
    output = nodesmith("plan", "-f", "-", input=json.dumps(pod("a\x1b[2Jb", "500"))).stdout
    assert "a\\x1b[2Jb" in output


def test_the_docs_show_what_the_commands_print():
    readme = (ROOT / "README.md").read_text()
    assert nodesmith("plan", "-f", SHOP).stdout.partition("\nWarning")[0] in readme
    explained = nodesmith("explain", "report-0", "-f", ROOT / "examples/blocked.yaml").stdout
    assert explained in (ROOT / "docs/planning.md").read_text()
    demo = nodesmith("demo").stdout
    assert demo[demo.index("Three pods") :] in readme


def test_a_chart_that_is_not_rendered_is_told_so(tmp_path):
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: shop\nversion: 1.0.0\n")
    with pytest.raises(InputError, match="helm template"):
        plan_files(tmp_path)
