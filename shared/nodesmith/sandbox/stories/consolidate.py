"""A cluster that is too large waits for its window, shrinks without an outage, and holds still."""

from datetime import timedelta

from nodesmith.control.entries import Entry
from nodesmith.control.review_record import last_review
from nodesmith.model.labels import DO_NOT_DISRUPT
from nodesmith.model.maintenance import Maintenance, Window
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.pod_runner import STARTS_IN
from nodesmith.sandbox.stories.story import Story, expect

_WINDOW = Window("09:30", "11:00", ("Mon",), "Europe/London")


class ConsolidateStory(Story):
    def play(self) -> None:
        world = self._world
        self._chapter("Monday 09:00. A batch job has ended, and left four large nodes behind.")
        self._set_the_scene()
        before, nodes = self._status().usd_per_hour, self._nodes()
        self._say(f"6 pods run on {len(nodes)} nodes, for ${before:.3f}/h")
        self._say(
            "web has a PodDisruptionBudget, api one replica, and report must not be disrupted"
        )

        self._chapter("The maintenance window is Monday 09:30 to 11:00, Europe/London.")
        self._run_to(minutes=29)
        expect(self._nodes() == nodes and not world.agenda().journal, "nothing may move before it")
        self._show_the_queue()

        self._chapter("The window opens.")
        self.TOLD = ("ready", "deleting")
        world.on_entry = self._hear
        self._run_to(minutes=60)
        after, moved = self._status(), world.agenda().journal
        expect(after.running == 6 and not world.agenda().drains, "every pod should run")
        expect(after.usd_per_hour < before / 2, "the cost should more than halve")
        self._say(f"The same pods run on {after.nodes} node(s), for ${after.usd_per_hour:.3f}/h")

        self._chapter("The window stays open for another hour.")
        self._run_to(minutes=120)
        expect(world.agenda().journal == moved, "no further move should be made")
        self._say("No further move was made")
        saved = f"${before - after.usd_per_hour:.3f}/h saved"
        self._chapter(f"Done: {saved}, and Service api never lost its last ready endpoint.")

    def _set_the_scene(self) -> None:
        world, kubectl = self._world, self._world.kubectl
        kubectl.apply(fixtures.CONSOLIDATING_POOL, fixtures.deployment("batch", 4, cpu="12"))
        world.register("provision", maintenance=Maintenance(windows=(_WINDOW,)))
        self._wait_for(lambda: len(world.user_pods("Running")) == 4)
        kubectl.apply(
            fixtures.deployment("web", 3, cpu="1"),
            fixtures.pod_budget("web", maxUnavailable=1),
            fixtures.annotated(fixtures.deployment("api", 1, cpu="1"), {STARTS_IN: "40"}),
            fixtures.service("api"),
            fixtures.deployment("cache", 1, cpu="500m"),
        )
        self._wait_for(lambda: len(world.user_pods("Running")) == 9)
        kubectl.scale("batch", 0)
        report = fixtures.deployment("report", 1, cpu="12")
        kubectl.apply(fixtures.annotated(report, {DO_NOT_DISRUPT: "true"}))
        self._wait_for(lambda: len(world.user_pods()) == len(world.user_pods("Running")) == 6)

    def _show_the_queue(self) -> None:
        review = last_review(self._world.store, self._world.cluster.id).load()
        assert review and review.plan
        plan = review.plan
        target = plan["currentUsdPerHour"] - plan["targetUsdPerHour"]
        self._say(f"{len(plan['moves'])} move(s) are queued, which save ${target:.3f}/h")
        for kept in (kept for kept in plan["kept"] if kept["code"] != "not-managed"):
            self._say(f"{kept['node']} stays: {kept['reason']}")

    def _run_to(self, minutes: int) -> None:
        world, end = self._world, self._start + timedelta(minutes=minutes)

        def is_over() -> bool:
            endpoints = world.kubectl.get("EndpointSlice", "api")["endpoints"]
            expect(any(each["conditions"]["ready"] for each in endpoints), "Service api went dark")
            return world.clock.now() >= end

        self._wait_for(is_over)

    def _hear(self, entry: Entry) -> None:
        expect(not entry.alert, entry.message)
        if entry.code != "drain-done":
            self._say(entry.message)

    def _nodes(self) -> set[str]:
        return {node["metadata"]["name"] for node in self._world.user_nodes()}
