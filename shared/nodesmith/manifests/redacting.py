"""An object with nothing but what nodesmith reads. All else is left out, secret or not."""

from typing import Any

import msgspec
from msgspec import Struct

from nodesmith.manifests.bundle import CUSTOM, SCHEMAS
from nodesmith.model import labels

_ANNOTATIONS = (
    *(
        "karpenter.sh/",
        labels.KARPENTER_AZURE,
        "cluster-autoscaler.kubernetes.io/",
        "nodesmith.io/",
    ),
    *(labels.DELETION_COST, "volume.kubernetes.io/selected-node"),
    *("volume.beta.kubernetes.io/storage-class", "storageclass.kubernetes.io/is-default-class"),
)
_METADATA = ("name", "uid", "labels", "annotations", "creationTimestamp", "deletionTimestamp")
# Drivers take credentials among these.
_DRIVER_SETTINGS = ("parameters", "volumeAttributes")
_DISK_SKU = ("skuname", "storageaccounttype")


def redacted(kind: str, api_version: str, body: dict[str, Any]) -> dict[str, Any]:
    if kind in CUSTOM:
        metadata = {k: _plain(k, v) for k, v in body["metadata"].items() if k in _METADATA}
        own = {"metadata": metadata} | {k: body[k] for k in ("spec", "status") if k in body}
    else:
        own = _within(body, msgspec.convert(body, SCHEMAS[kind]))
    return {"apiVersion": api_version, "kind": kind} | own


def _within(written: Any, read: Any) -> Any:
    if isinstance(read, Struct):
        names = zip(read.__struct_encode_fields__, read.__struct_fields__, strict=True)
        return {
            key: _within(_plain(key, written[key]), getattr(read, name))
            for key, name in names
            if key in written
        }
    if isinstance(read, tuple):
        return [_within(*pair) for pair in zip(written, read, strict=True)]
    return written


def _plain(key: str, value: Any) -> Any:
    if key == "annotations":
        return {name: text for name, text in value.items() if name.startswith(_ANNOTATIONS)}
    if key in _DRIVER_SETTINGS:
        return {name: text for name, text in value.items() if name.lower() in _DISK_SKU}
    return value
