"""What `nodesmith connect` installs: the shipped roles and NodePools, and upstream's CRDs."""

import hashlib
from functools import cache
from importlib import resources
from typing import Any

import msgspec
import urllib3
import yaml

from nodesmith.adapters.files import read_sources
from nodesmith.control.connecting.roles import Roles
from nodesmith.errors import InputError, NodesmithError
from nodesmith.manifests.documents import read_documents
from nodesmith.migration.evidence import CRDS, OPTIONAL_CRDS

CRD_SOURCE = (
    "https://raw.githubusercontent.com/Azure/karpenter-provider-azure/"
    "352646f599290c3a6d2f9710fb535a7b288f88ed/pkg/apis/crds"
)
CRD_CHECKSUMS = {
    "karpenter.sh_nodepools.yaml": (
        "dac0c89352d5e3af2a5725c1f1fb7e85abda400caea6e670a1a9fbc1c0ae60e0"
    ),
    "karpenter.sh_nodeclaims.yaml": (
        "17e6a9f2972d4a9b4d309939c9b4039ae022f38aa3fe992c68caab265ac4c193"
    ),
    "karpenter.azure.com_aksnodeclasses.yaml": (
        "42538790712b25ca8ba2fdb4945dfb554e3fecb5de31e47a4e45e004979f4e48"
    ),
}


def _documents(name: str) -> list[Any]:
    text = resources.files("nodesmith").joinpath(f"data/{name}").read_text("utf-8")
    return list(yaml.load_all(text, yaml.CSafeLoader))


@cache
def shipped_roles() -> Roles:
    return msgspec.convert(_documents("roles.yaml")[0], Roles)


def default_node_pools() -> list[dict[str, Any]]:
    return _documents("default-nodepools.yaml")


def crds_in(folder: str) -> list[dict[str, Any]]:
    documents = (d for source in read_sources([folder]) for d in read_documents(source))
    found = {d.subject.name: d.body for d in documents if d.kind == "CustomResourceDefinition"}
    if lacking := [name for name in CRDS if name not in found]:
        raise InputError(f"{folder}: it has no CustomResourceDefinition {', '.join(lacking)}")
    return [found[name] for name in (*CRDS, *OPTIONAL_CRDS) if name in found]


def upstream_crds() -> list[dict[str, Any]]:
    bodies: list[dict[str, Any]] = []
    for name, checksum in CRD_CHECKSUMS.items():
        url, way_out = f"{CRD_SOURCE}/{name}", "Download the CRDs yourself, and give --crds FOLDER."
        try:
            reply = urllib3.request("GET", url, timeout=30, retries=1)
        except urllib3.exceptions.HTTPError as error:
            cause = getattr(error, "reason", error)
            raise NodesmithError(f"no answer from {url}: {cause}. {way_out}") from None
        if reply.status != 200:
            raise NodesmithError(f"{url}: HTTP {reply.status}. {way_out}")
        if hashlib.sha256(reply.data).hexdigest() != checksum:
            raise NodesmithError(f"{url} does not have the pinned checksum, so it is not installed")
        bodies += filter(None, yaml.load_all(reply.data, yaml.CSafeLoader))
    return bodies
