"""A pod that has NAP launch a node before any real pod is evicted."""

from typing import Any

from nodesmith.migration.sizing import keys_used
from nodesmith.model import labels
from nodesmith.model.quantity import ATTACHMENTS, PODS, exact_quantity, is_extended, total
from nodesmith.provisioning.plan import NewNode

# AKS's nodes can reach this registry, whatever else their egress rules forbid.
_IMAGE = "mcr.microsoft.com/oss/kubernetes/pause:3.6"
_NOBODY = 65535
# Only DaemonSets' pods have this label.
_ORDINARY = {"matchExpressions": [{"key": "pod-template-generation", "operator": "DoesNotExist"}]}


def placeholder_spec(new: NewNode) -> dict[str, Any]:
    """As large as the pods that are planned for the node. NAP chooses the size."""
    used = {key for pod in new.pods for key in keys_used(pod)} - {labels.HOSTNAME}
    if not used.isdisjoint(labels.ZONE_KEYS):
        used = used.difference(labels.ZONE_KEYS) | {labels.ZONE}
    keys = sorted({*used, labels.NODE_POOL, labels.CAPACITY_TYPE} & new.site.labels.keys())
    requests = {
        name: exact_quantity(name, amount)
        for name, amount in total(pod.needs.requests for pod in new.pods).items()
        if amount and name != PODS and not name.startswith(ATTACHMENTS)
    }
    limits = {name: amount for name, amount in requests.items() if is_extended(name)}
    alone = {"labelSelector": _ORDINARY, "namespaceSelector": {}, "topologyKey": labels.HOSTNAME}
    return {
        "containers": [
            {
                "name": "placeholder",
                "image": _IMAGE,
                "resources": {"requests": {"cpu": "1m"} | requests, "limits": limits},
                "securityContext": {
                    "allowPrivilegeEscalation": False,
                    "capabilities": {"drop": ["ALL"]},
                    "runAsNonRoot": True,
                    "runAsUser": _NOBODY,
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
            }
        ],
        "nodeSelector": {key: new.site.labels[key] for key in keys},
        "tolerations": [{"key": taint.key, "operator": "Exists"} for taint in new.site.taints],
        # Room beside other pods might not suit the real ones, with their ports and affinities.
        "affinity": {
            "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [alone]}
        },
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 0,
    }
