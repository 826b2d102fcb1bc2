"""A PUT of the cluster: directly, and through the real SDK."""

import pytest

from nodesmith.control.arm_errors import ArmError, Fault
from nodesmith.model.merging import merged
from nodesmith.sandbox import scenes
from tests.support.worlds import wait

NAP_ON, NAP_OFF = ({"nodeProvisioningProfile": {"mode": mode}} for mode in ("Auto", "Manual"))
TO_OVERLAY = {"networkProfile": {"networkPlugin": "azure", "networkPluginMode": "overlay"}}
KUBENET = {"networkPlugin": "kubenet", "podCidr": "10.244.0.0/16"}


def put(world, patch, body=None):
    world.grant("observe", "migrations")
    aks = world.app.ports.aks(world.cluster.id)
    return aks.put_cluster(merged(body or aks.cluster_body(), {"properties": patch}))


def test_it_is_conditional_takes_its_time_and_keeps_what_was_sent_back(world):
    aks = world.app.ports.aks(world.cluster.id)
    stale = aks.cluster_body()
    url = put(world, NAP_ON)
    with pytest.raises(ArmError) as busy:
        put(world, NAP_OFF)
    wait(world, lambda: aks.outcome(url).done, with_app=False)
    with pytest.raises(ArmError) as changed:
        put(world, {}, stale)
    assert (busy.value.fault, changed.value.fault) == (Fault.CLUSTER_BUSY, Fault.CHANGED)
    assert aks.cluster().nap and world.cluster.network == stale["properties"]["networkProfile"]
    with pytest.raises(ArmError, match="CPU limit of 0"):
        put(world, NAP_OFF)
    assert not aks.has_feature("AllowClusterAutoscalerAndNAP")


@pytest.mark.parametrize(
    ("before", "patch", "says"),
    [
        ({"network": KUBENET}, NAP_ON, "kubenet"),
        ({"network": KUBENET}, TO_OVERLAY, "user-assigned"),
        ({"network": KUBENET, "identity": "UserAssigned"}, TO_OVERLAY | NAP_ON, "of their own"),
        ({"network": KUBENET | {"networkPolicy": "calico"}}, TO_OVERLAY, "policy engine"),
        ({}, {"networkProfile": {"networkDataplane": "cilium"}}, "RequiresNetworkPolicyCilium"),
        (
            {},
            {"networkProfile": {"networkPlugin": "kubenet", "networkPluginMode": None}},
            "only change",
        ),
        ({"identity": ""}, NAP_ON, "managed identity"),
        ({}, NAP_ON, "autoscaler"),
    ],
)
def test_the_emulator_refuses_what_aks_refuses(sim, before, patch, says):
    scenes.add_pool(sim, "old", "D2s_v5", 1, **scenes.autoscaled())
    vars(sim.cluster).update(before)
    with pytest.raises(ArmError, match=says):
        put(sim, patch)
