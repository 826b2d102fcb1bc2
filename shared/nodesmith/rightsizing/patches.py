"""Recommendations as strategic merge patches, for `kubectl patch` and Kustomize."""

from typing import Any

from nodesmith.rightsizing.advice import WorkloadAdvice, quantities


def patch_for(advice: WorkloadAdvice) -> dict[str, Any]:
    namespace, kind, name = advice.workload.split("/", 2)
    spec: dict[str, list[Any]] = {}
    for each in advice.changes:
        resources = {"requests": quantities(each.new_requests)}
        resources |= {"limits": quantities(each.new_limits)} if each.new_limits else {}
        own = {"name": each.container, "resources": resources}
        spec.setdefault(each.place.partition("/")[0], []).append(own)
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"template": {"spec": spec}},
    }
