"""What the clients of the Azure management SDKs have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from azure.core.exceptions import AzureError, ClientAuthenticationError, HttpResponseError
from azure.core.pipeline import PipelineRequest

from nodesmith.adapters.arm_bodies import error_from
from nodesmith.adapters.request_ids import new_request_id
from nodesmith.control.arm_errors import ArmError
from nodesmith.control.settings import Settings


def transport_options(settings: Settings) -> dict[str, Any]:
    """The SDKs would retry by sleeping inside the invocation; the loop has its own back-off."""
    trust = {"connection_verify": settings.ca_file} if settings.ca_file else {}
    return {"retry_total": 0, "connection_timeout": 10, "read_timeout": 45, **trust}


def client_options(settings: Settings) -> dict[str, Any]:
    return transport_options(settings) | {
        "base_url": settings.arm_url.rstrip("/"),
        "credential_scopes": [f"{settings.arm_url.rstrip('/')}/.default"],
        "raw_request_hook": _mark,
    }


def _mark(request: PipelineRequest[Any]) -> None:
    request_id = new_request_id()
    for header in ("x-ms-client-request-id", "x-ms-correlation-request-id"):
        request.http_request.headers[header] = request_id


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except AzureError as error:
        raise _translate(error) from None


def _translate(error: AzureError) -> ArmError:
    response: Any = error.response if isinstance(error, HttpResponseError) else None
    if response is None:
        cause = str(error).partition("\n")[0]
        if isinstance(error, ClientAuthenticationError):
            return ArmError(401, f"could not sign in; in a terminal, run `az login`. {cause}")
        return ArmError(0, f"no answer: {cause}")
    try:
        body = response.json()
    except (ValueError, AzureError):
        body = f"HTTP {response.status_code} {response.reason}"
    return error_from(response.status_code, body, response.headers)
