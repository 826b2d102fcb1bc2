"""Three autoscaled pools move to NAP over HTTP, through a pause, a restart and an approval."""

from typing import Any

from nodesmith.model.maintenance import Disruption
from nodesmith.sandbox import fixtures, scenes
from nodesmith.sandbox.host import LocalHost
from nodesmith.sandbox.stories.story import Story, expect

_REQUEST = {"cluster": "demo", "to": "nap", "waveSize": 2}
_UNTOLD = ("step-done", "start")


class MigrateStory(Story):
    _name, _heard = "", 0

    def play(self) -> None:
        world = self._world
        self._chapter("Three pools run under the cluster autoscaler. The goal is NAP.")
        world.grant("migrations")
        world.register("observe", disruption=Disruption(canary="1m"))
        scenes.three_pools(world, starts_in=20)
        before = self._status()
        self._say(
            f"{before.running} pods run on {before.nodes} nodes, for ${before.usd_per_hour:.3f}/h"
        )
        plan = self._check()

        self._chapter("A runbook starts it: POST /api/migrations.")
        body = _REQUEST | {"plan": plan["id"]}
        reply = world.ask("POST", "migrations", body, idempotency_key="CHG-1042")
        expect(reply.status == 202, f"the start was refused: {reply.body}")
        self._name = reply.body["id"]
        self._say(f"202 Accepted, Location: /api/migrations/{self._name}")
        self._wait_for(lambda: self._follow()["pools"][0]["drained"] == 1)

        self._chapter("The operator pauses it, and the function app is redeployed.")
        self._order("pause", until="paused")
        world.host, nodes = LocalHost(world.app, world.host.hub), self._status().nodes
        world.run(900)
        expect(self._follow()["state"] == "paused", "it should stay paused")
        self._say(f"Nothing has been drained for a quarter of an hour; {nodes} nodes serve")
        status = self._order("resume", until="awaiting-approval")

        self._chapter("Deleting a pool cannot be undone, so it waits for an approval of that plan.")
        self._order("approve", until="succeeded", body={"plan": status["approval"]["plan"]})
        after = self._status()
        expect(list(world.cluster.pools) == ["system"], "only the system pool should stay")
        expect(after.running == before.running and not after.pending, "every pod should run")
        self._say(
            f"{after.running} pods run on {after.nodes} nodes, for ${after.usd_per_hour:.3f}/h"
        )
        self._chapter("Done: no budget was broken, and every Service was served throughout.")

    def _check(self) -> dict[str, Any]:
        world = self._world
        self._chapter("The preflight changes nothing, and finds a trap.")
        world.kubectl.apply(fixtures.pod_budget("api", minAvailable=1))
        world.run(5)
        blockers = world.ask("POST", "migrations", _REQUEST | {"dryRun": True}).body["blockers"]
        expect([each["code"] for each in blockers] == ["pdb"], "the budget should block it")
        self._say(f"Blocker: {blockers[0]['reason']} {blockers[0]['fix']}")
        world.kubectl.delete("PodDisruptionBudget", "api")
        plan: dict[str, Any] = world.ask("POST", "migrations", _REQUEST | {"dryRun": True}).body
        expect(not plan["blockers"], "nothing should block it now")
        irreversible = sum(step["irreversible"] for step in plan["steps"])
        self._say(f"Without that budget: {len(plan['steps'])} steps, {irreversible} irreversible")
        return plan

    def _order(self, verb: str, until: str, body: Any = None) -> dict[str, Any]:
        reply = self._world.ask("POST", f"migrations/{self._name}/{verb}", body)
        expect(reply.status == 202, f"{verb} was refused: {reply.body}")
        self._wait_for(lambda: self._follow()["state"] == until)
        return self._follow()

    def _follow(self) -> dict[str, Any]:
        world, path = self._world, f"migrations/{self._name}"
        for entry in world.ask("GET", f"{path}/journal?after={self._heard}").body["entries"]:
            self._heard = entry["number"]
            expect(entry["code"] != "halted", entry["message"])
            if entry["code"] not in _UNTOLD:
                self._say(entry["message"])
        for each in world.kubectl.all("EndpointSlice"):
            is_served = any(endpoint["conditions"]["ready"] for endpoint in each["endpoints"])
            expect(is_served, f"Service {each['metadata']['name']} went dark")
        for each in world.kubectl.all("PodDisruptionBudget"):
            is_kept = each["status"]["currentHealthy"] >= each["status"]["desiredHealthy"]
            expect(is_kept, f"budget {each['metadata']['name']} was broken")
        status: dict[str, Any] = world.ask("GET", path).body
        return status
