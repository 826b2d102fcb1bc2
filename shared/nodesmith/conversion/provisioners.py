"""A v1alpha5 Provisioner as a NodePool that behaves the same."""

from datetime import timedelta
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from nodesmith.conversion.nodeclasses import Body, Remark
from nodesmith.manifests.fields import field_names
from nodesmith.manifests.schema import Quantities, Schema
from nodesmith.model import labels
from nodesmith.model.duration import format_duration

_Seconds = Annotated[int, Meta(ge=0, le=10**10)]
# A Provisioner that was silent on these got these values. A NodePool would allow any.
_DEFAULTS = {labels.CAPACITY_TYPE: labels.ON_DEMAND, labels.ARCH: "amd64", labels.OS: "linux"}


class _Limits(Schema, frozen=True):
    resources: Quantities = {}


class _Consolidation(Schema, frozen=True):
    enabled: bool = False


class ProvisionerSpec(Schema, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    requirements: list[dict[str, Any]] = []
    taints: list[Any] = []
    startup_taints: list[Any] = []
    limits: _Limits = _Limits()
    weight: int = 0
    consolidation: _Consolidation = _Consolidation()
    ttl_seconds_after_empty: _Seconds | None = None
    ttl_seconds_until_expired: _Seconds | None = None
    kubelet_configuration: dict[str, Any] = {}
    provider: dict[str, Any] = {}
    provider_ref: dict[str, str] = {}


class Provisioner(Schema, frozen=True):
    spec: ProvisionerSpec = ProvisionerSpec()


def node_pool_spec(body: Body, class_name: str, remark: Remark) -> Body:
    """Its kubelet settings are left where a v1beta1 NodePool has them."""
    old = msgspec.convert(body, Provisioner).spec
    known = field_names(ProvisionerSpec)
    for name in (name for name in body.get("spec", {}) if name not in known):
        remark(f"{name} has no equivalent")
    stated = {*old.labels, *(str(each.get("key")) for each in old.requirements)}
    stated |= {labels.ALIASES.get(key, key) for key in stated}
    implied = {key: value for key, value in _DEFAULTS.items() if key not in stated}
    if implied:
        remark(f"a Provisioner's defaults are now written out: {', '.join(implied.values())}")
    after = "0s" if old.consolidation.enabled else _duration(old.ttl_seconds_after_empty)
    policy = "WhenEmptyOrUnderutilized" if old.consolidation.enabled else "WhenEmpty"
    claim = {
        "nodeClassRef": {"name": class_name},
        "expireAfter": _duration(old.ttl_seconds_until_expired),
        **_filled(taints=old.taints, startupTaints=old.startup_taints),
        **_filled(kubelet=old.kubelet_configuration),
        "requirements": old.requirements
        + [{"key": key, "operator": "In", "values": [value]} for key, value in implied.items()],
    }
    metadata = _filled(labels=old.labels, annotations=old.annotations)
    return {
        **_filled(weight=old.weight, limits=old.limits.resources),
        "disruption": {"consolidationPolicy": policy, "consolidateAfter": after},
        "template": {**_filled(metadata=metadata), "spec": claim},
    }


def _duration(seconds: int | None) -> str:
    return "Never" if seconds is None else format_duration(timedelta(seconds=seconds))


def _filled(**fields: Any) -> Body:
    return {name: value for name, value in fields.items() if value}
