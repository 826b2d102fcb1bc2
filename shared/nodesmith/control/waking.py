"""Decides which clusters an Azure event concerns."""

import re
from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from nodesmith.control.ports import Store
from nodesmith.control.registry import Registry
from nodesmith.control.state import stored_facts
from nodesmith.model.policy import ClusterId

_RESOURCE_GROUP = re.compile(r"/subscriptions/([^/]+)/resourcegroups/([^/]+)/providers/([^/]+)/")


class AzureEvent(Struct, frozen=True):
    type: str
    # The ARM id of what the event is about.
    resource: str
    at: datetime | None = None
    # The plain values of its payload.
    data: Mapping[str, str] = {}


def clusters_concerned(store: Store, event: AzureEvent) -> list[ClusterId]:
    resource = event.resource.lower() + "/"
    clusters = Registry(store).clusters()
    if own := [cluster for cluster in clusters if resource.startswith(f"{cluster}/".lower())]:
        return own
    match = _RESOURCE_GROUP.match(resource)
    if not match or match[3] != "microsoft.compute":
        return []
    nearby = (cluster for cluster in clusters if cluster.subscription == match[1])
    return [cluster for cluster in nearby if _may_have_nodes_in(store, cluster, match[2])]


def _may_have_nodes_in(store: Store, cluster: ClusterId, resource_group: str) -> bool:
    facts = stored_facts(store, cluster).load_if_readable()
    return facts is None or facts.cluster.node_resource_group.lower() == resource_group
