"""Reaches an AKS cluster's API server with the app's own identity."""

import base64

import yaml
from azure.core.credentials import AccessToken, TokenCredential
from msgspec import Struct

from nodesmith.adapters.aks import AksClient
from nodesmith.adapters.arm import translated
from nodesmith.adapters.kube_api import HttpApi
from nodesmith.control.documents import Stored
from nodesmith.control.ports import Clock, KubernetesError, Store
from nodesmith.model.policy import ClusterId

# The application id of the AKS API server, the same in every tenant.
AKS_SCOPE = "6dae42f8-4368-4678-94ff-3960e28e3630/.default"

_RENEW_SECONDS_EARLY = 300
_RECONNECT_SECONDS = 300


class Endpoint(Struct, rename="camel"):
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
    ) -> None:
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
        return status, data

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
        if token:
            # A cluster without Entra. Its token is an admin's, and stays in memory.
            return HttpApi.for_server(endpoint.server, endpoint.ca_pem, lambda: token)
        Stored(self._store, self._blob, Endpoint).replace(endpoint)
        return HttpApi.for_server(endpoint.server, endpoint.ca_pem, self._entra_token)

    def _entra_token(self) -> str:
        if self._token.expires_on - self._clock.now().timestamp() < _RENEW_SECONDS_EARLY:
            with translated():
                self._token = self._credential.get_token(AKS_SCOPE)
        return self._token.token
