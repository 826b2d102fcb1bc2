"""Whether anything scales a cluster, for those who must answer even if it cannot be read."""

from msgspec import structs

from nodesmith.control.books.overview import stored_overview
from nodesmith.control.migrating.scaling import NotScaling, not_scaling
from nodesmith.control.ports import Ports
from nodesmith.control.registry import Registry
from nodesmith.control.settings import Settings
from nodesmith.control.tick import glance
from nodesmith.errors import NodesmithError
from nodesmith.model.duration import format_duration
from nodesmith.model.policy import ClusterId


def latest_not_scaling(ports: Ports, settings: Settings, cluster: ClusterId) -> NotScaling | None:
    """Ask the cluster, or else give what a sample has found, with its age."""
    try:
        return not_scaling(glance(ports, settings, Registry(ports.store).required(cluster)))
    except NodesmithError:
        overview = stored_overview(ports.store, cluster).load_if_readable()
        if not (overview and (found := overview.not_scaling)):
            return None
        age = format_duration(ports.clock.now() - overview.at)
        caveat = f"That is of {age} ago, since the cluster cannot be read now."
        return structs.replace(found, reason=f"{found.reason} {caveat}")
