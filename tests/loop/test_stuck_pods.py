"""A pod that nothing can help does not have every run read every pod."""

from unittest import mock

import pytest

from nodesmith.adapters.kubernetes import KubernetesCluster
from tests.support.objects import node_pool
from tests.support.worlds import make_pending


@pytest.fixture
def stuck(sim):
    make_pending(sim, "stuck", 1, nodeSelector={"team": "a"})
    sim.run(300)
    return sim


def test_every_pod_is_read_every_two_minutes_and_the_reason_stays(stuck):
    objects = KubernetesCluster.objects
    with mock.patch.object(KubernetesCluster, "objects", autospec=True, side_effect=objects) as spy:
        for _ in range(32):
            stuck.clock.sleep(15)
            report = stuck.tick()
            assert (report.pending_pods, len(report.plan["unschedulable"])) == (1, 1)
    assert sum(call.args[1:] == (True,) and not call.kwargs for call in spy.mock_calls) == 4


@pytest.mark.parametrize("later", [0, 45])
@pytest.mark.parametrize("news", ["pod", "NodePool"])
def test_news_is_answered_by_the_next_run(stuck, news, later):
    stuck.run(later)
    if news == "pod":
        make_pending(stuck)
    else:
        stuck.kubectl.apply(node_pool(labels={"team": "a"}))
    stuck.tick()
    assert stuck.cloud.vms_bought == 1
