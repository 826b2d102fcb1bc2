"""Kubernetes' RBAC, as far as the shipped roles use it."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from nodesmith.sandbox.kubectl import Object

_PATH = re.compile(
    r"/(?:api/v1|apis/([^/]+)/[^/]+)(?:/namespaces/([^/]+)(?=/))?/(\w+)(?:/([^/]+))?(?:/(\w+))?"
)
_VERBS = {"POST": "create", "PATCH": "patch", "DELETE": "delete"}


@lru_cache(maxsize=1024)
def access_of(method: str, url: str) -> dict[str, str]:
    match = _PATH.fullmatch(url.partition("?")[0])
    parts = match.groups(default="") if match else ("",) * 5
    own = dict(zip(("group", "namespace", "resource", "name", "subresource"), parts, strict=True))
    return own | {"verb": _VERBS.get(method) or ("get" if own["name"] else "list")}


def allows(
    objects: Mapping[str, Mapping[tuple[str, str], Object]], user: str, access: Mapping[str, Any]
) -> bool:
    resource = "/".join(filter(None, (access["resource"], access.get("subresource"))))
    asked = (
        ("verbs", access["verb"]),
        ("resources", resource),
        ("apiGroups", access.get("group", "")),
    )
    for kind in ("ClusterRole", "Role"):
        for (namespace, _), binding in objects[f"{kind}Binding"].items():
            is_bound = any(each["name"] == user for each in binding["subjects"])
            if not is_bound or namespace not in ("", access.get("namespace")):
                continue
            for rule in (
                objects[kind].get((namespace, binding["roleRef"]["name"]), {}).get("rules", ())
            ):
                names = rule.get("resourceNames")
                if all(value in rule[key] or "*" in rule[key] for key, value in asked) and (
                    not names or access.get("name") in names
                ):
                    return True
    return False
