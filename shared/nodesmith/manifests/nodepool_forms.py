"""Mends the forms of NodePool that published guides have and the v1 CRD refuses."""

import re
from collections.abc import Iterator
from typing import Any

from nodesmith.manifests.fields import corrected, faulty, in_right_case
from nodesmith.model import labels
from nodesmith.model.finding import Finding, Path, dotted

CLAIM: Path = ("spec", "template", "spec")
DEFAULT_CLASS = {"group": "karpenter.azure.com", "kind": "AKSNodeClass", "name": "default"}

_DISRUPTION: Path = ("spec", "disruption")


def mapping_at(body: Any, path: Path) -> dict[str, Any]:
    """Or an empty one of no consequence: the schema reports what is not a mapping."""
    for step in path:
        body = body.get(step) if isinstance(body, dict) else None
    return body if isinstance(body, dict) else {}


def mappings_in(owner: dict[str, Any], field: str) -> Iterator[tuple[int, dict[str, Any]]]:
    items = owner.get(field)
    pairs = enumerate(items if isinstance(items, list) else ())
    return ((index, item) for index, item in pairs if isinstance(item, dict))


def mend_layout(body: dict[str, Any]) -> Iterator[Finding]:
    """In place, like `mend_values`."""
    if isinstance(template := mapping_at(body, ("spec",)).get("template"), dict):
        template.setdefault("spec", {})
    claim, disruption = mapping_at(body, CLAIM), mapping_at(body, _DISRUPTION)
    if str(body.get("apiVersion")).endswith("/v1beta1"):
        body["apiVersion"] = "karpenter.sh/v1"
        yield corrected(("apiVersion",), "v1beta1 is no longer served", "karpenter.sh/v1")
    for owner, path in ((disruption, _DISRUPTION), (mapping_at(body, ("spec",)), ("spec",))):
        for name in [name for name in ("expireAfter", "terminationGracePeriod") if name in owner]:
            value, right = owner.pop(name), dotted((*CLAIM, name))
            if claim.setdefault(name, value) != value:
                raise faulty(
                    (*path, name), f"it is {value}, and {right} is {claim[name]}; keep one"
                )
            yield corrected((*path, name), "is in the wrong place", f"{right}: {value}")
    if disruption.get("consolidationPolicy") == "WhenUnderutilized":
        disruption["consolidationPolicy"] = now = "WhenEmptyOrUnderutilized"
        yield corrected((*_DISRUPTION, "consolidationPolicy"), "has its v1beta1 name", now)
    if "requirements" not in claim:
        claim["requirements"] = []
        fault = "is missing, which allows spot, arm64 and GPU sizes"
        yield corrected((*CLAIM, "requirements"), fault, "requirements: []")
    yield from _mend_class_reference(claim)


def _mend_class_reference(claim: dict[str, Any]) -> Iterator[Finding]:
    path, written = (*CLAIM, "nodeClassRef"), claim.get("nodeClassRef", {})
    if not isinstance(written, dict):
        return
    right = DEFAULT_CLASS | written
    if version := right.pop("apiVersion", None):
        right["group"] = str(version).partition("/")[0]
    if right != written:
        claim["nodeClassRef"] = right
        form = ", ".join(f"{name}: {value}" for name, value in right.items())
        yield corrected(path, "needs a group, a kind and a name", f"{{{form}}}")


def mend_values(body: dict[str, Any]) -> Iterator[Finding]:
    claim, disruption = mapping_at(body, CLAIM), mapping_at(body, _DISRUPTION)
    for name in ("expireAfter", "terminationGracePeriod"):
        yield from _mend_duration(claim, name, CLAIM)
    yield from _mend_duration(disruption, "consolidateAfter", _DISRUPTION)
    for index, budget in mappings_in(disruption, "budgets"):
        path = (*_DISRUPTION, "budgets", index)
        yield from _mend_duration(budget, "duration", path)
        if type(count := budget.get("nodes")) is int:
            budget["nodes"] = str(count)
            yield corrected((*path, "nodes"), "must be a string", f'nodes: "{count}"')
    for index, requirement in mappings_in(claim, "requirements"):
        if isinstance(values := requirement.get("values"), list):
            choices = labels.CLOSED_SETS.get(str(requirement.get("key")), ())
            right = [in_right_case(value, choices) or _as_text(value) for value in values]
            if right != values:
                requirement["values"] = right
                path = (*CLAIM, "requirements", index, "values")
                yield corrected(path, "must be strings in the right case", f"values: {right}")


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int) else value


def _mend_duration(owner: dict[str, Any], name: str, path: Path) -> Iterator[Finding]:
    if not isinstance(text := owner.get(name), str):
        return
    if days := re.fullmatch(r"(\d{1,5})d(?:(\d{1,5})h)?((?:\d{1,5}[ms]){0,2})", text, re.ASCII):
        owner[name] = f"{int(days[1]) * 24 + int(days[2] or 0)}h{days[3]}"
        yield corrected((*path, name), f"is {text}, and there is no unit of days", owner[name])
    elif text != "Never" == text.capitalize():
        owner[name] = "Never"
        yield corrected((*path, name), "has the wrong case", "Never")
