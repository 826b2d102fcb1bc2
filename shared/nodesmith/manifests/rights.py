"""ClusterRoles and their bindings, as far as they show who may change nodes."""

from collections.abc import Iterable

from nodesmith.manifests.schema import Metadata, Owner, Schema

_ACCOUNTS = "system:serviceaccounts"


class Rule(Schema, frozen=True):
    api_groups: tuple[str, ...] = ()
    resources: tuple[str, ...] = ()
    verbs: tuple[str, ...] | None = None

    @property
    def changes_nodes(self) -> bool:
        return bool(
            {"", "*"}.intersection(self.api_groups)
            and {"nodes", "*"}.intersection(self.resources)
            and {"patch", "update", "*"}.intersection(self.verbs or ())
        )


class ClusterRole(Schema, frozen=True):
    metadata: Metadata
    rules: tuple[Rule, ...] | None = None


class Grantee(Schema, frozen=True):
    kind: str = ""
    name: str = ""
    namespace: str = ""

    def is_account_of(self, namespace: str) -> bool:
        if self.kind == "Group":
            return self.name in ("system:authenticated", _ACCOUNTS, f"{_ACCOUNTS}:{namespace}")
        if self.kind == "User":
            return self.name.startswith(f"system:serviceaccount:{namespace}:")
        return self.namespace == namespace


class ClusterRoleBinding(Schema, frozen=True):
    metadata: Metadata
    role_ref: Owner = Owner()
    subjects: tuple[Grantee, ...] | None = None


def may_change_nodes(
    namespaces: Iterable[str], roles: Iterable[ClusterRole], bindings: Iterable[ClusterRoleBinding]
) -> set[str]:
    """Return those of the namespaces in which some service account may change nodes."""
    names = {r.metadata.name for r in roles if any(rule.changes_nodes for rule in r.rules or ())}
    grantees = [each for b in bindings if b.role_ref.name in names for each in b.subjects or ()]
    return {name for name in namespaces if any(each.is_account_of(name) for each in grantees)}
