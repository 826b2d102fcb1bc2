"""Tells the cluster's users what is going on: events on pods, and usage on NodePools."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import islice, zip_longest
from typing import NamedTuple

from nodesmith.control.launching import Launches
from nodesmith.control.ports import KubernetesError
from nodesmith.control.rivals import rival
from nodesmith.control.tick import Tick
from nodesmith.control.view import counted_objects
from nodesmith.model.digest import digest
from nodesmith.model.pods import Pod
from nodesmith.provisioning.allowance import pool_usage
from nodesmith.provisioning.plan import launch_text

# Kubernetes forgets an event after an hour.
_REPEAT_AFTER = timedelta(minutes=30)
# Events must not hold up the next launch.
_MOST_EVENTS = 500
_MOST_FAILURES_IN_A_NAMESPACE = 10
_MOST_TIME_WITH_FAILURES = timedelta(seconds=10)
_RETRY_AFTER = timedelta(minutes=5)


class _Event(NamedTuple):
    pod: Pod
    reason: str
    message: str
    warning: bool = True

    @property
    def digest(self) -> str:
        return digest([self.reason, self.message], 8)


def tell_pods(tick: Tick, launches: Launches) -> None:
    pending = {pod.uid for pod in tick.objects.pods if pod.wants_node}
    tick.state.told = told = {
        uid: {key: at for key, at in events.items() if tick.now - at < _REPEAT_AFTER}
        for uid, events in tick.state.told.items()
        if uid in pending
    }
    news = (e for e in _events(tick, launches) if e.digest not in told.get(e.pod.uid, ()))
    failures, until = Counter[str](), tick.now + _MOST_TIME_WITH_FAILURES
    due = (e for e in _in_turns(news) if failures[e.pod.namespace] < _MOST_FAILURES_IN_A_NAMESPACE)
    for event in islice(due, _MOST_EVENTS):
        own = told.setdefault(event.pod.uid, {})
        try:
            tick.kubernetes.tell(*event, tick.now)
            own[event.digest] = tick.now
        except KubernetesError as error:
            own[event.digest] = tick.now - _REPEAT_AFTER + _RETRY_AFTER
            if not failures[event.pod.namespace]:
                tick.report.notice("not-told", f"Pod {event.pod.key} got no event. {error}")
            failures[event.pod.namespace] += 1
            if tick.now >= until:
                return


def _in_turns(events: Iterable[_Event]) -> Iterator[_Event]:
    """Yield one event of each namespace after another, so that none can crowd out the rest."""
    by_namespace: dict[str, list[_Event]] = {}
    for event in events:
        by_namespace.setdefault(event.pod.namespace, []).append(event)
    return (event for turn in zip_longest(*by_namespace.values()) for event in turn if event)


def _events(tick: Tick, launches: Launches) -> Iterator[_Event]:
    if (plan := launches.plan) is None:
        return
    for pod, refusal in plan.unschedulable:
        yield _Event(pod, "FailedScheduling", refusal.reason)
    if launches.blocker:
        for pod in (pod for node in plan.nodes for pod in node.pods):
            yield _Event(pod, "FailedScheduling", launches.blocker.message)
    for node in launches.bought:
        message = f"Launching {launch_text(plan.node_json(node))}"
        yield from (_Event(pod, "Nominated", message, warning=False) for pod in node.pods)
    for pod in tick.objects.pods:
        if pod.wants_node and pod.needs.unchecked:
            rules = ", ".join(pod.needs.unchecked)
            yield _Event(
                pod, "UncheckedRule", f"nodesmith plans this pod without checking: {rules}"
            )


def report_usage(tick: Tick) -> None:
    nodes = counted_objects(tick, tick.facts).nodes if tick.objects.node_pools else ()
    usage = {pool.name: pool_usage(nodes, pool.name) for pool in tick.objects.node_pools}
    stale = [p for p in tick.objects.node_pools if usage[p.name] != p.reported_resources]
    # Karpenter writes the same field, and the two would take turns for ever.
    if stale and tick.provisioning and not rival(tick, tick.facts):
        for pool in stale:
            tick.kubernetes.report_usage(pool, usage[pool.name])
