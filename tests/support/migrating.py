"""Driving a migration through the HTTP API, in either world."""

from nodesmith.model.maintenance import Disruption
from nodesmith.sandbox import fixtures
from nodesmith.sandbox.real.world import RealWorld
from tests.support.draining import assert_nothing_left

AT_WORK = ("running", "stopping", "rolling-back")


def prepare(world, mode="observe", maintenance=None, paused=False, **settings):
    quick = {"canary": "1s"} if isinstance(world, RealWorld) else {"canary": "30s"}
    spec = {"maintenance": maintenance} if maintenance else {}
    world.grant(mode, "migrations")
    world.register(mode, disruption=Disruption(**quick | settings), paused=paused, **spec)


def blank(world):
    world.kubectl.delete("NodePool", "default")
    prepare(world)
    return world


def run_workloads(world, *objects):
    wanted = len(world.user_pods()) + sum(each["spec"].get("replicas", 0) for each in objects)
    world.kubectl.apply(*objects)

    def is_settled():
        budgets = world.kubectl.all("PodDisruptionBudget")
        counted = all(each.get("status", {}).get("currentHealthy") for each in budgets)
        return counted and len(world.user_pods("Running")) == wanted

    world.run_until(is_settled, 600, with_app=False)
    world.run(1, with_app=False)


def web(replicas=4, cpu="1", **fields):
    deployment = fixtures.deployment("web", replicas, cpu, **fields)
    return deployment, fixtures.pod_budget("web", maxUnavailable=1), fixtures.service("web")


def post(world, key="key", **request):
    body = {"cluster": world.cluster.id.name, **request}
    return world.ask("POST", "migrations", body, idempotency_key=key)


def check(world, **request):
    reply = post(world, dryRun=True, **request)
    assert reply.status == 200, reply.body
    return reply.body


class Migration:
    def __init__(self, world, key="key", **request):
        reply = post(world, key, **request)
        assert reply.status == 202, reply.body
        self.world, self.id = world, reply.body["id"]
        self.path = f"migrations/{self.id}"

    @property
    def status(self):
        return self.world.ask("GET", self.path).body

    def journal(self, *codes):
        entries = self.world.ask("GET", f"{self.path}/journal").body["entries"]
        return [each["message"] for each in entries if not codes or each["code"] in codes]

    def order(self, verb, expect=202, **body):
        reply = self.world.ask("POST", f"{self.path}/{verb}", body)
        assert reply.status == expect, reply.body
        return reply.body

    def approve(self):
        return self.order("approve", plan=self.status["approval"]["plan"])

    def run_until(self, done):
        def has_come():
            if isinstance(self.world, RealWorld):  # Each look costs several calls to storage.
                self.world.run(1)
            if done(status := self.status):
                return True
            assert status["state"] in AT_WORK, (status["state"], self.journal()[-3:])
            return False

        self.world.run_until(has_come, 900 if isinstance(self.world, RealWorld) else 5 * 3600)
        return self.status

    def settle(self, expect, watch=lambda: None):
        status = self.run_until(lambda status: watch() or status["state"] not in AT_WORK)
        assert status["state"] == expect, self.journal()[-3:]
        return status

    def finish(self, watch=lambda: None, before_approval=lambda steps: None):
        """Gives every approval. Returns the steps that each was for."""
        approved = []
        while True:
            status = self.run_until(lambda status: watch() or status["state"] not in AT_WORK)
            if not status["approval"]:
                assert status["state"] == "succeeded", self.journal()[-3:]
                return approved
            approved.append(status["approval"]["steps"])
            before_approval(approved[-1])
            self.approve()


def availability(world):
    """A watcher that fails as soon as a budget is broken or a Service has no ready endpoint."""

    def watch():
        for budget in world.kubectl.all("PodDisruptionBudget"):
            assert budget["status"]["currentHealthy"] >= budget["status"]["desiredHealthy"], budget
        for each in world.kubectl.all("EndpointSlice", "metadata.namespace=default"):
            assert any(end["conditions"]["ready"] for end in each["endpoints"]), each

    return watch


def counts(world):
    pools = world.cluster.pools.items()
    return {name: len(pool.vms) for name, pool in pools if name != "system"}


def hosts(world, app="web"):
    """For each of its pods: the agent pool that it is in, or "nap"."""
    labels = {n["metadata"]["name"]: n["metadata"]["labels"] for n in world.user_nodes()}
    pods = (p for p in world.user_pods("Running") if p["metadata"]["labels"].get("app") == app)
    return sorted(labels[pod["spec"]["nodeName"]].get("agentpool", "nap") for pod in pods)


def assert_tidy(world):
    world.run_until(lambda: world.agenda().tenure is None, 300)
    assert_nothing_left(world)
    assert not world.kubectl.all("Pod", "metadata.namespace=nodesmith")
    assert not world.user_pods("Pending")
