"""Runs the app's functions one at a time, and lets any of them stall or die at any call.

Each run is a greenlet, which goes on only when it is told to, so the seed decides the order.
"""

import asyncio
import json
import traceback
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from greenlet import getcurrent, greenlet

from nodesmith.errors import NodesmithError
from nodesmith.sandbox.host import app_folder
from tests.support.worlds import Crash

_HOURS, _MINUTES, _SECONDS = map(
    int, json.loads((app_folder() / "host.json").read_text())["functionTimeout"].split(":")
)
TIME_OUT = timedelta(hours=_HOURS, minutes=_MINUTES, seconds=_SECONDS)
_TIMER_STEP = 10


@dataclass(eq=False)
class Run:
    name: str
    started_at: datetime
    # Of its instance's clock.
    skew: timedelta
    task: greenlet
    calls: int = 0
    has_acted: bool = False
    is_dead: bool = False
    # The truth as it was before each stall, with the number of calls made by then.
    earlier: list = field(default_factory=list)
    failed_read: str = ""
    # By the last part of their names: the blobs that it has read or written.
    blobs: dict = field(default_factory=dict)
    # By agent pool: the VMs that it had when the run last listed them.
    machines: dict = field(default_factory=dict)
    marked: set = field(default_factory=set)
    # What its background threads do while it computes.
    timers: list = field(default_factory=list)
    has_planned: bool = False


class Dispatcher:
    def __init__(self, clock, timeline):
        self._clock, self._timeline = clock, timeline
        self.current, self.stalled, self.skew = None, [], timedelta(0)

    def start(self, name, work, failed=lambda: None):
        self._timeline.counts["runs"] += 1
        name = f"{name}#{self._timeline.counts['runs']}"
        task = greenlet(lambda: self._execute(name, work, failed))
        self._resume(run := Run(name, self._clock.now(), self.skew, task))
        return run

    def stall(self, seconds):
        run = self.current
        self.stalled.append(run)
        self._timeline.after(seconds, lambda: run in self.stalled and self._resume(run))
        # A thread has one running event loop, and the next run brings its own.
        loop = asyncio._get_running_loop()
        asyncio._set_running_loop(None)
        getcurrent().parent.switch()
        asyncio._set_running_loop(loop)
        self.stalled.remove(run)
        if run.is_dead or self._clock.now() - run.started_at >= TIME_OUT:
            self.kill()

    def compute(self, seconds):
        """Unlike in a stall, the run's own timers go on."""
        run = self.current
        for _ in range(seconds // _TIMER_STEP):
            self.stall(_TIMER_STEP)
            for action in run.timers:
                action()

    def kill(self):
        """Each further call dies too, so that no `finally` has any effect."""
        self.current.is_dead = True
        raise Crash

    def kill_stalled(self):
        for run in list(self.stalled):
            run.is_dead = True
            self._resume(run)

    def _resume(self, run):
        self.current = run
        run.task.switch()
        self.current = None

    def _execute(self, name, work, failed):
        try:
            work()
        except (Crash, NodesmithError):
            failed()
        except Exception:
            self._timeline.violate("no-defect", f"{name}: {traceback.format_exc()}")


class SkewedClock:
    def __init__(self, clock, dispatcher):
        self._clock, self._dispatcher = clock, dispatcher
        self.sleep = clock.sleep

    @contextmanager
    def every(self, _seconds, action):
        timers = self._dispatcher.current.timers
        timers.append(action)
        try:
            yield
        finally:
            timers.remove(action)

    def now(self):
        run = self._dispatcher.current
        return self._clock.now() + (run.skew if run else self._dispatcher.skew)
