"""The procedures of docs/runbooks.md, in the simulated world."""

import json

import pytest
from msgspec import structs

from nodesmith.control.registry import Registry
from nodesmith.sandbox import fixtures
from tests.support.draining import app, draining, journal, names, ready, wasteful
from tests.support.in_process import asked, command
from tests.support.reference_data import ROOT
from tests.support.worlds import make_pending, run_pods, wait


def spoil(world, name):
    store = world.app.ports.store
    store.write(name, b"{", store.read(name).etag)


def apply(world, policy, folder):
    (folder / "policy.json").write_text(json.dumps(policy))
    return command(world, "cluster", "apply", "-f", folder / "policy.json").out


def paused(world):
    return {each["name"]: each["paused"] for each in asked(world, "cluster", "list")["clusters"]}


def test_pausing_all_goes_past_a_cluster_that_cannot_be_paused(sim):
    others = [structs.replace(sim.cluster.id, name=name) for name in ("broken", "zeta")]
    for other in others:
        Registry(sim.app.ports.store).apply(fixtures.policy(other, "provision"))
    spoil(sim, f"policies/{others[0].key}.json")
    assert "broken is not paused" in command(sim, "cluster", "pause", "--all", expect=1).err
    assert paused(sim) == {"broken": False, "demo": True, "zeta": True}


@pytest.mark.parametrize("arguments", [(), ("demo", "--all")])
def test_a_pause_takes_one_cluster_or_all(sim, arguments):
    assert "or give --all" in command(sim, "cluster", "pause", *arguments, expect=2).err
    assert paused(sim) == {"demo": False}


def test_a_freeze_added_to_the_exported_policy_keeps_the_mode_and_a_later_pause(sim, tmp_path):
    policy = asked(sim, "cluster", "show", "demo")["policy"]
    del policy["spec"]["paused"]
    today = f"{sim.clock.now():%Y-%m-%d}"
    policy["spec"]["maintenance"]["freezes"].append({"start": today, "end": today})
    command(sim, "cluster", "pause", "demo")
    assert apply(sim, policy, tmp_path).startswith("demo: provision, paused\n  spec.maint")
    assert not asked(sim, "windows", "demo")["openings"][0]["isOpen"]


def test_a_faulty_window_is_warned_of_once(sim, tmp_path):
    policy = (ROOT / "examples/policy.yaml").read_text().replace("London", "Londn")
    (tmp_path / "policy.yaml").write_text(policy)
    files = ("-f", ROOT / "examples/running.yaml", "-f", tmp_path)
    warnings = asked(sim, "windows", *files)["warnings"]
    assert sum("Europe/Londn" in each for each in warnings) == 1


def test_an_unreadable_policy_is_mended_by_applying_it_again(sim, tmp_path):
    policy = asked(sim, "cluster", "show", "demo")["policy"]
    spoil(sim, f"policies/{sim.cluster.id.key}.json")
    assert sim.tick().outcome == "failed"
    apply(sim, policy, tmp_path)
    assert sim.tick().outcome == "done"


@pytest.mark.parametrize("blob", ["state.json", "agenda.json"])
def test_an_unreadable_blob_stops_launches_until_it_is_deleted(sim, blob):
    make_pending(sim)
    run_pods(sim, 3)
    before = names(sim)
    spoil(sim, name := f"clusters/{sim.cluster.id.key}/{blob}")
    make_pending(sim, "more", 1, cpu="6")
    assert (sim.tick().outcome, sim.cloud.vms_bought) == ("failed", len(before))
    assert f"{name} is unreadable" in command(sim, "doctor", expect=1).out
    command(sim, "cluster", "pause", "demo")
    sim.app.ports.store.delete(name)
    run_pods(sim, 4)
    assert set(before) < set(names(sim)) == {claim.node for claim in sim.claims()}


def test_a_pause_calls_a_drain_off(sim):
    before = wasteful(sim, 2, app("web", 4))
    wait(sim, lambda: draining(sim))
    command(sim, "cluster", "pause", "demo")
    sim.run(30)
    assert "the cluster is paused" in journal(sim, "drain-called-off")[0]
    assert (draining(sim), len(ready(sim, "web"))) == ([], 4)
    assert set(before) <= set(names(sim))


def test_the_taint_of_a_forgotten_drain_is_lifted(sim):
    before = wasteful(sim, 2, app("web", 4))
    wait(sim, lambda: draining(sim))
    command(sim, "cluster", "pause", "demo")
    sim.app.ports.store.delete(f"clusters/{sim.cluster.id.key}/agenda.json")
    wait(sim, lambda: not draining(sim))
    assert set(before) <= set(names(sim))
