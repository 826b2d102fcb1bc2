"""The function app, wired as in production, on a real control plane and the real Azure SDKs."""

import logging
import os
import secrets
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import urllib3

from nodesmith.adapters.clock import SystemClock
from nodesmith.adapters.files import built_in_catalog
from nodesmith.adapters.kubernetes import KubernetesCluster
from nodesmith.adapters.shipped import shipped_roles
from nodesmith.api.app import connect
from nodesmith.control.ports import KubernetesError
from nodesmith.control.settings import read_settings
from nodesmith.model.catalog import VmSize
from nodesmith.sandbox import cluster_setup, fixtures
from nodesmith.sandbox.arm.authority import APP_PRINCIPAL
from nodesmith.sandbox.arm.behaviour import Pace, Quirks
from nodesmith.sandbox.arm.cloud import Cloud
from nodesmith.sandbox.arm.replies import Reply
from nodesmith.sandbox.arm.resources import Cluster
from nodesmith.sandbox.arm.routes import PRICES_PATH, Routes
from nodesmith.sandbox.host import LocalHost, body_of
from nodesmith.sandbox.kubectl import Kubectl
from nodesmith.sandbox.kubelet import Kubelets
from nodesmith.sandbox.nap import Nap
from nodesmith.sandbox.real import servers
from nodesmith.sandbox.real.azurite import azurite
from nodesmith.sandbox.real.certificates import make_certificates
from nodesmith.sandbox.real.control_plane import ControlPlane, control_plane
from nodesmith.sandbox.tenant import AUDIENCE, TENANT, Tenant
from nodesmith.sandbox.world import World

_STEP_SECONDS = 0.25
_OPERATOR_CLIENT = "44444444-4444-4444-4444-444444444444"


class RealWorld(World):
    def __init__(
        self,
        arm: Routes,
        cluster: Cluster,
        tenant: Tenant,
        plane: ControlPlane,
        environment: dict[str, str],
    ) -> None:
        app = connect(read_settings(environment))
        self.operator_environment = {"NODESMITH_CLIENT_ID": _OPERATOR_CLIENT}
        operator = connect(read_settings(environment | self.operator_environment), as_operator=True)
        super().__init__(app, operator, arm, cluster, Kubectl(plane.api()), tenant)
        self.plane = plane
        # What points another process, such as the `nodesmith` command, at this world.
        self.environment = environment
        self.folder = plane.kubeconfig.parent
        self.app_url = ""
        self.nap = Nap(arm.cloud, cluster, Kubectl(plane.api()))
        # While this is cleared, the kubelets stand still.
        self.kubelets_run = threading.Event()
        self.kubelets_run.set()

    def grant(self, *roles: str) -> None:
        """Returns once the API server's own cache has heard of it."""
        if self.roles == {*roles}:
            return
        changed = self.roles ^ {*roles}
        super().grant(*roles)
        shipped, admin = shipped_roles(), KubernetesCluster(self.plane.api())
        granted = [access for role in roles for access in shipped.accesses(role)]
        for access in (list(shipped.accesses(role))[-1] for role in changed):
            is_in_force = partial(_answers, admin, access, access in granted)
            self.run_until(is_in_force, 30, with_app=False)

    def restart_app(self) -> None:
        """As in a deployment: only what is in storage is left."""
        self.app = connect(self.app.settings)
        keys = self.host.function_key, self.host.event_grid_key
        host = LocalHost(self.app, self.host.hub)
        host.function_key, host.event_grid_key = keys
        self.host = host

    def let_time_pass(self) -> None:
        time.sleep(_STEP_SECONDS)

    def send(self, method: str, path: str, headers: dict[str, str], data: bytes) -> Reply:
        response = urllib3.request(
            method, self.app_url + path, body=data, headers=headers, retries=False, timeout=60
        )
        own = dict(response.headers)
        return Reply(response.status, body_of(response.data, own), own)

    def watch(self) -> None:
        if self.host.hub.queues["nodesmith-watch"]:
            threading.Thread(target=self.host.work, args=("watch_launches",), daemon=True).start()


def _answers(cluster: KubernetesCluster, access: dict[str, str], allowed: bool) -> bool:
    return cluster.allows(APP_PRINCIPAL, access) == allowed


@contextmanager
def real_world(
    pace: Pace,
    settings: Mapping[str, str],
    crds: Path | None = None,
    sizes: Sequence[VmSize] = (),
    with_karpenter_crds: bool = True,
) -> Iterator[RealWorld]:
    definitions = cluster_setup.karpenter_crds(crds) * with_karpenter_crds
    definitions += cluster_setup.add_on_crds()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nodesmith-")))
        tls = make_certificates(folder)
        storage = stack.enter_context(azurite(folder))
        plane = stack.enter_context(control_plane(folder, tls))

        arm = Routes(Cloud(SystemClock(), sizes or built_in_catalog().sizes, pace, Quirks()))
        cluster = arm.cloud.add_cluster("sandbox")
        cluster.kubeconfig = plane.kubeconfig_for({"exec": {"command": "kubelogin"}}).encode()
        cluster.admin_kubeconfig = plane.kubeconfig.read_bytes()
        secret, tenant = secrets.token_hex(16), Tenant(SystemClock())
        identities = {
            "": servers.Identity(APP_PRINCIPAL, secrets.token_hex(16), plane.app_token),
            _OPERATOR_CLIENT: servers.Identity("", secrets.token_hex(16), plane.admin_token),
        }
        arm.base_url = stack.enter_context(
            servers.serving(servers.arm_handler(arm, identities.values()), tls)
        )
        identity = servers.identity_handler(secret, identities, tenant)
        environment = {
            "IDENTITY_ENDPOINT": stack.enter_context(servers.serving(identity)),
            "IDENTITY_HEADER": secret,
            "NODESMITH_ARM_URL": arm.base_url,
            "NODESMITH_PRICES_URL": arm.base_url + PRICES_PATH,
            "NODESMITH_AUTHORITY_URL": stack.enter_context(
                servers.serving(servers.tenant_handler(tenant))
            ),
            "NODESMITH_EVENTS_URL": arm.base_url + servers.EVENTS_PATH,
            "NODESMITH_PRINCIPAL_ID": APP_PRINCIPAL,
            "NODESMITH_TENANT_ID": TENANT,
            "NODESMITH_API_AUDIENCE": AUDIENCE,
            "NODESMITH_CA_FILE": str(tls.ca),
            "NODESMITH_STORAGE_CONNECTION_STRING": storage,
            # It also saves the SDKs a search of the environment on every request.
            "no_proxy": ",".join(
                filter(None, [urllib.request.getproxies().get("no"), "127.0.0.1"])
            ),
            # Blanked, so that nothing in the user's own environment leads to the real Azure.
            "NODESMITH_STORAGE_URL": "",
            "NODESMITH_CLIENT_ID": "",
            "NODESMITH_OTLP_URL": "",
            "AZURE_CLIENT_ID": "",
            "AZURE_FEDERATED_TOKEN_FILE": "",
            "AZURE_SUBSCRIPTION_ID": cluster.id.subscription,
            **settings,
        }
        # azure-identity takes its endpoint from the process's environment only.
        stack.enter_context(mock.patch.dict(os.environ, environment))

        world = RealWorld(arm, cluster, tenant, plane, environment)
        world.app_url = stack.enter_context(
            servers.serving(servers.app_handler(lambda: world.host))
        )
        environment["NODESMITH_API_URL"] = world.app_url
        kubectl = world.kubectl
        kubectl.apply(*definitions, *fixtures.node_agents())
        kubelets = Kubelets(arm.cloud, cluster, Kubectl(plane.api()))
        for step in (kubelets.tend_nodes, kubelets.run_pods, world.nap.step):
            stack.enter_context(_in_background(step, world.kubelets_run))

        def is_up() -> bool:
            served = kubectl.serves(definitions)
            return served and len(kubectl.all("Pod", "status.phase=Running")) > 0

        world.run_until(is_up, within=120, with_app=False)
        kubectl.apply(*[fixtures.NODE_CLASS] * with_karpenter_crds)
        yield world


@contextmanager
def _in_background(step: Callable[[], None], running: threading.Event) -> Iterator[None]:
    stop = threading.Event()

    def work() -> None:
        took = 0.0
        # It shares the interpreter with the app, which a real kubelet would not slow down.
        while not stop.wait(max(_STEP_SECONDS, min(took, 1))):
            start = time.monotonic()
            try:
                if running.is_set():
                    step()
            except KubernetesError as error:
                logging.getLogger(__name__).debug("the next step tries again: %s", error)
            took = time.monotonic() - start

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
