"""What each sample does for rightsizing."""

from collections.abc import Mapping

from nodesmith.control.documents import Stored
from nodesmith.control.ports import Store
from nodesmith.control.resizing.changing import Resizer
from nodesmith.control.tick import Tick
from nodesmith.manifests.bundle import Bundle
from nodesmith.model.policy import ClusterId
from nodesmith.model.quantity import Resources
from nodesmith.model.snapshot import Objects, Snapshot
from nodesmith.rightsizing.advice import Advice, advise
from nodesmith.rightsizing.subjects import subjects
from nodesmith.rightsizing.usage import Usage, take_sample


def stored_usage(store: Store, cluster: ClusterId) -> Stored[Usage]:
    return Stored(store, f"clusters/{cluster.key}/usage.json", Usage)


def follow_resizes(tick: Tick, bundle: Bundle, objects: Objects) -> Resizer:
    """Undo the changes that harm. It needs only Kubernetes, so it works while Azure is down."""
    resizer = Resizer(tick, list(subjects(bundle, objects)), objects)
    resizer.follow()
    return resizer


def tend_requests(
    tick: Tick, resizer: Resizer, bundle: Bundle, snapshot: Snapshot, known: Advice | None
) -> tuple[Advice, Mapping[str, Resources]]:
    """Sample usage and act on it. Returns the advice, and what we have taken off each pod."""
    settings, own = tick.policy.rightsizing, list(resizer.subjects.values())
    stored = stored_usage(tick.ports.store, tick.cluster)
    period = tick.settings.sample_seconds + tick.settings.tick_seconds
    usage = take_sample(stored.load() or {}, own, tick.now, period, settings)
    stored.save(usage)
    with tick.renewing_lease():
        advice = advise(bundle, snapshot, own, usage, settings, tick.now, known)
    resizer.start(advice)
    return advice, resizer.freed()
