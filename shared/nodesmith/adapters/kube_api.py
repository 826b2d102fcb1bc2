"""Raw requests to a Kubernetes API server. The client's models are 50 times slower to decode."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import urllib3
from kubernetes import config
from kubernetes.client import Configuration, exceptions, rest

from nodesmith.control.ports import KubernetesError
from nodesmith.errors import InputError

_TIMEOUTS = (10, 60)


class HttpApi:
    def __init__(
        self, configuration: Any, token: Callable[[], str] | None = None, as_user: str = ""
    ) -> None:
        """With `as_user`, each request has that user's rights in place of the token's."""
        configuration.retries = urllib3.Retry(
            total=1, backoff_factor=0, respect_retry_after_header=False
        )
        self._configuration, self._token, self._as_user = configuration, token, as_user
        self._client = rest.RESTClientObject(configuration)

    @classmethod
    def from_kubeconfig(cls, path: str, context: str | None = None) -> "HttpApi":
        if not Path(path).is_file():
            raise InputError(f"{path}: no such kubeconfig")
        configuration = Configuration()
        try:
            config.load_kube_config(path, context, configuration, persist_config=False)
        except config.ConfigException as error:
            raise InputError(f"{path}: {str(error).partition(' in /')[0]}") from None
        except Exception:  # The loader lets any error through, and some quote the file's secrets.
            raise InputError(f"{path}: not a valid kubeconfig") from None
        return cls(configuration)

    @classmethod
    def for_server(
        cls, server: str, ca_pem: str, token: Callable[[], str], as_user: str = ""
    ) -> "HttpApi":
        configuration = Configuration(host=server)
        configuration.ca_cert_data = ca_pem
        return cls(configuration, token, as_user)

    def request(self, method: str, path: str, body: Any = None) -> tuple[int, bytes]:
        patch = "json-patch" if isinstance(body, list) else "merge-patch"
        kind = f"application/{patch}+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": kind, "Accept-Encoding": "gzip", "User-Agent": "nodesmith"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token()}"
        elif bearer := self._configuration.auth_settings().get("BearerToken"):
            headers["Authorization"] = bearer["value"]
        if self._as_user:
            headers["Impersonate-User"] = self._as_user
        host = self._configuration.host.rstrip("/")
        try:
            reply = self._client.request(
                method, host + path, headers, body, _request_timeout=_TIMEOUTS
            )
            return reply.status, reply.read()
        except (urllib3.exceptions.HTTPError, exceptions.ApiException, OSError) as error:
            cause = getattr(error, "reason", None) or error
            raise KubernetesError(f"Kubernetes: no answer from {host}: {cause}") from None
