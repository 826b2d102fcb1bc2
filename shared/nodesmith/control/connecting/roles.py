"""The shipped roles, as Azure and Kubernetes take them."""

import uuid
from collections.abc import Iterator
from itertools import product
from typing import Any

from msgspec import Struct

from nodesmith.model import labels

MODES = ("observe", "provision", "assist")
EXTRAS = ("migrations", "rightsizing")
SUBSCRIPTION, SUBNET = "subscription", "subnet"

_RBAC = "rbac.authorization.k8s.io"
_ARM_NAMESPACE = uuid.UUID("11fb06fb-712d-4ddd-98c7-e71bbd588830")


def arm_guid(*parts: str) -> str:
    """Bicep's guid(), so that a template and `connect` make one role between them."""
    return str(uuid.uuid5(_ARM_NAMESPACE, "-".join(parts)))


def definition_id(subscription: str, role: str) -> str:
    folder = f"/subscriptions/{subscription}/providers/Microsoft.Authorization/roleDefinitions"
    return f"{folder}/{arm_guid(subscription, 'nodesmith', role)}"


class Role(Struct, frozen=True):
    description: str
    azure: list[str]
    kubernetes: list[str]


class Roles(Struct, frozen=True):
    roles: dict[str, Role]
    azure: dict[str, list[str]]
    kubernetes: dict[str, list[dict[str, Any]]]

    def actions(self, role: str) -> list[str]:
        return [action for group in self.roles[role].azure for action in self.azure[group]]

    def definition(self, subscription: str, role: str) -> dict[str, Any]:
        return {
            # A role's name has to be unique in the whole tenant.
            "roleName": f"nodesmith {role} ({subscription})",
            "description": self.roles[role].description,
            "type": "CustomRole",
            "permissions": [{"actions": self.actions(role)}],
            "assignableScopes": [f"/subscriptions/{subscription}"],
        }

    def manifests(self, role: str, user: str) -> Iterator[dict[str, Any]]:
        by_namespace: dict[str, list[dict[str, Any]]] = {}
        for rule in self._rules(role):
            own = {key: value for key, value in rule.items() if key != "namespace"}
            by_namespace.setdefault(rule.get("namespace", ""), []).append(own)
        for namespace, rules in by_namespace.items():
            kind, name = "Role" if namespace else "ClusterRole", f"nodesmith-{role}"
            metadata = {"name": name, "labels": {labels.MANAGED: "true"}}
            if namespace:
                yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
                metadata["namespace"] = namespace
            common = {"apiVersion": f"{_RBAC}/v1", "metadata": metadata}
            yield {**common, "kind": kind, "rules": rules}
            yield {
                **common,
                "kind": f"{kind}Binding",
                "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name},
                "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": user}],
            }

    def accesses(self, role: str) -> Iterator[dict[str, str]]:
        """Each as the resourceAttributes of a SubjectAccessReview."""
        for rule in self._rules(role):
            names = rule.get("resourceNames", [""])[:1]
            for group, path, verb, name in product(
                rule["apiGroups"], rule["resources"], rule["verbs"], names
            ):
                resource, _, part = path.partition("/")
                own = {"group": group, "resource": resource, "subresource": part, "verb": verb}
                yield own | {"name": name, "namespace": rule.get("namespace", "")}

    def _rules(self, role: str) -> list[dict[str, Any]]:
        return [rule for group in self.roles[role].kubernetes for rule in self.kubernetes[group]]
