"""`nodesmith cluster apply`: policies from files into the store, and what that changes."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec

from nodesmith.adapters.files import read_sources
from nodesmith.control.registry import Applied, Registry, default_policy
from nodesmith.control.stored_policy import plain
from nodesmith.errors import InputError
from nodesmith.linting.policies import CLUSTER_ID, policy_findings
from nodesmith.manifests.bundle import KNOWN_KINDS, Bundle
from nodesmith.manifests.documents import Document, read_documents
from nodesmith.manifests.kinds import misspelling
from nodesmith.manifests.policy_slips import GROUP, KIND
from nodesmith.model.finding import Path, dotted
from nodesmith.model.policy import ClusterPolicy

Written = list[tuple[Document, ClusterPolicy]]


def read_policies(files: Sequence[str]) -> Written:
    policies, bundle = [], Bundle()
    for document in (d for source in read_sources(files) for d in read_documents(source)):
        with document.blamed():
            bundle.add(document)
            if document.is_policy:
                policies.append((document, msgspec.convert(document.body, ClusterPolicy)))
            elif (document.group == GROUP or document.kind == KIND) and (
                fault := misspelling(document, KNOWN_KINDS)
            ):
                raise ValueError(f"nodesmith knows {fault}")
    if not policies:
        raise InputError(f"{', '.join(files)}: no ClusterPolicy of apiVersion nodesmith.io/v1")
    if faults := [f"{d.place(fault.path)}: {fault}" for d, fault in policy_findings(policies)]:
        raise InputError("\n".join(faults))
    return policies


def apply_policies(
    registry: Registry, policies: Written, old_names: Collection[str]
) -> Iterator[Applied]:
    """All are checked first, so that one that is refused leaves the others unapplied too."""
    for document, policy in policies:
        try:
            registry.check(policy, old_names)
        except InputError as error:
            raise InputError(f"{document.place(CLUSTER_ID)}: {error}") from None
    for document, policy in policies:
        yield registry.apply(policy, "mode" not in document.body["spec"], old_names)


def changes(applied: Applied) -> list[str]:
    """A line for each. With no readable policy before, they are those from the defaults."""
    policy, after = applied.policy, plain(applied.policy)
    if applied.before:
        return list(_differences(applied.before, after, ())) or ["Nothing changed."]
    defaults = plain(default_policy(policy.cluster, policy.metadata.name))
    defaults["spec"]["clusterId"] = policy.spec.cluster_id
    unreadable = "The stored policy was unreadable, so its mode and its pause are not kept."
    return [unreadable if applied.existed else "Registered.", *_differences(defaults, after, ())]


def _differences(old: Any, new: Any, path: Path) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif old != new:
        entries = []
        if isinstance(old, list) and isinstance(new, list):
            entries += [f"removed {_text(entry)}" for entry in old if entry not in new]
            entries += [f"added {_text(entry)}" for entry in new if entry not in old]
        for change in entries or [f"{_text(old)} -> {_text(new)}"]:
            yield f"{dotted(path)}: {change}"


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
