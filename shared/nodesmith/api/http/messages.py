"""Requests and replies, apart from the Functions SDK."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, TypeVar

import msgspec

from nodesmith.api.http.views import PlanView, ProblemView
from nodesmith.model.phrases import abridged

T = TypeVar("T")

MAX_BODY_BYTES = 256 * 1024
# Each problem's status and title.
PROBLEMS = {
    "bad-request": (400, "The request is not valid"),
    "unauthenticated": (401, "A valid Entra token is needed"),
    "forbidden": (403, "The identity lacks the role"),
    "not-found": (404, "There is no such thing"),
    "method-not-allowed": (405, "The route does not take that method"),
    "cluster-busy": (409, "Another migration has the cluster"),
    "wrong-state": (409, "The migration's state does not allow that"),
    "plan-changed": (409, "The plan or the cluster has changed"),
    "irreversible": (409, "That cannot be rolled back"),
    "too-large": (413, "The body is too large"),
    "blocked": (422, "The preflight has found blockers"),
    "key-reused": (422, "The idempotency key has been used for another request"),
    "unavailable": (503, "Azure, the cluster or storage has failed"),
    "not-configured": (503, "Authentication is not set up"),
}


@dataclass(frozen=True)
class Call:
    method: str
    # The app's own address, up to and with /api.
    base_url: str
    path: tuple[str, ...]
    query: Mapping[str, str]
    # With names in lower case.
    headers: Mapping[str, str]
    body: bytes

    def decoded(self, kind: type[T]) -> T:
        if len(self.body) > MAX_BODY_BYTES:
            raise Problem("too-large", f"A body can have {MAX_BODY_BYTES:,} bytes.")
        try:
            # Some versions of PowerShell send a byte order mark.
            return msgspec.json.decode(self.body.removeprefix(b"\xef\xbb\xbf") or b"{}", type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Problem("bad-request", str(error)) from None


@dataclass(frozen=True)
class Reply:
    status: int
    content: Any
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def body(self) -> bytes:
        if isinstance(self.content, str):
            return bytes(_encodable(self.content).encode())
        return msgspec.json.encode(_encodable(msgspec.to_builtins(self.content)))

    @property
    def all_headers(self) -> dict[str, str]:
        kind = (
            "application/problem+json"
            if self.status >= HTTPStatus.BAD_REQUEST
            else "application/json"
        )
        kind = "text/plain" if isinstance(self.content, str) else kind
        standard = {"Content-Type": kind, "Cache-Control": "no-store"}
        return standard | {"X-Content-Type-Options": "nosniff", **self.headers}


def _encodable(value: Any) -> Any:
    """Escapes lone surrogates, which a reply may quote from a request and UTF-8 cannot hold."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_encodable(key): _encodable(each) for key, each in value.items()}
    return [_encodable(each) for each in value] if isinstance(value, list | tuple) else value


class Problem(Exception):
    def __init__(
        self, code: str, detail: str, plan: PlanView | None = None, **headers: str
    ) -> None:
        status, title = PROBLEMS[code]
        view = ProblemView(
            f"urn:nodesmith:problem:{code}", title, status, abridged(detail), code, plan
        )
        self.reply = Reply(status, view, {k.replace("_", "-"): v for k, v in headers.items()})
