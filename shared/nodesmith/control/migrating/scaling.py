"""Finds out whether a migration has stopped at a point where nothing scales the cluster."""

from collections.abc import Iterator
from itertools import takewhile

from nodesmith.control.migrating.record import Migration, State, read_migrations
from nodesmith.control.reading import read_nodes
from nodesmith.control.rivals import rival
from nodesmith.control.state import Facts, Record
from nodesmith.control.survey import recent_facts, survey
from nodesmith.control.tick import Tick
from nodesmith.migration.request import Goal
from nodesmith.migration.steps import Act, Step
from nodesmith.model import labels
from nodesmith.model.merging import value_at

_RESERVED = "CriticalAddonsOnly"


class NotScaling(Record):
    migration: str
    reason: str
    fix: str

    @property
    def message(self) -> str:
        return f"{self.reason} {self.fix}"


def not_scaling(tick: Tick) -> NotScaling | None:
    """Say why pending pods get no node, if a migration that is at rest has left it so.

    The records only raise the question. The cluster answers it, since anybody may have mended it.
    """
    unfinished = _unfinished(read_migrations(tick.ports.store, tick.cluster)[0])
    if not unfinished or (latest := unfinished[0]).state.is_at_work:
        return None
    stopped = [what for each in unfinished for t in each.begun if (what := _stops(t.step))]
    if not stopped:
        return None
    if (facts := recent_facts(tick)).read_at <= latest.journal[-1].at:
        facts = survey(tick)[0]
    read_nodes(tick)
    if _is_scaled(tick, facts, latest):
        return None
    causes = ", and ".join(_causes(tick, facts, latest, stopped))
    state = latest.state.replace("-", " ")
    return NotScaling(
        migration=latest.id,
        reason=f"Nothing scales the cluster: {causes}. Migration {latest.id} is {state}.",
        fix=_fix(tick, latest),
    )


def _unfinished(migrations: list[Migration]) -> list[Migration]:
    """The latest first, back to one that has settled how the cluster is scaled."""

    def is_open(each: Migration) -> bool:
        return each.state is not State.SUCCEEDED or each.request.to in (Goal.POOL, Goal.OVERLAY)

    ranked = sorted(migrations, key=lambda m: (not m.state.has_ended, m.ended_at or m.started_at))
    recent = takewhile(is_open, reversed(ranked))
    return [each for each in recent if each.state not in (State.SUCCEEDED, State.ROLLED_BACK)]


def _stops(step: Step) -> str:
    """What no longer adds nodes after that step. For NAP, `_causes` says more."""
    if step.act is Act.CHANGE_POOL and step.fields.get("enableAutoScaling") is False:
        return "the autoscaler is off"
    if step.act is Act.SCALE and not step.fields["replicas"]:
        return f"Deployment {step.fields['namespace']}/{step.fields['name']} is scaled to 0"
    if step.act is Act.SET_POLICY and step.undo and step.undo[0].fields["mode"] == "provision":
        return "" if step.fields["mode"] == "provision" else "nodesmith has left provision mode"
    if step.act is Act.CLOSE_NODE_POOLS or _nap_mode(step) == "Manual":
        return "NAP has been told to launch nothing"
    return ""


def _nap_mode(step: Step) -> object:
    return value_at(step.fields, "nodeProvisioningProfile", "mode")


def _nap_runs(facts: Facts, latest: Migration) -> bool:
    """ARM shows the new mode while it is making the change, and after it has failed to."""
    is_switching = latest.task and latest.task.begun_at and _nap_mode(latest.task.step) == "Auto"
    is_settled = facts.cluster.provisioning_state == "Succeeded"
    return facts.cluster.nap and (is_settled or not is_switching)


def _has_open_node_pool(tick: Tick) -> bool:
    dynamic = (pool for pool in tick.objects.node_pools if not (pool.static or pool.deleting))
    return any(labels.LIMITS_BEFORE not in pool.own_annotations for pool in dynamic)


def _is_scaled(tick: Tick, facts: Facts, latest: Migration) -> bool:
    nodes = tick.nodes.values()
    reserved = {n.agent_pool for n in nodes if any(taint.key == _RESERVED for taint in n.taints)}
    if {*facts.autoscaled_pools} - reserved:
        return True
    if tick.provisioning or _nap_runs(facts, latest):
        return _has_open_node_pool(tick)
    # NAP renews the same Lease as a self-hosted Karpenter.
    return not facts.cluster.nap and bool(rival(tick, None))


def _causes(tick: Tick, facts: Facts, latest: Migration, stopped: list[str]) -> Iterator[str]:
    yield from dict.fromkeys(stopped)
    if tick.provisioning or _nap_runs(facts, latest):
        has_any = any(not pool.static for pool in tick.objects.node_pools)
        yield "the NodePools' limits are zero" if has_any else "there is no NodePool yet"
    elif latest.request.to is Goal.NAP:
        yield "NAP is not on yet"
    elif latest.request.to is Goal.PROVISION:
        yield "nodesmith is not in provision mode yet"


def _fix(tick: Tick, latest: Migration) -> str:
    back = f"`nodesmith migrate rollback {latest.id}`"
    if latest.state is State.AWAITING_APPROVAL:
        return f"Approve the plan that `nodesmith migrate status {latest.id}` shows, or run {back}."
    if latest.state is not State.CANCELLED:
        return f"Run `nodesmith migrate resume {latest.id}`, or {back}."
    start = f"nodesmith migrate start {tick.report.cluster} --to"
    if latest.request.to is Goal.FIXED:
        return f"Run `{start} fixed` to finish it, or {back}."
    return f"Start another migration, or run {back}. If fixed pools are meant, run `{start} fixed`."
