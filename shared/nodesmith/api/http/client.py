"""The command line's client of the HTTP API."""

from typing import Any
from urllib.parse import quote, urlencode

from nodesmith.adapters.web import api_caller
from nodesmith.adapters.wiring import azure_credential
from nodesmith.control.settings import Settings
from nodesmith.errors import InputError, NodesmithError

_CALLERS_FAULT = (400, 404, 413)


class ApiRefusal(NodesmithError):
    def __init__(self, problem: dict[str, Any]) -> None:
        super().__init__(problem["detail"])
        self.code, self.plan = problem["code"], problem.get("plan")


class Client:
    def __init__(self, settings: Settings) -> None:
        if not (settings.api_url and settings.api_audience):
            raise InputError(
                "set NODESMITH_API_URL to the function app's address, and NODESMITH_API_AUDIENCE "
                "to its application ID URI"
            )
        self._call = api_caller(settings, azure_credential(settings))

    def get(self, *path: str, **query: object) -> dict[str, Any]:
        given = urlencode({name: value for name, value in query.items() if value})
        return self._ask("GET", _path(path) + f"?{given}" * bool(given), None, {})

    def post(self, *path: str, body: Any = None, key: str = "") -> dict[str, Any]:
        return self._ask("POST", _path(path), body or {}, {"Idempotency-Key": key} if key else {})

    def _ask(self, method: str, path: str, body: Any, headers: dict[str, str]) -> dict[str, Any]:
        status, reply = self._call(method, path, body, headers)
        if not isinstance(reply, dict) or (status >= 300 and not {"code", "detail"} <= {*reply}):
            raise NodesmithError(f"HTTP {status}, and not from nodesmith; check NODESMITH_API_URL")
        if status in _CALLERS_FAULT:
            raise InputError(reply["detail"])
        if status >= 300:
            raise ApiRefusal(reply)
        return reply


def _path(parts: tuple[str, ...]) -> str:
    if not all(part.strip(".") for part in parts):
        raise InputError("that is no migration's id; `nodesmith migrate list` shows them")
    return "/".join(("migrations", *(quote(part, safe="") for part in parts)))
