"""Azure's role definitions and assignments, and its refusal of what they do not allow."""

import re
from fnmatch import fnmatchcase
from typing import Any

from nodesmith.sandbox.arm.replies import ArmRefused, Reply

# The object id of the app's managed identity.
APP_PRINCIPAL = "33333333-3333-3333-3333-333333333333"

_PROVIDER = "/providers/microsoft.authorization/"
_VERBS = {"GET": "read", "PUT": "write", "DELETE": "delete"}
_ACTIONS = ("listclusterusercredential", "deletemachines")


class Authority:
    def __init__(self) -> None:
        # Each by its id, in lower case.
        self.definitions: dict[str, dict[str, Any]] = {}
        self.assignments: dict[str, dict[str, Any]] = {}

    def check(self, principal: str, method: str, path: str, body: Any) -> None:
        """Anybody but the app is the subscription's owner."""
        if not principal:
            return
        self._require(principal, _action(method, path), path)
        sent = body.get("properties", {}) if isinstance(body, dict) else {}
        for subnet in filter(None, map(sent.get, ("vnetSubnetID", "podSubnetID"))):
            join = "microsoft.network/virtualnetworks/subnets/join/action"
            self._require(principal, join, subnet, "LinkedAuthorizationFailed")

    def _require(
        self, principal: str, action: str, scope: str, code: str = "AuthorizationFailed"
    ) -> None:
        for each in self.assignments.values():
            own = each["properties"]
            if own["principalId"] == principal and f"{scope}/".lower().startswith(
                f"{own['scope']}/".lower()
            ):
                granted = self.definitions[own["roleDefinitionId"].lower()]["properties"]
                if any(
                    fnmatchcase(action, a.lower()) for a in granted["permissions"][0]["actions"]
                ):
                    return
        message = f"The client {principal} may not perform {action} over the scope {scope}."
        raise ArmRefused(403, code, message)

    def handle(self, method: str, path: str, query: dict[str, str], body: Any) -> Reply | None:
        """None for a path that is not about roles."""
        scope, found, rest = path.lower().partition(_PROVIDER)
        if not found:
            return None
        kind, _, name = rest.partition("/")
        stored = self.definitions if kind == "roledefinitions" else self.assignments
        if not name:
            whose = re.search("'(.*)'", query.get("$filter", ""))
            own = (
                a for a in stored.values() if whose and a["properties"]["principalId"] == whose[1]
            )
            return Reply(200, {"value": list(own)})
        if method == "PUT":
            properties = body["properties"] | (
                {} if kind == "roledefinitions" else {"scope": path[: len(scope)]}
            )
            if (
                "scope" in properties
                and properties["roleDefinitionId"].lower() not in self.definitions
            ):
                raise ArmRefused(400, "RoleDefinitionDoesNotExist", "There is no such role.")
            stored[path.lower()] = {"id": path, "name": name, "properties": properties}
            return Reply(201, stored[path.lower()])
        if method == "DELETE":
            return Reply(200, gone) if (gone := stored.pop(path.lower(), None)) else Reply(204)
        if path.lower() not in stored:
            raise ArmRefused(404, "NotFound", f"{path} was not found.")
        return Reply(200, stored[path.lower()])


def _action(method: str, path: str) -> str:
    """After a provider's name, a path has a type and a name in turn."""
    provider, *rest = path.lower().partition("/providers/")[2].split("/")
    types = "/".join(rest[::2])
    return f"{provider}/{types}/{'action' if rest[-1] in _ACTIONS else _VERBS.get(method)}"
