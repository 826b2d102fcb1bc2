"""Reaches an AKS cluster's API server with the app's rights, or with the operator's."""

import base64
from contextlib import suppress

import msgspec
import yaml
from azure.core.credentials import AccessToken, TokenCredential

from nodesmith.adapters.aks import AksClient
from nodesmith.adapters.arm import translated
from nodesmith.adapters.kube_api import HttpApi
from nodesmith.control.connecting.admin_credential import FLAG
from nodesmith.control.documents import Stored
from nodesmith.control.ports import Clock, KubernetesError, Store
from nodesmith.model.policy import ClusterId

# The application id of the AKS API server, the same in every tenant.
AKS_SCOPE = "6dae42f8-4368-4678-94ff-3960e28e3630/.default"

_RENEW_SECONDS_EARLY = 300
_RECONNECT_SECONDS = 300


class Endpoint(msgspec.Struct, rename="camel"):
    """Nothing in it is secret. Storing it spares each new instance an ARM call."""

    server: str
    ca_pem: str


class AksApi:
    def __init__(
        self,
        cluster: ClusterId,
        aks: AksClient,
        credential: TokenCredential,
        store: Store,
        clock: Clock,
        user: str | None,
    ) -> None:
        """`user` is the one that the app's roles are bound to, or None for an operator."""
        self._user, self._name, self._has_admin_token = user, cluster.name, False
        self._aks, self._credential, self._store, self._clock = aks, credential, store, clock
        self._blob = f"clusters/{cluster.key}/endpoint.json"
        self._api: HttpApi | None = None
        self._token = AccessToken("", 0)
        self._asked_at = float("-inf")

    def request(self, method: str, path: str, body: object = None) -> tuple[int, bytes]:
        self._api = self._api or self._from_store() or self._from_arm()
        try:
            status, data = self._api.request(method, path, body)
        except KubernetesError:
            self._reconnect()
            raise
        if status == 401:
            self._reconnect()
        return status, self._with_fix(data) if status == 403 else data

    def _with_fix(self, refusal: bytes) -> bytes:
        """Adds the way out to a Status by which RBAC refuses the app's user."""
        with suppress(msgspec.DecodeError, LookupError, TypeError):
            status = msgspec.json.decode(refusal)
            if f'User "{self._user}" cannot' in status["message"]:
                command = f"nodesmith connect {self._name}" + f" {FLAG}" * self._has_admin_token
                status["message"] += f"; run `{command}`, and then `nodesmith doctor`"
                return msgspec.json.encode(status)
        return refusal

    def _reconnect(self) -> None:
        """For the next request: the cluster's certificates or address may have changed."""
        if self._clock.now().timestamp() - self._asked_at >= _RECONNECT_SECONDS:
            self._token = AccessToken("", 0)
            self._api = self._from_arm()

    def _from_store(self) -> HttpApi | None:
        endpoint = Stored(self._store, self._blob, Endpoint).load_if_readable()
        if endpoint is None:
            return None
        return HttpApi.for_server(endpoint.server, endpoint.ca_pem, self._entra_token)

    def _from_arm(self) -> HttpApi:
        self._asked_at = self._clock.now().timestamp()
        text = self._aks.kubeconfig()
        try:
            kubeconfig = yaml.safe_load(text)
            cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
            ca_pem = base64.b64decode(cluster["certificate-authority-data"]).decode()
            endpoint = Endpoint(cluster["server"], ca_pem)
            token = None if "exec" in user else str(user["token"])
        except (yaml.YAMLError, LookupError, TypeError, ValueError):
            raise KubernetesError("AKS returned a kubeconfig that could not be used") from None
        self._has_admin_token = token is not None
        if token is not None:
            return self._with_admin_token(endpoint, token)
        Stored(self._store, self._blob, Endpoint).replace(endpoint)
        return HttpApi.for_server(endpoint.server, endpoint.ca_pem, self._entra_token)

    def _with_admin_token(self, endpoint: Endpoint, token: str) -> HttpApi:
        """For a cluster without Entra. The token stays in memory, and the app impersonates."""
        if self._user == "":
            raise KubernetesError(
                f"{self._name} does not use Entra, and the app has no user to impersonate; "
                "set NODESMITH_PRINCIPAL_ID to the deployment's output of that name"
            )
        return HttpApi.for_server(endpoint.server, endpoint.ca_pem, lambda: token, self._user or "")

    def _entra_token(self) -> str:
        if self._token.expires_on - self._clock.now().timestamp() < _RENEW_SECONDS_EARLY:
            with translated():
                self._token = self._credential.get_token(AKS_SCOPE)
        return self._token.token
