"""Gives the app the shipped roles directly, as if somebody had run `nodesmith connect`."""

from collections.abc import Collection

from nodesmith.adapters.shipped import shipped_roles
from nodesmith.control.connecting.roles import EXTRAS, MODES, SUBSCRIPTION, arm_guid, definition_id
from nodesmith.model.policy import ClusterId
from nodesmith.sandbox.arm.authority import APP_PRINCIPAL
from nodesmith.sandbox.arm.routes import Routes
from nodesmith.sandbox.kubectl import Kubectl


def grant(arm: Routes, kubectl: Kubectl, cluster: ClusterId, held: Collection[str]) -> None:
    """Just those, on that cluster."""
    assign(arm, SUBSCRIPTION, f"/subscriptions/{cluster.subscription}")
    for role in (*MODES, *EXTRAS):
        assign(arm, role, str(cluster), role in held)
        for body in shipped_roles().manifests(role, APP_PRINCIPAL):
            if role in held:
                kubectl.apply(body)
            elif body["kind"] != "Namespace":
                kubectl.delete(
                    body["kind"], body["metadata"]["name"], body["metadata"].get("namespace", "")
                )


def assign(arm: Routes, role: str, scope: str, is_held: bool = True) -> None:
    roles, subscription = shipped_roles(), scope.split("/")[2]
    definition = definition_id(subscription, role)
    name = arm_guid(scope.lower(), APP_PRINCIPAL, role)
    path = f"{scope}/providers/Microsoft.Authorization/roleAssignments/{name}"
    with arm.cloud.lock:
        if is_held and roles.actions(role):
            own = {"principalId": APP_PRINCIPAL, "roleDefinitionId": definition}
            arm.authority.handle(
                "PUT", definition, {}, {"properties": roles.definition(subscription, role)}
            )
            arm.authority.handle("PUT", path, {}, {"properties": own})
        else:
            arm.authority.handle("DELETE", path, {}, None)
