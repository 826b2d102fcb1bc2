"""Whether an agent pool of ours still gives the nodes that are wanted.

Values are compared, and only those that were recorded, so a new nodesmith alone causes no drift.
"""

from datetime import datetime, timedelta
from typing import Any

import msgspec

from nodesmith.control.state import Facts, OwnPool, Record
from nodesmith.control.tick import Tick
from nodesmith.model.aks import is_older
from nodesmith.model.digest import as_hashed, digest
from nodesmith.model.nodepools import NodeClass, NodePool

_IMAGES_LAST = timedelta(hours=1)
_FIELDS = {"os_disk_gb": "osDiskSizeGB", "subnet_id": "vnetSubnetID", "kubelet_config": "kubelet"}


class Image(Record):
    """The latest node image for one agent pool."""

    latest: str
    # When the pool was first seen. AKS may give a new pool an older one, and would do so again.
    first: str
    read_at: datetime


def origin_of(pool: NodePool, node_class: NodeClass) -> dict[str, Any]:
    settings = msgspec.to_builtins(node_class)
    own = {"labels": dict(pool.labels), "taints": sorted(map(str, pool.taints))}
    origin = own | {name: value for name, value in settings.items() if name not in ("name", "tags")}
    return dict(msgspec.json.decode(msgspec.json.encode(origin)))


def read_images(tick: Tick, known: dict[str, Image]) -> dict[str, Image]:
    images = {}
    following = tick.policy.disruption.node_image == "latest"
    for name, record in tick.state.pools.items():
        image, in_use = known.get(name), any(claim.node for claim in record.claims)
        stale = image is None or tick.now - image.read_at >= _IMAGES_LAST
        if following and in_use and stale and not record.handed_to and tick.may_refresh():
            latest = tick.aks.latest_image(name)
            image = Image(latest=latest, first=image.first if image else latest, read_at=tick.now)
        if image:
            images[name] = image
    return images


def outdated(tick: Tick, facts: Facts, record: OwnPool, image: Image | None) -> str:
    settings = tick.policy.disruption
    if source := _source(tick, record.node_pool):
        wanted = origin_of(*source)
        for name, value in record.origin.items():
            if wanted.get(name, value) != value:
                kind = "NodePool" if name in ("labels", "taints") else "AKSNodeClass"
                first, *others = name.split("_")
                field = _FIELDS.get(name, first + "".join(word.title() for word in others))
                return f"its {kind}'s {field} changed"
    version = facts.pool_versions.get(record.name) or record.version
    if is_older(version, facts.cluster.version):
        return f"it runs Kubernetes {version}, and the control plane {facts.cluster.version}"
    if settings.image_snapshot_id and settings.image_snapshot_id != record.image_snapshot:
        return "the image is now pinned to another snapshot"
    own = facts.pool_images.get(record.name, "")
    if settings.node_image == "latest" and image and image.latest != image.first:
        return older_image(own, image.latest)
    return ""


def older_image(own: str, latest: str) -> str:
    older = is_older(own.rpartition("-")[2], latest.rpartition("-")[2])
    return f"its node image is {own}, and the latest {latest}" if older else ""


def drift_cause(tick: Tick, facts: Facts, node_pool: str, images: dict[str, Image]) -> str:
    """Stands for all that a NodePool's nodes could drift from."""
    pool = next((pool for pool in tick.objects.node_pools if pool.name == node_pool), None)
    dates = sorted(image.latest.rpartition("-")[2] for image in images.values())[-1:]
    snapshot = tick.policy.disruption.image_snapshot_id
    source = _source(tick, node_pool)
    wanted = origin_of(source[0], as_hashed(source[1])) if source else {}
    return digest([wanted, pool and pool.requirements, facts.cluster.version, dates, snapshot])


def _source(tick: Tick, node_pool: str) -> tuple[NodePool, NodeClass] | None:
    for pool in (pool for pool in tick.objects.node_pools if pool.name == node_pool):
        for node_class in (c for c in tick.objects.node_classes if c.name == pool.node_class):
            return pool, node_class
    return None
