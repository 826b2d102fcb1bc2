"""`make picture`: the README's picture of the page, from five days of a simulated fleet."""

import logging
import math
import random
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.day import services
from nodesmith.control.registry import Registry
from nodesmith.model.maintenance import Disruption, HandedOver
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.granting import grant
from nodesmith.sandbox.simulated.world import SimulatedWorld
from tests.support.draining import PROTECTED, SATURDAY, app, pool
from tests.support.fleets import join, sample
from tests.support.in_process import command
from tests.support.installed import chromium

_SAMPLES_A_DAY = 288


def main(folder):
    logging.disable(logging.ERROR)
    world = SimulatedWorld()
    fleet = [
        _observed(world, name, seed) for seed, name in enumerate(["prod-eu", "prod-us", "test"])
    ]
    world.run(300)
    fleet[0].kubectl.apply(app("ledger", 1, "2", PROTECTED))
    for cluster in (fleet[0], fleet[1]):
        sample(world, 2 * _SAMPLES_A_DAY)
        _hand_over(world, cluster)
        world.run(2 * 3600)
    _hand_over(world, fleet[0], maintenance=SATURDAY)
    fleet[0].kubectl.apply(app("trainer", nodeSelector={"team": "ml"}))
    sample(world, _SAMPLES_A_DAY)
    with tempfile.TemporaryDirectory() as scratch:
        command(world, "report", "--to", file := Path(scratch, "report.html"))
        _photograph(file, folder)


def _observed(world, name, seed):
    """A fixed pool with half as much again as its pods ask for."""
    cluster, own = join(world, name, pool(), mode="observe"), [*services(random.Random(seed), 8)]
    count = math.ceil(sum(each.cpu * each.least for each in own) * 1.5 / 7500)
    settings = {"vmSize": "Standard_D8s_v5", "availabilityZones": ["1"], "maxPods": 110}
    world.cloud.add_pool(cluster.in_azure, "legacy", count=count, **settings)
    world.run(300, with_app=False)
    cluster.kubectl.apply(*(body for each in own for body in each.objects()))
    return cluster


def _hand_over(world, cluster, **spec):
    grant(world.arm, cluster.kubectl, cluster.in_azure.id, ["provision"])
    disruption = Disruption(handed_over=(HandedOver("legacy", "default"),))
    policy = fixtures.policy(cluster.in_azure.id, "provision", disruption=disruption, **spec)
    Registry(world.store).apply(policy)


def _photograph(file, folder):
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium()) as browser:
        page = browser.new_page(viewport={"width": 1180, "height": 1230})
        page.goto(file.as_uri())
        page.screenshot(path=folder / "report.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
