"""Plain HTTP: the tenant's signing keys, and the function app's API as the command line uses it."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import urllib3
from azure.core.credentials import TokenCredential

from nodesmith.adapters.arm import translated
from nodesmith.control.settings import Settings
from nodesmith.errors import NodesmithError

# Azure's load balancer gives a function this long to answer.
_LONGEST_ANSWER_SECONDS = 230

# Takes the method, the path after /api/, the body and the headers.
ApiCall = Callable[[str, str, Any, Mapping[str, str]], tuple[int, Any]]


def signing_keys(settings: Settings) -> Mapping[str, Any]:
    url = f"{settings.authority_url.rstrip('/')}/{settings.tenant_id}/discovery/v2.0/keys"
    status, body = _send(settings, "GET", url, 10)
    if status != 200 or not isinstance(body, dict):
        raise NodesmithError(f"{url} gave no signing keys (HTTP {status})")
    return body


def api_caller(settings: Settings, credential: TokenCredential) -> ApiCall:
    def call(method: str, path: str, body: Any, headers: Mapping[str, str]) -> tuple[int, Any]:
        with translated():
            token = credential.get_token(f"{settings.api_audience}/.default").token
        url = f"{settings.api_url.rstrip('/').removesuffix('/api')}/api/{path}"
        own = {**headers, "Authorization": f"Bearer {token}"}
        return _send(settings, method, url, _LONGEST_ANSWER_SECONDS, json=body, headers=own)

    return call


def _send(
    settings: Settings, method: str, url: str, patience: int, **request: Any
) -> tuple[int, Any]:
    """No redirect is followed, so a token goes nowhere else."""
    timeout = urllib3.Timeout(connect=10, read=patience)
    try:
        with urllib3.PoolManager(ca_certs=settings.ca_file or None) as pool:
            reply = pool.request(method, url, retries=False, timeout=timeout, **request)
    except urllib3.exceptions.HTTPError as error:
        raise NodesmithError(f"no answer from {url.partition('?')[0]}: {error}") from None
    try:
        return reply.status, msgspec.json.decode(reply.data)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return reply.status, None
