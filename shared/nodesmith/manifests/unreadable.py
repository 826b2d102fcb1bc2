"""Stands in for an object that an API server has accepted and its schema refuses."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from nodesmith.model import labels
from nodesmith.model.finding import Subject
from nodesmith.model.phrases import abridged, counted

Body = dict[str, Any]

_POD_SPEC: Body = {"containers": [{}]}
_TEMPLATE = {"template": {"spec": _POD_SPEC}}
# What a schema cannot do without, by its name.
_REQUIRED: dict[str, Body] = {
    "PodObject": {"spec": _POD_SPEC},
    "Workload": {"spec": _TEMPLATE},
    "TemplateObject": _TEMPLATE,
    "Pdb": {"spec": {}},
    "CapacityBuffer": {"spec": {}},
    "VolumeAttachment": {"spec": {"nodeName": ""}},
}
_ANY_NODE = {"matchExpressions": [{"key": labels.HOSTNAME, "operator": "Exists"}]}
_SHOWN_FOR_A_NAMESPACE = 5


def stand_in(body: Body, schema: type[Any], error: ValueError) -> Body:
    """Return the fields that can be read, marked, and set so that they keep the object's nodes."""
    least = {"metadata": {"name": "unnamed"}} | _REQUIRED.get(schema.__name__, {})
    kept = dict(least)
    for section in schema.__struct_encode_fields__:
        fields = body.get(section)
        for key, value in fields.items() if isinstance(fields, dict) else ():
            if _fits(least | {section: least.get(section, {}) | {key: value}}, schema):
                kept[section] = kept.get(section, {}) | {key: value}
    kept["metadata"] = kept["metadata"] | {"unreadable": abridged(str(error))}
    return kept | _cautious(schema.__name__, body, kept.get("spec", {}))


def _fits(body: Body, schema: type[Any]) -> bool:
    try:
        msgspec.convert(body, schema)
    except ValueError:
        return False
    return True


def _cautious(schema: str, written: Body, spec: Body) -> Body:
    if schema == "Pdb":
        return {"spec": {"selector": {}, "maxUnavailable": 0}, "status": {"disruptionsAllowed": 0}}
    if schema == "NodeObject":
        return {"spec": spec | {"unschedulable": True}}
    if schema == "ServiceObject":
        return {"spec": spec | {"type": "LoadBalancer"}}
    if schema == "PersistentVolume":
        own = written.get("spec")
        if not isinstance(own, dict) or ("nodeAffinity" in own and "nodeAffinity" not in spec):
            anywhere = {"required": {"nodeSelectorTerms": [_ANY_NODE]}}
            return {"spec": spec | {"local": {}, "nodeAffinity": anywhere}}
    return {}


def warnings_about(faults: Iterable[tuple[Subject, str]]) -> Iterator[str]:
    """Name the first few faulty objects of each namespace, so that none can flood a report."""
    by_namespace = defaultdict(list)
    for (kind, name, namespace), fault in sorted(faults):
        key = f"{namespace}/{name}" if namespace else name
        by_namespace[namespace].append(f"{kind} {key}: {fault}")
    for namespace, own in by_namespace.items():
        yield from own[:_SHOWN_FOR_A_NAMESPACE]
        if (more := len(own) - _SHOWN_FOR_A_NAMESPACE) > 0:
            place = f"Namespace {namespace}" if namespace else "The cluster"
            yield f"{place}: set aside too: {counted(more, 'more object')}"
