"""One seed: hours of work and faults in the simulated world, and then a calm in which all mends."""

import logging
import random
from contextlib import contextmanager
from dataclasses import fields, replace
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

from nodesmith.api.app import App
from nodesmith.control.registry import Registry
from nodesmith.sandbox.arm.behaviour import Faults, Pace, Quirks
from nodesmith.sandbox.host import LocalHost
from nodesmith.sandbox.simulated.world import SETTINGS, SimulatedWorld
from tests.soak import aftermath
from tests.soak.judge import SECRET, Judge
from tests.soak.neighbours import GPU_SIZE, Neighbours
from tests.soak.probe import Probe
from tests.soak.runbook import Runbook
from tests.soak.runs import Dispatcher
from tests.soak.scenes import SIZES, provision, scene_of, set_scene
from tests.soak.stateful import Stateful
from tests.soak.timeline import Timeline
from tests.soak.users import Users
from tests.soak.weather import Weather
from tests.soak.wires import FAULTS, SORE_SPOTS, Wires

_QUEUES = {"queued_event": "event", "reconcile": "loop", "maintain": "review"}
# While nothing changes, the app is woken ever more seldom. A missed tick must lose nothing.
_SHORTEST_GAP, _LONGEST_GAP, _LONGEST_CALM_GAP = 6, 300, 1200
_STILL_FOR = timedelta(hours=2)
# The longest that the app waits by design is the 8 h for which a failing NodePool is paused.
_MENDS_WITHIN = timedelta(hours=14)
_AFTER_THE_CALM = {"start": "08:00", "end": "08:30"}


class Simulation:
    def __init__(self, seed):
        self.seed = seed
        chance = self.chance("world")
        quirks = Quirks(**{each.name: chance.random() < 0.5 for each in fields(Quirks)})
        self.world = world = SimulatedWorld(quirks)
        self.neighbours = Neighbours(self, scene_of(seed) is provision)
        sizes = (*SIZES, *[GPU_SIZE] * self.neighbours.wants_gpus)
        world.cloud.sizes = {n: s for n, s in world.cloud.sizes.items() if _is_on_sale(n, sizes)}
        world.cloud.quota = {n: q for n, q in world.cloud.quota.items() if _is_needed(world, n)}
        world.cloud.pace = _pace(chance)
        self._cluster = world.clusters[world.cluster.id]
        self.api, self.registry = self._cluster.api, Registry(world.store)
        self.timeline = Timeline(world.clock)
        self.dispatcher = Dispatcher(world.clock, self.timeline)
        self.judge, self._chance = Judge(self), self.chance("order")
        self.wires = Wires(self)
        # A sample for the books takes as long as a hundred ticks, and decides nothing.
        settings = replace(SETTINGS, sample_seconds=7200, events_url="")
        self.host = LocalHost(App(settings, self.wires.ports()), world.host.hub)
        self.app_back_at = self._timer_due = self._changed_at = world.clock.now()
        # Pods have been added or nodes lost, so that a cluster which cannot grow may be full.
        self.has_outgrown = self._is_watching = False
        self._gap, self._seen, self._activities = _SHORTEST_GAP, None, {}
        self.users, self.weather = Users(self), Weather(self)
        self.stateful = Stateful(self)
        self.scene = set_scene(self)
        self.runbook = Runbook(self)
        self.timeline.say(
            "seed", f"{seed} {self.scene.name} {[k for k, v in vars(quirks).items() if v]}"
        )

    def chance(self, purpose):
        """A stream for each purpose, so that a change to one leaves the others as they were."""
        return random.Random(f"{self.seed}/{purpose}")

    def play(self):
        with _listening(self.timeline), self.neighbours.slowing_the_planner():
            try:
                self._storm()
                if not self.timeline.violations:
                    self._calm()
                if self.neighbours.names and not self.timeline.violations:
                    Probe(self).run()
            finally:
                self.dispatcher.kill_stalled()
        self.timeline.counts.update(f"migrations {m['state']}" for m in self.runbook.migrations)
        return self.timeline

    def _storm(self):
        chance, clock, timeline = self.chance("storm"), self.world.clock, self.timeline
        self.wires.faults = chance.sample(FAULTS, chance.randint(1, len(FAULTS)))
        self.wires.rate = chance.choice((0.0005, 0.002, 0.005))
        self.wires.sore_spots = chance.sample(SORE_SPOTS, chance.choice((0, 1, 1, 2)))
        seconds = chance.choice((2, 2, 3)) * 3600
        for happen, times in (
            (self.users.change_workloads, chance.randint(3, 9)),
            (self.users.strike, chance.randint(0, 3)),
            (self.weather.strike, chance.randint(0, 3)),
        ):
            for _ in range(times):
                timeline.after(chance.uniform(0, seconds - 1), happen)
        self.stateful.plan(seconds - 1)
        self.neighbours.move_in(within=seconds / 2)
        end, meddling = clock.now() + timedelta(seconds=seconds), chance.choice((0.02, 0.06, 0.12))
        while clock.now() < end and not timeline.violations:
            acts = timeline.counts["acts"]
            self._round(_LONGEST_GAP)
            # The worst moments are those just after the app has done something.
            if timeline.counts["acts"] > acts and chance.random() < meddling * 3:
                self._meddle()
            if chance.random() < 0.4:
                self.runbook.look(is_calm=False)

    def meddle_soon(self):
        """An act is in doubt, and the world moves on."""
        if self._chance.random() < 0.5:
            self.timeline.after(self._chance.choice((0, 5, 70)), self._meddle)

    def _meddle(self):
        if self.wires.rate:
            users = self.users
            self._chance.choice((users.strike, self.weather.strike, users.change_workloads))()

    def _calm(self):
        clock, timeline = self.world.clock, self.timeline
        timeline.say("calm", "the faults stop")
        self.wires.rate, self.world.cloud.faults, self.app_back_at = 0, Faults(), clock.now()
        self.users.calm_down()
        self.weather.calm_down()
        self.stateful.calm_down()
        self.neighbours.move_out()
        lasting = {"spec": {"template": {"spec": {"expireAfter": "Never"}}}}
        self.world.kubectl.patch("NodePool", "default", lasting)
        # No pod may then be moved, yet pods must run and empty nodes go.
        may_stay_closed = self.scene.is_elastic and not self.scene.empty_nodes_wait
        if may_stay_closed and self.chance("calm").random() < 0.2:
            timeline.counts["calms outside the windows"] += 1
            self._settle(windows=[_AFTER_THE_CALM])
        self._settle(windows=[])

    def _settle(self, windows):
        clock, timeline = self.world.clock, self.timeline
        timeline.say("calm", f"the windows are {windows}")
        self.users.amend_policy({"maintenance": {"windows": windows, "freezes": []}})
        end, acts, acted_at = clock.now() + _MENDS_WITHIN, timeline.counts["acts"], clock.now()
        while not timeline.violations:
            self._round(_LONGEST_CALM_GAP if self.runbook.is_done else _LONGEST_GAP)
            self.runbook.look(is_calm=True)
            if acts != timeline.counts["acts"]:
                acts, acted_at = timeline.counts["acts"], clock.now()
            is_still, is_late = clock.now() >= acted_at + _STILL_FOR, clock.now() >= end
            if not (is_still or is_late):
                continue
            if not (left := list(aftermath.left_over(self))) and is_still:
                return
            if is_late:
                timeline.violate(*(left or [("moves-cease", f"the last act was at {acted_at}")])[0])

    def run_until(self, done, seconds, longest_gap=_LONGEST_GAP):
        """Whether that came about in time, with no rule broken on the way."""
        end, self._gap = self.world.clock.now() + timedelta(seconds=seconds), _SHORTEST_GAP
        while not self.timeline.violations and self.world.clock.now() < end:
            if done():
                return True
            self._round(longest_gap)
        return False

    def let_nodes_boot(self):
        while at := self._cluster.next_change():
            self._jump_to(at)

    def _round(self, longest_gap):
        """Jumps to the next event, and runs whatever of the app is then due."""
        now = self.world.clock.now()
        wakes = max(now + timedelta(seconds=self._gap), self.app_back_at)
        self._jump_to(
            min(filter(None, (wakes, self.timeline.next_at, self._cluster.next_change())))
        )
        self.timeline.play_due()
        self.let_world_react()
        while self.world.arm.events:
            self.weather.post(self.world.arm.events.pop(0))
        if self.world.clock.now() >= self.app_back_at:
            self._run_functions()
            self.let_world_react()
        self.judge.look_around()
        seen = (self.api.version, len(self.world.cloud.operations), self.timeline.counts["acts"])
        self._gap = min(self._gap * 3, longest_gap) if seen == self._seen else _SHORTEST_GAP
        self._seen = seen

    def _jump_to(self, at):
        self.world.clock.sleep(max((at - self.world.clock.now()).total_seconds(), 0))
        self.let_world_react()

    def let_world_react(self):
        for _ in range(20):
            version = self.api.version
            self._cluster.step()
            if version == self.api.version:
                return

    def _run_functions(self):
        host, jobs = self.host, []
        if self.world.clock.now() >= self._timer_due:
            self._timer_due = host.next_timer(self.world.clock.now())
            self.dispatcher.start("timer", host.fire_timer)
        for function, name in _QUEUES.items():
            collect = SimpleNamespace(submit=lambda work, name=name: jobs.append((name, work)))
            host.work(function, collect)
        if watches := host.hub.queues["nodesmith-watch"]:
            watches.clear()
            self._is_watching = True
        if self._is_watching:
            jobs.append(("watch", self._watch))
        self._chance.shuffle(jobs)
        for name, work in jobs:
            self.dispatcher.start(name, work, partial(self._deliver_again, name, work))
        for instance in list(host.hub.running.values()):
            earlier = self._activities.get(instance.id)
            # An activity that takes long is delivered a second time.
            if earlier not in self.dispatcher.stalled or self._chance.random() < 0.3:
                run = self.dispatcher.start(instance.name, partial(self._advance, instance))
                self._activities[instance.id] = run

    def _watch(self):
        self._is_watching = self.host.app.look_at(self.world.cluster.id)

    def _deliver_again(self, name, work):
        self.timeline.after(10, lambda: self.dispatcher.start(name, work))

    def _advance(self, instance):
        hub = self.host.hub
        while hub.running.get(instance.id) is instance and hub.advance(instance, self.host.invoke):
            pass


def _is_on_sale(size, sizes):
    """Few sizes make planning quick. The stand-in for NAP needs every D of the fifth generation."""
    name = size.removeprefix("Standard_")
    return name in sizes or (name[0] == "D" and name[1:].removesuffix("s_v5").isdecimal())


def _is_needed(world, quota):
    return quota.endswith(("cores", "Cores")) or any(
        s.family == quota for s in world.cloud.sizes.values()
    )


def _pace(chance):
    joins = chance.choice((40, 90, 200))
    return Pace(
        vm_joins=joins,
        launch_ends=joins + chance.choice((-20, 15, 60)),
        deletion=chance.choice((20, 60, 180)),
        cluster_update=chance.choice((180, 600)),
    )


@contextmanager
def _listening(timeline):
    class Listener(logging.Handler):
        def emit(self, record):
            if record.exc_info:
                timeline.violate("no-defect", self.format(record))
            elif SECRET in (message := record.getMessage()):
                timeline.violate("no-secrets", message)
            elif "the loop is running" not in message:
                timeline.say("log", message)

    log = logging.getLogger("nodesmith")
    before = log.level, log.propagate, log.handlers
    log.propagate, log.handlers = False, [Listener()]
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        level, log.propagate, log.handlers = before
        log.setLevel(level)
