"""A ClusterPolicy as a blob, which commands and apps of other versions also read and write."""

from collections.abc import Callable
from functools import reduce
from operator import getitem
from typing import Any

import msgspec
from msgspec import Struct, structs

from nodesmith.control.documents import Stored
from nodesmith.control.ports import Store
from nodesmith.errors import InputError
from nodesmith.manifests.fields import unknown_fields
from nodesmith.model.finding import Path, dotted
from nodesmith.model.phrases import abridged
from nodesmith.model.policy import ClusterId, ClusterPolicy

PREFIX = "policies/"

# The first release's fields, by the field that holds them. It cannot read a policy with any other,
# so the others are stored only when they differ from their defaults. Never add to this.
_ALWAYS_STORED = {
    "": "apiVersion kind metadata spec",
    "metadata": "name labels annotations",
    "spec": "clusterId mode paused ceilings prices landing maintenance disruption rightsizing",
    "ceilings": "launchesPerHour usdPerHour",
    "prices": "discountPercent reservations savingsPlans",
    "reservations": "vmSize count sizeFlexibility",
    "savingsPlans": "usdPerHour discountPercent",
    "maintenance": "windows freezes aksSchedule",
    "windows": "start end days timeZone",
    "freezes": "start end timeZone reason",
    "disruption": "spotToSpot minSavingPercent payback minNodeAge movesPerPodPerDay onlyReplica "
    "drainDeadline loadBalancerDelay canary maxExtraCostPercent expiryIgnoresWindows repair "
    "nodeImage imageSnapshotId retiredNodePools handedOver rebalance",
    "handedOver": "agentPool nodePool",
    "rightsizing": "minHistory marginPercent minChangePercent watch",
}


class StoredPolicy:
    """One cluster's. Fields that this version does not know are set aside as it is read."""

    def __init__(self, store: Store, cluster: ClusterId) -> None:
        name = f"{PREFIX}{cluster.key}.json"
        self.blob = Stored(store, name, ClusterPolicy, self._decode, self._encode)
        # As last read.
        self.unknown: dict[Path, Any] = {}
        self._read: ClusterPolicy | None = None

    def in_force(self) -> ClusterPolicy | None:
        """An unknown field may forbid what the known ones allow, so it pauses the cluster."""
        policy = self.blob.load()
        if policy and self.unknown:
            return structs.replace(policy, spec=structs.replace(policy.spec, paused=True))
        return policy

    @property
    def warning(self) -> str:
        if not self.unknown:
            return ""
        names = abridged(", ".join(map(dotted, self.unknown)))
        return (
            f"This version of nodesmith does not know {names} in the stored ClusterPolicy, so "
            "nothing is removed; pending pods still get nodes. Upgrade nodesmith, or apply a "
            "policy without that."
        )

    def document(self, policy: ClusterPolicy) -> Any:
        """The policy that was read as plain values, with its defaults and its unknown fields."""
        return self._with_unknown(plain(policy), plain)

    def _decode(self, data: msgspec.Raw) -> ClusterPolicy:
        self.unknown, self._read = {}, None
        try:
            self._read = msgspec.json.decode(data, type=ClusterPolicy)
        except msgspec.ValidationError:
            body = msgspec.json.decode(data)
            paths = [finding.path for finding in unknown_fields(body, ClusterPolicy, ())]
            unknown = {path: reduce(getitem, path[:-1], body).pop(path[-1]) for path in paths}
            self._read, self.unknown = msgspec.convert(body, ClusterPolicy), unknown
        return self._read

    def _encode(self, policy: ClusterPolicy) -> object:
        return self._with_unknown(_stored_form(policy), _stored_form)

    def _with_unknown(self, body: Any, form: Callable[[Any], Any]) -> Any:
        """An entry of a list may have moved, so it is found by its known fields."""
        before, places = form(self._read), []
        for path in self.unknown:
            old, new = before, body
            for step in path[:-1]:
                if isinstance(step, str):
                    old, new = old.get(step, {}), new.setdefault(step, {})
                elif old[step] in new:
                    old, new = old[step], new[step if old == new else new.index(old[step])]
                else:
                    raise InputError(
                        f"the change would drop {dotted(path)} from the stored ClusterPolicy, "
                        "a field that this version of nodesmith does not know; upgrade it"
                    )
            places.append(new)
        for place, (path, value) in zip(places, self.unknown.items(), strict=True):
            place[path[-1]] = value
        return body


def plain(policy: ClusterPolicy) -> Any:
    return msgspec.json.decode(msgspec.json.encode(policy))


def _stored_form(value: Any, holder: str = "") -> Any:
    if isinstance(value, tuple):
        return [_stored_form(item, holder) for item in value]
    if not isinstance(value, Struct):
        return value
    always = _ALWAYS_STORED.get(holder, "").split()
    return {
        field.encode_name: _stored_form(own, field.encode_name)
        for field in structs.fields(value)
        if (own := getattr(value, field.name)) != _default(field) or field.encode_name in always
    }


def _default(field: structs.FieldInfo) -> object:
    return field.default_factory() if callable(field.default_factory) else field.default
