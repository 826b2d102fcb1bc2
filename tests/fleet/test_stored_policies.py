"""A policy is shared by commands and apps of different versions."""

import json

import pytest
from msgspec import structs

from nodesmith.control.registry import Registry
from nodesmith.errors import NodesmithError
from nodesmith.model.maintenance import Disruption, Freeze, HandedOver, Maintenance, Window
from nodesmith.model.policy import Prices, Reservation, SavingsPlan
from tests.support.draining import amend_policy, app, names, wasteful
from tests.support.in_process import asked, command
from tests.support.worlds import make_pending

# All that the first release reads. It launches nothing if a policy has any other. Never add one.
RELEASED = """
    apiVersion kind metadata metadata.name metadata.labels metadata.annotations spec
    spec.clusterId spec.mode spec.paused spec.landing spec.ceilings spec.prices spec.maintenance
    spec.disruption spec.rightsizing ceilings.launchesPerHour ceilings.usdPerHour
    prices.discountPercent prices.reservations prices.savingsPlans reservations.vmSize
    reservations.count reservations.sizeFlexibility savingsPlans.usdPerHour
    savingsPlans.discountPercent maintenance.windows maintenance.freezes maintenance.aksSchedule
    windows.start windows.end windows.days windows.timeZone freezes.start freezes.end
    freezes.timeZone freezes.reason disruption.spotToSpot disruption.minSavingPercent
    disruption.payback disruption.minNodeAge disruption.movesPerPodPerDay disruption.onlyReplica
    disruption.drainDeadline disruption.loadBalancerDelay disruption.canary
    disruption.maxExtraCostPercent disruption.expiryIgnoresWindows disruption.repair
    disruption.nodeImage disruption.imageSnapshotId disruption.retiredNodePools
    disruption.handedOver disruption.rebalance handedOver.agentPool handedOver.nodePool
    rightsizing.minHistory rightsizing.marginPercent rightsizing.minChangePercent rightsizing.watch
"""
EVERY_PART = {
    "prices": Prices(0, (Reservation("Standard_D8as_v5", 1),), (SavingsPlan(1, 10),)),
    "maintenance": Maintenance((Window("00:00", "24:00"),), (Freeze("2020-01-01", "2020-01-02"),)),
    "disruption": Disruption(handed_over=(HandedOver("apps"),)),
}


class LaterDisruption(Disruption, frozen=True):
    later: Window = Window("01:00", "02:00")


def stored(sim):
    return json.loads(sim.store.read(f"policies/{sim.cluster.id.key}.json").data)["data"]


def edit_stored(sim, edit):
    edit(policy := stored(sim))
    name, content = f"policies/{sim.cluster.id.key}.json", {"version": 1, "data": policy}
    sim.store.write(name, json.dumps(content).encode(), sim.store.read(name).etag)


def add_unknown(policy):
    policy["spec"]["disruption"]["sleep"] = {"at": "22:00", "until": None}


def add_unknown_everywhere(policy):
    add_unknown(policy)
    policy["status"] = None
    policy["spec"]["maintenance"]["windows"][0]["weeks"] = [1, 3]
    policy["spec"]["disruption"]["handedOver"][0]["keep"] = 2


def fields(value, owner=""):
    if isinstance(value, list):
        return {name for item in value for name in fields(item, owner)}
    pairs = value.items() if isinstance(value, dict) else ()
    return {n for key, own in pairs for n in (f"{owner}.{key}".lstrip("."), *fields(own, key))}


def test_a_policy_that_uses_no_later_field_is_stored_with_just_the_released_ones(sim):
    sim.register(**EVERY_PART)
    assert fields(stored(sim)) == set(RELEASED.split())


def test_a_later_field_is_stored_while_it_is_set(sim):
    amend_policy(sim, empty_nodes_wait_for_windows=True)
    assert stored(sim)["spec"]["disruption"]["emptyNodesWaitForWindows"] is True
    amend_policy(sim, empty_nodes_wait_for_windows=False)
    assert "emptyNodesWaitForWindows" not in stored(sim)["spec"]["disruption"]


def test_so_is_a_field_that_is_yet_to_be_added(sim):
    sim.register(disruption=LaterDisruption(later=Window("01:00", "02:00")))
    assert "later" not in stored(sim)["spec"]["disruption"]
    sim.register(disruption=LaterDisruption(later=Window("01:00", "03:00")))
    assert stored(sim)["spec"]["disruption"]["later"] == {"start": "01:00", "end": "03:00"}


def test_an_unknown_field_does_not_stop_launches(sim):
    edit_stored(sim, add_unknown)
    make_pending(sim)
    assert "Launching 1 x" in command(sim, "reconcile").out


def test_an_unknown_field_stops_disruption_until_it_is_gone(sim):
    wasteful(sim, 2, app("web", 2))
    edit_stored(sim, add_unknown)
    before = set(names(sim))
    sim.run(1800)
    assert set(names(sim)) == before
    edit_stored(sim, lambda policy: policy["spec"]["disruption"].pop("sleep"))
    sim.run(1800)
    assert before - set(names(sim))


@pytest.mark.parametrize("words", ["cluster show demo", "cluster resume demo", "reconcile"])
def test_an_unknown_field_is_warned_of_by_name(sim, words):
    edit_stored(sim, add_unknown)
    assert "does not know spec.disruption.sleep" in command(sim, *words.split()).out


def test_the_doctor_names_it_too(sim):
    sim.run(60)
    edit_stored(sim, add_unknown)
    assert "does not know spec.disruption.sleep" in json.dumps(asked(sim, "doctor"))


def test_amendments_keep_unknown_fields(sim):
    sim.register(**EVERY_PART)
    edit_stored(sim, add_unknown_everywhere)
    expected = stored(sim)
    command(sim, "cluster", "pause", "demo")
    assert stored(sim) == expected | {"spec": expected["spec"] | {"paused": True}}
    command(sim, "cluster", "resume", "demo")
    assert stored(sim) == expected
    Registry(sim.store).register(sim.cluster.id, "prod", "observe")
    expected["metadata"]["name"], expected["spec"]["mode"] = "prod", "observe"
    assert stored(sim) == expected


def test_an_unknown_field_follows_its_entry_and_the_entry_cannot_be_amended_away(sim):
    def hand_over(*pools):
        settings = Disruption(handed_over=tuple(map(HandedOver, pools)))
        Registry(sim.store).amend(sim.cluster.id, lambda s: structs.replace(s, disruption=settings))

    sim.register(**EVERY_PART)
    edit_stored(sim, add_unknown_everywhere)
    hand_over("web", "apps")
    entries = stored(sim)["spec"]["disruption"]["handedOver"]
    assert [each.get("keep") for each in entries] == [None, 2]
    with pytest.raises(NodesmithError, match=r"would drop spec.disruption.handedOver\[1\].keep"):
        hand_over("web")


def test_an_exported_policy_keeps_its_unknown_field_and_so_is_refused(sim, tmp_path):
    edit_stored(sim, add_unknown)
    shown = asked(sim, "cluster", "show", "demo")
    assert shown["policy"]["spec"]["paused"] is False
    assert shown["unknownFields"] == ["spec.disruption.sleep"]
    (file := tmp_path / "policy.json").write_text(json.dumps(shown["policy"]))
    assert "unknown field `sleep`" in command(sim, "cluster", "apply", "-f", file, expect=2).err


def test_a_faulty_value_beside_an_unknown_field_is_still_unreadable(sim):
    edit_stored(sim, lambda policy: policy["spec"].update(mode="all", sleep=True))
    assert "is unreadable" in command(sim, "cluster", "show", "demo", expect=1).err
