"""Everything in one process, on a virtual clock: an hour takes about a second."""

from datetime import datetime

from nodesmith.adapters.files import built_in_catalog
from nodesmith.adapters.kubernetes import KubernetesCluster
from nodesmith.api.app import App
from nodesmith.control.backoff import Backoff
from nodesmith.control.ports import Metric, Ports
from nodesmith.control.settings import Settings
from nodesmith.model.policy import ClusterId
from nodesmith.sandbox import cluster_setup, fixtures
from nodesmith.sandbox.arm.authority import APP_PRINCIPAL
from nodesmith.sandbox.arm.behaviour import Pace, Quirks
from nodesmith.sandbox.arm.cloud import Cloud
from nodesmith.sandbox.arm.resources import Cluster
from nodesmith.sandbox.arm.routes import Routes
from nodesmith.sandbox.granting import grant
from nodesmith.sandbox.kubectl import Kubectl
from nodesmith.sandbox.kubelet import Kubelets
from nodesmith.sandbox.nap import Nap
from nodesmith.sandbox.simulated.api_server import ApiServer, AsUser, Informer
from nodesmith.sandbox.simulated.azure import DirectAks, DirectCompute
from nodesmith.sandbox.simulated.clock import VirtualClock
from nodesmith.sandbox.simulated.controllers import Controllers
from nodesmith.sandbox.simulated.store import MemoryStore
from nodesmith.sandbox.tenant import AUDIENCE, TENANT, Tenant
from nodesmith.sandbox.world import World

_STEP_SECONDS = 5
SETTINGS = Settings(
    tenant_id=TENANT,
    api_audience=AUDIENCE,
    principal_id=APP_PRINCIPAL,
    events_url="https://events.invalid/api/events",
)


class SimulatedCluster:
    def __init__(self, cloud: Cloud, name: str) -> None:
        self._cloud = cloud
        self.in_azure: Cluster = cloud.add_cluster(name)
        self.api = ApiServer(cloud.clock)
        self.kubectl = Kubectl(self.api)
        self.kubectl.apply(*cluster_setup.karpenter_crds(None))
        self.kubectl.apply(fixtures.NODE_CLASS, *fixtures.node_agents())
        informer = Informer(self.api)
        self._kubelets = Kubelets(cloud, self.in_azure, informer)
        self._controllers = Controllers(self.api)
        self.nap = Nap(cloud, self.in_azure, informer)
        self._pods_run_at = -1

    def step(self) -> None:
        self.nap.step()
        self._kubelets.tend_nodes()
        now, waiting = self._cloud.clock.now(), self._kubelets.pods.waiting.values()
        if self._pods_run_at != self.api.version or any(until <= now for until in waiting):
            self._pods_run_at = self.api.version
            self._kubelets.run_pods()
        self._controllers.step()

    def next_change(self) -> datetime | None:
        """When Azure or a kubelet next does something by itself."""
        cloud = self._cloud
        ends = (each.ends_at for each in cloud.operations.values() if each.status == "InProgress")
        coming = (at for at in (*ends, *self._kubelets.due_times()) if at > cloud.clock.now())
        return min(coming, default=None)


class SimulatedWorld(World):
    def __init__(self, quirks: Quirks | None = None, settings: Settings | None = None) -> None:
        clock = VirtualClock()
        cloud = Cloud(clock, built_in_catalog().sizes, Pace(), quirks or Quirks())
        arm, self.store = Routes(cloud), MemoryStore(clock)
        main = SimulatedCluster(cloud, "demo")
        self.clusters = {main.in_azure.id: main}

        tenant = Tenant(clock)
        # What has gone to an OpenTelemetry collector.
        self.exported: list[Metric] = []

        def ports(principal: str) -> Ports:
            def aks(cluster: ClusterId) -> DirectAks:
                backoff = Backoff(self.store, clock, cluster.subscription)
                return DirectAks(arm, str(cluster), backoff, principal)

            def compute(subscription: str) -> DirectCompute:
                root = f"/subscriptions/{subscription}/providers/Microsoft.Compute"
                return DirectCompute(arm, root, Backoff(self.store, clock, subscription), principal)

            def kubernetes(cluster: ClusterId) -> KubernetesCluster:
                api = self.clusters[cluster].api
                return KubernetesCluster(AsUser(api, principal) if principal else api)

            outlets = (arm.published.extend, self.exported.extend)
            return Ports(clock, self.store, kubernetes, aks, compute, tenant.keys, *outlets)

        settings = settings or SETTINGS
        app, operator = App(settings, ports(APP_PRINCIPAL)), App(settings, ports(""))
        super().__init__(app, operator, arm, main.in_azure, main.kubectl, tenant)
        self.nap = main.nap
        main.step()

    def add_cluster(self, name: str) -> SimulatedCluster:
        """Another one in the same subscription, in which the app may provision."""
        added = SimulatedCluster(self.cloud, name)
        self.clusters[added.in_azure.id] = added
        grant(self.arm, added.kubectl, added.in_azure.id, ["provision"])
        return added

    def watch(self) -> None:
        """One look for each step, since on this clock nothing else moves while a function runs."""
        self.host.hub.queues["nodesmith-watch"].clear()
        for cluster in self.clusters:
            self.app.look_at(cluster)

    def let_time_pass(self) -> None:
        self.clock.sleep(_STEP_SECONDS - self.clock.now().timestamp() % _STEP_SECONDS)
        for cluster in self.clusters.values():
            cluster.step()
