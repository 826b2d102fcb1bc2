"""The function app, wired as in production, on a real control plane and the real Azure SDKs."""

import json
import logging
import os
import secrets
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import urllib3

from nodesmith.adapters.clock import SystemClock
from nodesmith.adapters.files import built_in_catalog
from nodesmith.api.app import connect
from nodesmith.control.ports import KubernetesError
from nodesmith.control.settings import read_settings
from nodesmith.model.catalog import VmSize
from nodesmith.sandbox import cluster_setup, fixtures
from nodesmith.sandbox.arm.behaviour import Pace, Quirks
from nodesmith.sandbox.arm.cloud import Cloud
from nodesmith.sandbox.arm.replies import Reply
from nodesmith.sandbox.arm.resources import Cluster
from nodesmith.sandbox.arm.routes import PRICES_PATH, Routes
from nodesmith.sandbox.kubectl import Kubectl, path_of
from nodesmith.sandbox.kubelet import Kubelets
from nodesmith.sandbox.nap import Nap
from nodesmith.sandbox.real import servers
from nodesmith.sandbox.real.azurite import azurite
from nodesmith.sandbox.real.certificates import make_certificates
from nodesmith.sandbox.real.control_plane import ControlPlane, control_plane
from nodesmith.sandbox.tenant import AUDIENCE, TENANT, Tenant
from nodesmith.sandbox.world import World

_STEP_SECONDS = 0.25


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
        super().__init__(app, arm, cluster, Kubectl(plane.api()), tenant)
        self.plane = plane
        # What points another process, such as the `nodesmith` command, at this world.
        self.environment = environment
        self.folder = plane.kubeconfig.parent
        self.app_url = ""
        self.nap = Nap(arm.cloud, cluster, Kubectl(plane.api()))
        self._watch: threading.Thread | None = None
        # While this is cleared, the kubelets stand still.
        self.kubelets_run = threading.Event()
        self.kubelets_run.set()

    def let_time_pass(self) -> None:
        time.sleep(_STEP_SECONDS)

    def send(self, method: str, path: str, headers: dict[str, str], data: bytes) -> Reply:
        response = urllib3.request(
            method, self.app_url + path, body=data, headers=headers, retries=False, timeout=60
        )
        return Reply(response.status, json.loads(response.data or "null"), dict(response.headers))

    def watch(self, timer_is_due: bool) -> None:
        """Like the real host, it does not start a timer's function while that still runs."""
        if timer_is_due and not (self._watch and self._watch.is_alive()):
            arguments = ("watch_launches",)
            self._watch = threading.Thread(target=self.host.fire_timer, args=arguments, daemon=True)
            self._watch.start()


@contextmanager
def real_world(
    pace: Pace, settings: Mapping[str, str], crds: Path | None = None, sizes: Sequence[VmSize] = ()
) -> Iterator[RealWorld]:
    definitions = cluster_setup.karpenter_crds(crds)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nodesmith-")))
        tls = make_certificates(folder)
        storage = stack.enter_context(azurite(folder))
        plane = stack.enter_context(control_plane(folder, tls))

        arm = Routes(Cloud(SystemClock(), sizes or built_in_catalog().sizes, pace, Quirks()))
        cluster = arm.cloud.add_cluster("sandbox")
        cluster.kubeconfig = plane.kubeconfig_for({"exec": {"command": "kubelogin"}}).encode()
        arm_token, secret = secrets.token_hex(16), secrets.token_hex(16)
        tenant = Tenant(SystemClock())
        arm.base_url = stack.enter_context(
            servers.serving(servers.arm_handler(arm, arm_token, tenant), tls)
        )
        identity = servers.identity_handler(secret, arm_token, plane.app_token, tenant)
        environment = {
            "IDENTITY_ENDPOINT": stack.enter_context(servers.serving(identity)),
            "IDENTITY_HEADER": secret,
            "NODESMITH_ARM_URL": arm.base_url,
            "NODESMITH_PRICES_URL": arm.base_url + PRICES_PATH,
            "NODESMITH_AUTHORITY_URL": arm.base_url,
            "NODESMITH_TENANT_ID": TENANT,
            "NODESMITH_API_AUDIENCE": AUDIENCE,
            "NODESMITH_CA_FILE": str(tls.ca),
            "NODESMITH_STORAGE_CONNECTION_STRING": storage,
            # Blanked, so that nothing in the user's own environment leads to the real Azure.
            "NODESMITH_STORAGE_URL": "",
            "AZURE_FEDERATED_TOKEN_FILE": "",
            "AZURE_SUBSCRIPTION_ID": cluster.id.subscription,
            **settings,
        }
        # azure-identity takes its endpoint from the process's environment only.
        stack.enter_context(mock.patch.dict(os.environ, environment))

        world = RealWorld(arm, cluster, tenant, plane, environment)
        world.app_url = stack.enter_context(servers.serving(servers.app_handler(world.host)))
        environment["NODESMITH_API_URL"] = world.app_url
        kubectl = world.kubectl
        kubectl.apply(cluster_setup.ROLE, cluster_setup.MIGRATION_ROLE)
        kubectl.apply(*definitions, *fixtures.node_agents())
        kubelets = Kubelets(arm.cloud, cluster, Kubectl(plane.api()))
        for step in (kubelets.tend_nodes, kubelets.run_pods, world.nap.step):
            stack.enter_context(_in_background(step, world.kubelets_run))

        def is_up() -> bool:
            paths = (path_of(kind) for kind in ("NodePool", "AKSNodeClass", "CapacityBuffer"))
            served = all(kubectl.rest.send("GET", path, tolerate=(404, 429)) for path in paths)
            return served and len(kubectl.all("Pod", "status.phase=Running")) > 0

        world.run_until(is_up, within=120, with_app=False)
        kubectl.apply(fixtures.NODE_CLASS)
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
