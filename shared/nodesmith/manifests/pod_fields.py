"""Finds misspelt or misplaced fields of pods and workloads, which would change a plan unseen."""

from collections.abc import Iterator
from typing import Any

from nodesmith.manifests.affinity import Affinity, SpreadConstraint
from nodesmith.manifests.fields import outside, unknown_fields
from nodesmith.model.finding import Finding, Path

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
_RESOURCES = "requests limits claims"
_PORT = "containerPort hostIP hostPort name protocol"
_TOLERATION = "effect key operator tolerationSeconds value"
_EVERY_WORKLOAD = "selector template minReadySeconds"
_WORKLOADS = {
    "Deployment": "replicas strategy revisionHistoryLimit paused progressDeadlineSeconds",
    "ReplicaSet": "replicas",
    "ReplicationController": "replicas",
    "DaemonSet": "updateStrategy revisionHistoryLimit",
    "StatefulSet": """replicas ordinals persistentVolumeClaimRetentionPolicy podManagementPolicy
    revisionHistoryLimit serviceName updateStrategy volumeClaimTemplates""",
    "Job": """activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode completions
    managedBy manualSelector maxFailedIndexes parallelism podFailurePolicy podReplacementPolicy
    successPolicy suspend ttlSecondsAfterFinished""",
}


def misspelt_fields(kind: str, body: dict[str, Any]) -> Iterator[Finding]:
    """For a body that its schema has accepted. One with a uid has passed the API server."""
    if kind not in (*_WORKLOADS, "Pod") or body["metadata"].get("uid"):
        return
    spec = body["spec"]
    if kind == "Pod":
        yield from _in_pod_spec(spec, ("spec",))
        return
    yield from outside(spec, f"{_EVERY_WORKLOAD} {_WORKLOADS[kind]}".split(), ("spec",))
    yield from outside(spec["template"], ["metadata", "spec"], ("spec", "template"))
    yield from _in_pod_spec(spec["template"]["spec"], ("spec", "template", "spec"))


def _in_pod_spec(spec: dict[str, Any], path: Path) -> Iterator[Finding]:
    yield from outside(spec, _POD_SPEC.split(), path)
    yield from unknown_fields(spec.get("affinity"), Affinity, (*path, "affinity"))
    for spread, place in _items(spec, "topologySpreadConstraints", path):
        yield from unknown_fields(spread, SpreadConstraint, place)
    for toleration, place in _items(spec, "tolerations", path):
        yield from outside(toleration, _TOLERATION.split(), place)
    for field in ("initContainers", "containers"):
        for container, place in _items(spec, field, path):
            yield from outside(container, _CONTAINER.split(), place)
            resources = container.get("resources", {})
            yield from outside(resources, _RESOURCES.split(), (*place, "resources"))
            for port, port_place in _items(container, "ports", place):
                yield from outside(port, _PORT.split(), port_place)


def _items(owner: dict[str, Any], field: str, path: Path) -> Iterator[tuple[Any, Path]]:
    return ((item, (*path, field, index)) for index, item in enumerate(owner.get(field, ())))
