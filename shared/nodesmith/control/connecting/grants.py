"""The roles that the app holds on one cluster, and the changes that grant or end them."""

import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property, partial
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from nodesmith.control.arm_errors import ArmError
from nodesmith.control.connecting.roles import (
    EXTRAS,
    MODES,
    SUBNET,
    SUBSCRIPTION,
    Roles,
    arm_guid,
    definition_id,
)
from nodesmith.control.ports import Ports
from nodesmith.model.merging import value_at
from nodesmith.model.policy import ClusterId

_SUBNET = re.compile(
    r"(/[\w-]+/[-\w.()]+){2}/providers/Microsoft\.Network/virtualNetworks/[-\w.]+/subnets/[-\w.]+",
    re.I,
)
_VERSION = "api-version=2022-04-01"
_ASSIGNMENTS = "providers/Microsoft.Authorization/roleAssignments"
# A new role takes a while to be known everywhere.
_ASSIGN_TRIES, _ASSIGN_PAUSE = 12, 10


class Change(NamedTuple):
    # Azure, Kubernetes or nodesmith.
    where: str
    what: str
    make: Callable[[], object]
    # Another cluster may call for the very same.
    is_shared: bool = False


class Grants:
    def __init__(self, ports: Ports, cluster: ClusterId, roles: Roles, principal: str) -> None:
        self.cluster, self.roles, self.principal = cluster, roles, principal
        self._clock, self._aks = ports.clock, ports.aks(cluster)
        self.kubernetes = ports.kubernetes(cluster)
        self.subscription = f"/subscriptions/{cluster.subscription}"
        self._definitions: dict[str, Any] = {}

    def scopes(self, held: Iterable[str], subnets: Iterable[str]) -> list[tuple[str, str]]:
        """Each Azure role that goes with those, and where it is assigned."""
        on_cluster = [(role, str(self.cluster)) for role in held if self.roles.actions(role)]
        launches = any(role in ("provision", "migrations") for role, _ in on_cluster)
        on_subnets = [(SUBNET, subnet) for subnet in sorted(subnets) if launches]
        return [(SUBSCRIPTION, self.subscription), *on_cluster, *on_subnets]

    @cached_property
    def held(self) -> list[str]:
        return [role for role in (*MODES, *EXTRAS) if self._is_bound(role) or self._assigned(role)]

    def allows(self, scope: str, action: str) -> bool:
        """By any role, ours or not."""

        def among(patterns: Iterable[str] | None) -> bool:
            return any(fnmatchcase(action.lower(), each.lower()) for each in patterns or ())

        above = (each for each in self._assignments if _covers(each["properties"]["scope"], scope))
        definitions = (self._definition(each["properties"]["roleDefinitionId"]) for each in above)
        permissions = (p for each in definitions for p in value_at(each, "permissions") or ())
        return any(among(p.get("actions")) and not among(p.get("notActions")) for p in permissions)

    def granting(self, held: Iterable[str], subnets: Iterable[str]) -> Iterator[Change]:
        held = list(held)
        scopes = self.scopes(held, subnets)
        for role in dict.fromkeys(role for role, _ in scopes):
            path = definition_id(self.cluster.subscription, role)
            wanted, found = (
                self.roles.definition(self.cluster.subscription, role),
                self._definition(path),
            )
            if not found or {*found["permissions"][0]["actions"]} != {*self.roles.actions(role)}:
                what = f"{'Update' if found else 'Create'} the custom role {wanted['roleName']}"
                put = partial(
                    self._aks.resource, "PUT", f"{path}?{_VERSION}", {"properties": wanted}
                )
                yield Change("Azure", f"{what}: {_lower(wanted['description'])}", put, True)
        for role, scope in scopes:
            if not self._assigned(role, scope):
                what = f"Assign nodesmith {role} to the app's identity on {scope}"
                yield Change("Azure", what, partial(self._assign, role, scope), True)
        for body in (body for role in held for body in self.roles.manifests(role, self.principal)):
            yield from self._applying(body)

    def revoking(self, roles: Iterable[str], in_cluster: bool = True) -> Iterator[Change]:
        for role in roles:
            scope = self.subscription if role == SUBSCRIPTION else str(self.cluster)
            yield from self.unassigning(role, scope)
            for body in (
                reversed(list(self.roles.manifests(role, self.principal))) if in_cluster else ()
            ):
                place = _place(body)
                if place[0] != "Namespace" and self.kubernetes.read(*place):
                    what = f"Delete {_title(body)}"
                    yield Change("Kubernetes", what, partial(self.kubernetes.delete, *place))

    def unassigning(self, role: str, scope: str) -> Iterator[Change]:
        for each in self._assigned(role, scope):
            delete = partial(self._aks.resource, "DELETE", f"{each['id']}?{_VERSION}")
            yield Change(
                "Azure", f"Take nodesmith {role} from the app's identity on {scope}", delete
            )

    def _applying(self, body: dict[str, Any]) -> Iterator[Change]:
        kind, name, namespace = _place(body)
        wanted: dict[str, Any] = {key: body[key] for key in ("rules", "subjects") if key in body}
        if (found := self.kubernetes.read(kind, name, namespace)) is None:
            whom = f" for the user {self.principal}" * ("subjects" in body)
            what = f"Create {_title(body)}{whom}"
            yield Change("Kubernetes", what, partial(self.kubernetes.create, body))
        elif any(found.get(key) != value for key, value in wanted.items()):
            patch = partial(self.kubernetes.patch, kind, name, wanted, namespace)
            yield Change("Kubernetes", f"Update {_title(body)}", patch)

    def _is_bound(self, role: str) -> bool:
        return self.kubernetes.read("ClusterRoleBinding", f"nodesmith-{role}") is not None

    def _assigned(self, role: str, scope: str = "") -> list[dict[str, Any]]:
        guid = definition_id(self.cluster.subscription, role).rpartition("/")[2]
        return [
            each
            for each in self._assignments
            if each["properties"]["roleDefinitionId"].lower().endswith(guid)
            if each["properties"]["principalId"].lower() == self.principal.lower()
            if each["properties"]["scope"].lower() == (scope or str(self.cluster)).lower()
        ]

    def _assign(self, role: str, scope: str) -> None:
        definition = definition_id(self.cluster.subscription, role)
        path = f"{scope}/{_ASSIGNMENTS}/{arm_guid(scope.lower(), self.principal, role)}?{_VERSION}"
        own = {"principalId": self.principal, "principalType": "ServicePrincipal"}
        for tries_left in reversed(range(_ASSIGN_TRIES)):
            try:
                self._aks.resource(
                    "PUT", path, {"properties": own | {"roleDefinitionId": definition}}
                )
                return
            except ArmError as error:
                if "RoleAssignmentExists" in error.text:
                    return
                if not (tries_left and "RoleDefinitionDoesNotExist" in error.text):
                    raise
                self._clock.sleep(_ASSIGN_PAUSE)

    @cached_property
    def _assignments(self) -> list[dict[str, Any]]:
        """In the subscription and above it, with those of the identity's groups."""
        whose = quote(f"assignedTo('{self.principal}')")
        path, found = f"{self.subscription}/{_ASSIGNMENTS}?{_VERSION}&$filter={whose}", []
        while path:
            page = self._aks.resource("GET", path) or {"value": []}
            found += page["value"]
            link = urlsplit(page.get("nextLink") or "")
            path = link.path and f"{link.path}?{link.query}"
        return found

    def _definition(self, path: str) -> Any:
        if path.lower() not in self._definitions:
            found = self._aks.resource("GET", f"{path}?{_VERSION}")
            self._definitions[path.lower()] = value_at(found, "properties")
        return self._definitions[path.lower()]


def _covers(scope: str, resource: str) -> bool:
    """A management group is listed only if it is above the subscription."""
    own = scope.lower().rstrip("/") + "/"
    return not own.startswith("/subscriptions/") or f"{resource.lower()}/".startswith(own)


def _place(body: dict[str, Any]) -> tuple[str, str, str]:
    return body["kind"], body["metadata"]["name"], body["metadata"].get("namespace", "")


def _title(body: dict[str, Any]) -> str:
    kind, name, namespace = _place(body)
    return f"{kind} {namespace}{'/' * bool(namespace)}{name}"


def _lower(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:].rstrip(".")


def subnets_of(ports: Ports, cluster: ClusterId) -> set[str]:
    """The user's own, which new nodes may be put into."""
    body = ports.aks(cluster).cluster_body()
    pools = value_at(body, "properties", "agentPoolProfiles") or ()
    classes = [each.get("spec", {}) for each in ports.kubernetes(cluster).read_all("AKSNodeClass")]
    found = (
        each.get(key) for each in (*pools, *classes) for key in ("vnetSubnetID", "podSubnetID")
    )
    # Anybody who can write an AKSNodeClass could otherwise steer where the role goes.
    own = f"/subscriptions/{cluster.subscription}/resourcegroups/"
    return {
        s
        for s in found
        if isinstance(s, str) and s.lower().startswith(own) and _SUBNET.fullmatch(s)
    }
