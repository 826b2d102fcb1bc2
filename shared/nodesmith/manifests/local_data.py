"""Finds the data that only one node holds: hostPath directories, emptyDirs and local volumes."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import structs

from nodesmith.manifests.containers import Container, Mount
from nodesmith.manifests.storage import Claim, PersistentVolume, PodVolume
from nodesmith.model import labels
from nodesmith.model.nodes import Node
from nodesmith.model.pods import EmptyDir
from nodesmith.model.requirements import Term, term_matches

_SCRATCH = ("/tmp/", "/run/", "/var/tmp/", "/var/run/", "/var/cache/", "/var/log/")
_DIRECTORY_TYPES = ("", "Directory", "DirectoryOrCreate")
# What the webhooks of common meshes and agents inject. A workload's template shows any other.
_INJECTED = frozenset(
    (
        *("istio-proxy", "istio-init", "istio-validation"),
        *("linkerd-proxy", "linkerd-init", "linkerd-network-validator"),
        *("consul-dataplane", "consul-connect-inject-init", "kuma-sidecar", "kuma-init"),
        *("vault-agent", "vault-agent-init", "daprd", "azwi-proxy", "azwi-proxy-init"),
    )
)


def pod_data(
    volumes: Iterable[PodVolume], containers: Sequence[Container], annotations: Mapping[str, str]
) -> tuple[tuple[str, ...], tuple[EmptyDir, ...]]:
    """Return a pod's writable hostPath volumes and its emptyDirs, unless scratch or waived."""
    if annotations.get(labels.SAFE_TO_EVICT) == "true":
        return (), ()
    waived = {name.strip() for name in annotations.get(labels.SAFE_VOLUMES, "").split(",")}
    host_paths, empty_dirs = [], []
    for volume in (volume for volume in volumes if volume.name not in waived or not volume.name):
        if (host := volume.host_path) and host.type in _DIRECTORY_TYPES:
            is_written = any(not mount.read_only for _, mount in _mounts(volume, containers))
            if is_written and not _is_scratch(host.path):
                host_paths.append(volume.name)
        elif volume.empty_dir and not volume.empty_dir.medium:
            users = {name for name, _ in _mounts(volume, containers)} - _INJECTED
            if users:
                empty_dirs.append(EmptyDir(volume.name, tuple(sorted(users))))
    return tuple(host_paths), tuple(empty_dirs)


def _mounts(volume: PodVolume, containers: Sequence[Container]) -> list[tuple[str, Mount]]:
    """Return the volume's mounts outside the scratch directories, each with its container."""
    if not any(container.volume_mounts for container in containers):
        # An abridged manifest does not show where its volumes go.
        return [(container.name, Mount()) for container in containers]
    return [
        (container.name, mount)
        for container in containers
        for mount in container.volume_mounts
        if mount.name == volume.name and not _is_scratch(mount.mount_path)
    ]


def _is_scratch(path: str) -> bool:
    return f"{posixpath.normpath(path)}/".startswith(_SCRATCH)


def with_local_volumes(
    nodes: Sequence[Node], volumes: Iterable[PersistentVolume], claims: Iterable[Claim]
) -> tuple[Node, ...]:
    """Return the nodes, each with the claims whose bound volumes are on its own disks."""
    disposable = {
        f"{claim.metadata.namespace}/{claim.metadata.name}"
        for claim in claims
        # A pod's ephemeral claim is deleted with the pod.
        if claim.metadata.owner.kind == "Pod" or _is_waived(claim.metadata.annotations)
    }
    named = {name: n for n in nodes for name in (n.name, n.labels.get(labels.HOSTNAME, n.name))}
    held: dict[str, set[str]] = {}
    for volume in volumes:
        claim = volume.bound_claim
        if claim and claim not in disposable and not _is_waived(volume.metadata.annotations):
            for node in _hosts(volume, nodes, named):
                held.setdefault(node.name, set()).add(claim)
    return tuple(
        structs.replace(node, local_volumes=tuple(sorted(held[node.name])))
        if node.name in held
        else node
        for node in nodes
    )


def _is_waived(annotations: Mapping[str, str]) -> bool:
    return annotations.get(labels.SAFE_TO_EVICT) == "true"


def _hosts(
    volume: PersistentVolume, nodes: Sequence[Node], named: Mapping[str, Node]
) -> Iterator[Node]:
    """CSI drivers for local disks each pin a volume by a label of their own, to a node's name."""
    required = volume.spec.node_affinity.required
    for term in required.terms() if required else ():
        names = (value for each in term if each.operator == "In" for value in each.values)
        if pinned := [named[name] for name in names if name in named]:
            yield from pinned
        elif (volume.spec.local or volume.spec.host_path) and not _names_a_host(term):
            yield from (node for node in nodes if term_matches(term, node.labels))


def _names_a_host(term: Term) -> bool:
    return any(e.key in (labels.HOSTNAME, labels.NODE_NAME) and e.operator == "In" for e in term)
