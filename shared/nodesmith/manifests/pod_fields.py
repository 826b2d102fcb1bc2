"""Finds misspelt or misplaced pod fields, which would otherwise change a plan in silence."""

from collections.abc import Iterator
from typing import Any

from nodesmith.manifests.pods import Affinity
from nodesmith.manifests.schema import unknown_field, unknown_fields

_POD_SPEC = """activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig
dnsPolicy enableServiceLinks ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers
hostname hostnameOverride imagePullSecrets initContainers nodeName nodeSelector os overhead
preemptionPolicy priority priorityClassName readinessGates resourceClaims resources restartPolicy
runtimeClassName schedulerName schedulingGates securityContext serviceAccount serviceAccountName
setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds tolerations
topologySpreadConstraints volumes"""
_CONTAINER = """args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports
readinessProbe resizePolicy resources restartPolicy restartPolicyRules securityContext startupProbe
stdin stdinOnce terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts
workingDir"""


def misspelt_pod_fields(spec: dict[str, Any], path: str) -> Iterator[str]:
    yield from _outside(spec, _POD_SPEC, path)
    if "affinity" in spec:
        yield from unknown_fields(spec["affinity"], Affinity, f"{path}.affinity")
    for field in ("initContainers", "containers"):
        for index, container in enumerate(spec.get(field, ())):
            place = f"{path}.{field}[{index}]"
            yield from _outside(container, _CONTAINER, place)
            resources = container.get("resources", {})
            yield from _outside(resources, "requests limits claims", f"{place}.resources")


def _outside(value: dict[str, Any], names: str, path: str) -> Iterator[str]:
    known = names.split()
    return (unknown_field(path, str(name), known) for name in value if name not in known)
