"""`nodesmith cluster apply`."""

from unittest import mock

import pytest
import yaml

from nodesmith.control.registry import Registry
from tests.fleet.test_stored_policies import add_unknown, edit_stored, stored
from tests.support.dumps import manifest
from tests.support.in_process import asked, command

SATURDAY = {"start": "01:00", "end": "05:00", "days": ["Sat"]}


@pytest.fixture
def policy(sim):
    def body(name="demo", suffix="", **spec):
        spec = {"clusterId": f"{sim.cluster.id}{suffix}", **spec}
        return manifest("nodesmith.io/v1", "ClusterPolicy", name, spec=spec)

    return body


@pytest.fixture
def apply(sim, tmp_path):
    def applied(*bodies, flags=(), expect=0):
        (file := tmp_path / "policy.yaml").write_text(yaml.safe_dump_all(bodies))
        done = command(sim, "cluster", "apply", "-f", file, *flags, expect=expect)
        return done.err if expect else done.out.splitlines()

    return applied


def test_it_prints_each_change_or_that_there_is_none(apply, policy):
    apply(policy(maintenance={"windows": [SATURDAY]}, ceilings={"usdPerHour": 5}))
    later = policy(mode="assist", maintenance={"windows": [SATURDAY | {"days": ["Sun"]}]})
    window = '{"start": "01:00", "end": "05:00", "days": ["%s"], "timeZone": "UTC"}'
    assert apply(later) == [
        "demo: assist",
        '  spec.mode: "provision" -> "assist"',
        "  spec.ceilings.usdPerHour: 5.0 -> 100.0",
        f"  spec.maintenance.windows: removed {window % 'Sat'}",
        f"  spec.maintenance.windows: added {window % 'Sun'}",
    ]
    assert apply(later) == ["demo: assist", "  Nothing changed."]


def test_a_new_policy_is_compared_with_the_defaults(apply, policy):
    assert apply(policy("new", "2", landing="none")) == [
        "new: observe",
        "  Registered.",
        '  spec.landing: "tolerate" -> "none"',
    ]


def test_a_file_without_a_mode_keeps_the_stored_one(sim, apply, policy):
    assert apply(policy())[0] == "demo: provision"
    assert stored(sim)["spec"]["mode"] == "provision"
    assert apply(policy(mode="observe"))[0] == "demo: observe"


def meanwhile(sim, name, mode):
    """Somebody else changes the policy between the command's read and its write."""
    write = sim.store.write

    def late(*arguments):
        with mock.patch.object(sim.store, "write", write):
            Registry(sim.store).register(sim.cluster.id, name, mode)
        return write(*arguments)

    return mock.patch.object(sim.operator.ports.store, "write", late)


def test_it_keeps_a_mode_that_is_set_while_it_runs(sim, apply, policy):
    with meanwhile(sim, "demo", "assist"):
        lines = apply(policy(landing="none"))
    assert lines == ["demo: assist", '  spec.landing: "tolerate" -> "none"']
    assert stored(sim)["spec"]["mode"] == "assist"


def test_it_spares_a_policy_that_is_renamed_while_it_runs(sim, apply, policy):
    with meanwhile(sim, "prod", "provision"):
        assert "--rename-from prod" in apply(policy(landing="none"), expect=2)
    assert stored(sim)["metadata"]["name"] == "prod"


def test_another_name_for_the_cluster_is_refused_unless_it_is_a_rename(sim, apply, policy):
    before = stored(sim)
    for flags in ((), ("--rename-from", "prod")):
        said = apply(policy("new", "2"), policy("dev"), flags=flags, expect=2)
        assert "policy.yaml:" in said and "--rename-from demo" in said
    assert stored(sim) == before and len(asked(sim, "cluster", "list")["clusters"]) == 1
    lines = apply(policy("dev"), flags=("--rename-from", "demo"))
    assert lines == ["dev: provision", '  metadata.name: "demo" -> "dev"']


def test_connect_still_renames(sim):
    command(sim, "connect", "demo", "--name", "prod", "--yes")
    assert (stored(sim)["metadata"]["name"], stored(sim)["spec"]["mode"]) == ("prod", "provision")


@pytest.mark.parametrize(
    ("second", "says"), [(("new", "2"), "same clusterId"), (("new", "3"), "same name")]
)
def test_policies_that_clash_are_all_refused(sim, apply, policy, second, says):
    assert says in apply(policy("new", "2", landing="none"), policy(*second), expect=2)
    assert len(asked(sim, "cluster", "list")["clusters"]) == 1


def test_it_replaces_unknown_fields_and_says_so(sim, apply, policy):
    edit_stored(sim, add_unknown)
    assert apply(policy()) == [
        "demo: provision",
        '  spec.disruption.sleep: {"at": "22:00", "until": null} -> null',
    ]
    assert "sleep" not in stored(sim)["spec"]["disruption"]


def test_it_says_that_nothing_of_an_unreadable_policy_is_kept(sim, apply, policy):
    edit_stored(sim, dict.clear)
    first, second = apply(policy())
    assert first == "demo: observe" and "unreadable" in second


def test_what_show_prints_can_be_applied(sim, apply):
    assert apply(asked(sim, "cluster", "show", "demo")["policy"])[1:] == ["  Nothing changed."]


@pytest.mark.parametrize("slip", [{"kind": "CLUSTERPOLICY"}, {"apiVersion": "nodesmith/v1"}])
def test_a_misspelt_policy_is_not_skipped_among_others(apply, policy, slip):
    assert "knows no such kind" in apply(policy(), policy("new", "2") | slip, expect=2)
