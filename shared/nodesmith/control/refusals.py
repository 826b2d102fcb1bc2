"""Spares the loop from reading every pod and planning again while the same refusals stand."""

from collections.abc import Sequence
from datetime import timedelta

from nodesmith.control.report import Refused, Report
from nodesmith.control.tick import Tick
from nodesmith.model.digest import digest
from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import Objects

# Quota, a shortage or a volume can change unseen, and is noticed within this time.
_LONGEST_WAIT = timedelta(minutes=2)


def pods_digest(pending: Sequence[Pod]) -> str:
    return digest(sorted((pod.uid, digest(pod.needs)) for pod in pending))


def setting_digest(tick: Tick, objects: Objects) -> str:
    """A digest of what people change to cure a refusal, and of the nodes that use up limits."""
    nodes = sorted(node.name for node in objects.nodes)
    kinds = (objects.node_pools, objects.node_classes, objects.overlays, objects.headroom)
    return digest([tick.policy, nodes, *kinds])


def may_wait(tick: Tick, refused: Refused) -> bool:
    """The wait is half as long as the refusals have stood."""
    wait = min((refused.planned_at - refused.since) / 2, _LONGEST_WAIT)
    return _is_at_rest(tick) and timedelta(0) <= tick.now - refused.planned_at < wait


def repeat_plan(report: Report, before: Report) -> None:
    report.plan = before.plan
    for warning in (before.plan or {}).get("warnings", ()):
        report.notice("warning", warning)


def keep_if_refused(tick: Tick) -> None:
    """Lets later runs wait only if this one went well, and could help no pod."""
    report, plan = tick.report, tick.report.plan
    is_quiet = report.outcome == "done" and not report.actions and _is_at_rest(tick)
    if not (is_quiet and plan and not (plan["nodes"] or plan["existing"])):
        report.refused = None


def _is_at_rest(tick: Tick) -> bool:
    state = tick.state
    return not (state.in_flight() or state.guided or any(p.change for p in state.pools.values()))
