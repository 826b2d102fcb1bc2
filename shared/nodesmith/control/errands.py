"""The queue messages that give each cluster a function run of its own. A stored format."""

import logging
from datetime import datetime, timedelta

import msgspec

from nodesmith.control.ports import Ports
from nodesmith.control.registry import Registry
from nodesmith.control.settings import Settings
from nodesmith.control.state import Record
from nodesmith.model.policy import ClusterId

log = logging.getLogger("nodesmith")
# Longer than a cold start.
_PATIENCE = timedelta(seconds=60)


class _Errand(Record):
    version: int
    cluster: str
    at: datetime


def errand(cluster: ClusterId, now: datetime) -> str:
    return msgspec.json.encode(_Errand(version=1, cluster=str(cluster), at=now)).decode()


def round_of_errands(ports: Ports, settings: Settings) -> list[str]:
    """Each round starts at another cluster, so that none is always the last in the queue."""
    clusters, now = Registry(ports.store).clusters(), ports.clock.now()
    first = int(now.timestamp()) // settings.tick_seconds % (len(clusters) or 1)
    return [errand(cluster, now) for cluster in clusters[first:] + clusters[:first]]


def cluster_of(message: str | bytes, now: datetime, settings: Settings) -> ClusterId | None:
    """None for a message that a later one has overtaken, which is how a backlog clears."""
    try:
        own = msgspec.json.decode(message, type=_Errand)
        is_stale = now - own.at > _PATIENCE + timedelta(seconds=settings.tick_seconds)
        return None if is_stale else ClusterId.parse(own.cluster)
    except (ValueError, TypeError) as error:
        log.warning("a queue message is dropped: %s", error)
        return None
