"""A real Kubernetes control plane: etcd, the API server, the scheduler and the controllers."""

import base64
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from nodesmith.adapters.kube_api import HttpApi
from nodesmith.control.ports import KubernetesError
from nodesmith.sandbox.arm.authority import APP_PRINCIPAL
from nodesmith.sandbox.real.certificates import Certificates
from nodesmith.sandbox.real.processes import LOOPBACK, free_port, listens, running
from nodesmith.sandbox.real.tools import programs


@dataclass(frozen=True)
class ControlPlane:
    server: str
    ca_pem: str
    admin_token: str
    # Of the app's identity, which may do only what RBAC grants.
    app_token: str
    kubeconfig: Path

    def api(self) -> HttpApi:
        return HttpApi.for_server(self.server, self.ca_pem, lambda: self.admin_token)

    def kubeconfig_for(self, user: dict[str, Any]) -> str:
        ca = base64.b64encode(self.ca_pem.encode()).decode()
        cluster = {"server": self.server, "certificate-authority-data": ca}
        return yaml.safe_dump(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "sandbox",
                "clusters": [{"name": "sandbox", "cluster": cluster}],
                "users": [{"name": "sandbox", "user": user}],
                "contexts": [
                    {"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}
                ],
            }
        )


@contextmanager
def control_plane(
    folder: Path, tls: Certificates, controllers: bool = True
) -> Iterator[ControlPlane]:
    binaries, etcd_port, port = programs(), free_port(), free_port()
    etcd = f"http://{LOOPBACK}:{etcd_port}"
    plane = ControlPlane(
        f"https://{LOOPBACK}:{port}",
        tls.ca.read_text(),
        secrets.token_hex(16),
        secrets.token_hex(16),
        folder / "kubeconfig",
    )
    plane.kubeconfig.write_text(plane.kubeconfig_for({"token": plane.admin_token}))
    tokens = folder / "tokens.csv"
    tokens.write_text(
        f"{plane.admin_token},admin,1,system:masters\n{plane.app_token},{APP_PRINCIPAL},2\n"
    )
    api = plane.api()

    def api_is_ready() -> bool:
        with suppress(KubernetesError):
            return listens(port) and api.request("GET", "/readyz")[0] == 200
        return False

    client = [
        f"--kubeconfig={plane.kubeconfig}",
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=500",
        "--kube-api-burst=1000",
    ]
    with ExitStack() as stack:

        def start(name: str, flags: list[str], **options: Any) -> None:
            stack.enter_context(
                running([binaries / name, *flags], folder / f"{name}.log", **options)
            )

        etcd_flags = [
            f"--data-dir={folder / 'etcd'}",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls=http://{LOOPBACK}:{free_port()}",
            "--unsafe-no-fsync",
        ]
        start("etcd", etcd_flags, ready=lambda: listens(etcd_port))
        api_flags = [
            f"--etcd-servers={etcd}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={port}",
            f"--tls-cert-file={tls.server}",
            f"--tls-private-key-file={tls.key}",
            f"--token-auth-file={tokens}",
            f"--service-account-key-file={tls.key}",
            f"--service-account-signing-key-file={tls.key}",
            f"--service-account-issuer={plane.server}",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--authorization-mode=RBAC",
            "--endpoint-reconciler-type=none",
            "--disable-admission-plugins=ServiceAccount",
        ]
        start("kube-apiserver", api_flags, ready=api_is_ready)
        start("kube-scheduler", client)
        # The stand-in kubelet sends no heartbeats: it sets each node's condition itself.
        patience = ["--node-monitor-grace-period=720h", "--node-startup-grace-period=720h"]
        if controllers:
            plugins = f"--flex-volume-plugin-dir={folder}/flex"
            start("kube-controller-manager", [*client, *patience, plugins])
        yield plane
