import pytest

from tests.support.migrating import blank, run_workloads, web
from tests.support.playbooks import one_pool


@pytest.fixture
def shop(sim):
    """Six pods under a budget, on an autoscaled pool of three nodes."""
    one_pool(blank(sim), 3)
    run_workloads(sim, *web(6))
    return sim
