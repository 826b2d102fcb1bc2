"""Each playbook from its start to its end, with the host killed at every write."""

import dataclasses
import sys
from collections import Counter
from contextlib import suppress

import pytest

from nodesmith.api.app import App
from nodesmith.control.migrating.record import stored_migration
from nodesmith.sandbox.host import LocalHost
from tests.support.command import nodesmith
from tests.support.playbooks import PLAYBOOKS, karpenter_to_nap, play, provision_and_back
from tests.support.worlds import Crash

WRITES = {
    "store": ("write",),
    "aks": ("put_cluster", "put_pool", "delete_machines", "delete_pool"),
    "kubernetes": (
        *("create", "patch", "delete", "scale", "evict", "delete_pod"),
        *("label_pod", "set_taint", "lift_taint", "add_metadata", "delete_node"),
    ),
}
# What the host may be running when it is killed, and the fewest places that each must offer.
ACTIVITIES = {
    App.on_call: 9,
    App.on_maintenance: 14,
    App.on_migration_step: 30,
    App.on_drain_step: 18,
}
_ENTRIES = {each.__code__: each for each in ACTIVITIES}
_MOVE_NO_POD = (karpenter_to_nap, provision_and_back)


class Killer:
    """Kills the host before and after each write, once for each line of code in each step."""

    def __init__(self, world):
        self.world, self.kills, self.is_dead = world, set(), False
        ports = world.app.ports
        self.app = App(
            dataclasses.replace(world.app.settings, lease_seconds=15),
            dataclasses.replace(
                ports,
                store=Mortal(self, "store", ports.store),
                aks=lambda cluster: Mortal(self, "aks", ports.aks(cluster)),
                kubernetes=lambda cluster: Mortal(self, "kubernetes", ports.kubernetes(cluster)),
            ),
        )
        world.host = LocalHost(self.app, world.host.hub)
        step, send = world.step, world.send

        def step_or_die(with_app=True):
            self.is_dead = False
            with suppress(Crash):
                step(with_app)

        def send_until_answered(*request):
            while True:
                self.is_dead = False
                with suppress(Crash):
                    return send(*request)

        world.step, world.send = step_or_die, send_until_answered

    def strike(self, moment):
        frame, lines = sys._getframe(), []
        while (frame := frame.f_back) and frame.f_code not in _ENTRIES:
            lines.append((frame.f_code.co_filename, frame.f_lineno))
        if not frame:
            return
        place = (self._step(), _ENTRIES[frame.f_code], frame.f_lineno, moment, *lines)
        if place not in self.kills:
            self.kills.add(place)
            self.is_dead = True
            raise Crash

    def _step(self):
        world = self.world
        tenure = world.agenda().tenure
        found = tenure and stored_migration(world.store, world.cluster.id, tenure.migration).load()
        return found and found.task and found.task.step.id


@dataclasses.dataclass
class Mortal:
    killer: Killer
    port: str
    target: object

    def __getattr__(self, name):
        def call(*arguments, **named):
            is_write = name in WRITES.get(self.port, ())
            if self.killer.is_dead:  # A lease is left to run out.
                raise Crash
            if is_write:
                self.killer.strike("before")
            result = getattr(self.target, name)(*arguments, **named)
            if is_write:
                self.killer.strike("after")
            return Mortal(self.killer, "lease", result) if name == "lease" and result else result

        return call


@pytest.mark.parametrize("playbook", PLAYBOOKS)
def test_it_survives_a_kill_at_every_write_with_each_activity_delivered_twice(sim, playbook):
    killer, sim.host.hub.deliveries = Killer(sim), 2
    play(playbook, sim)
    steps = {step for step, *_ in killer.kills}
    assert len(steps) > 3 and len(killer.kills) > 5 * len(steps)
    found = Counter(activity for _, activity, *_ in killer.kills)
    for activity, least in ACTIVITIES.items():
        if not (activity is App.on_drain_step and playbook in _MOVE_NO_POD):
            assert found[activity] >= least, activity.__name__


def test_the_demo_tells_the_story():
    told = nodesmith("demo", "migrate").stdout
    assert told.count("Canary") == 3 and "Done: no budget was broken" in told
