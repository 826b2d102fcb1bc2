"""The simulated Job controller does as the real one does."""

import pytest

from nodesmith.sandbox import fixtures
from tests.support.worlds import wait

ON_SYSTEM = {"tolerations": [{"operator": "Exists"}], "nodeSelector": {"agentpool": "system"}}


def ending(world):
    conditions = world.kubectl.get("Job", "report")["status"].get("conditions", ())
    return {each["type"] for each in conditions} & {"Complete", "Failed"}


def test_a_jobs_pod_succeeds_after_its_time_and_stays(world):
    world.kubectl.apply(fixtures.job("report", 2, "10m", "10Mi", **ON_SYSTEM))
    wait(world, lambda: ending(world), with_app=False)
    assert ending(world) == {"Complete"}
    assert [pod["status"]["phase"] for pod in world.user_pods()] == ["Succeeded"]


@pytest.mark.parametrize("is_ignored", [False, True])
def test_an_eviction_counts_against_the_backoff_limit_unless_it_is_ignored(world, is_ignored):
    job = fixtures.job("report", 3000, "10m", "10Mi", **ON_SYSTEM)
    job["spec"]["backoffLimit"] = 0
    world.kubectl.apply(fixtures.ignoring_disruption(job) if is_ignored else job)
    wait(world, lambda: world.user_pods("Running"), with_app=False)
    (first,) = world.user_pods()
    world.kubectl.evict(first)

    def successors():
        running = world.user_pods("Running")
        return [pod for pod in running if pod["metadata"]["uid"] != first["metadata"]["uid"]]

    wait(world, lambda: ending(world) or successors(), with_app=False)
    assert (ending(world), len(successors())) == ((set(), 1) if is_ignored else ({"Failed"}, 0))
