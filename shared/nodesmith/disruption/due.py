"""Which nodes have to go whatever they cost: lost, broken, surplus, drifted or old ones."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from nodesmith.disruption.moves import Due, Reason
from nodesmith.disruption.protection import Kept, protection
from nodesmith.disruption.replicas import movers
from nodesmith.disruption.spans import moment_text
from nodesmith.model import labels
from nodesmith.model.digest import digest
from nodesmith.model.duration import format_duration
from nodesmith.model.nodepools import NodePool
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.model.quantity import count_out_of
from nodesmith.provisioning.templates import pool_requirements
from nodesmith.scheduling.node_labels import is_set_by_offering

UNREADY_FOR = timedelta(minutes=10)
_BREAKER = "20%"
# Nodes that were launched together expire over this last share of their life.
_STAGGER = 0.1


def interruption(node: Node) -> Due | None:
    if (notice := node.notice) is None:
        return None
    when = f" at {moment_text(notice.at)}" if notice.at else ""
    reason = Reason.PREEMPTED if notice.is_final else Reason.SCHEDULED_EVENT
    return Due(reason, f"Azure will {notice.kind.lower()} it{when}", notice.at)


def repairs(members: Sequence[Node], now: datetime) -> tuple[dict[str, Due], list[Kept]]:
    """For one NodePool. When many nodes fail at once, the fault is seldom theirs."""
    started = [node for node in members if not node.starting]
    unhealthy = [n for n in started if (n.condemned or not n.ready) and not interruption(n)]
    due, kept = {}, []
    for node in unhealthy:
        if not (node.condemned or (node.unready_since and now >= node.unready_since + UNREADY_FOR)):
            continue
        why = "Azure reports it to be unhealthy"
        if not node.condemned:
            why = f"it has not been Ready for {format_duration(UNREADY_FOR)}"
        if len(unhealthy) > count_out_of(_BREAKER, len(started)):
            many = f"{len(unhealthy)} of the NodePool's {len(started)} nodes are unhealthy"
            kept.append(Kept(node.name, "repair-breaker", f"{why}, but {many}, over {_BREAKER}"))
        elif protected := protection(node, (), now):
            kept.append(protected)
        else:
            due[node.name] = Due(Reason.UNHEALTHY, why)
    return due, kept


def surplus(
    pool: NodePool, members: Sequence[Node], pods: Mapping[str, list[Pod]], now: datetime
) -> dict[str, Due]:
    """A static pool's nodes beyond its replicas: those that are the easiest to do without."""

    def trouble(node: Node) -> tuple[bool, int, str]:
        return bool(protection(node, pods[node.name], now)), len(movers(pods[node.name])), node.name

    extra = max(len(members) - pool.replicas, 0) if pool.replicas is not None else 0
    why = f"NodePool {pool.name} has replicas: {pool.replicas}"
    return {node.name: Due(Reason.SURPLUS, why) for node in sorted(members, key=trouble)[:extra]}


def expires_at(node: Node, pool: NodePool) -> datetime | None:
    if not (node.created_at and pool.expire_after is not None):
        return None
    luck = int(digest(node.name, 4), 16) / 16**4
    return node.created_at + pool.expire_after * (1 - _STAGGER * luck)


def renewal(node: Node, pool: NodePool, now: datetime, outdated: str = "") -> Due | None:
    """`outdated` is what the loop knows of the node's agent pool."""
    if why := outdated or next(_departures(node, pool), ""):
        return Due(Reason.DRIFTED, why)
    if pool.expire_after is not None and (at := expires_at(node, pool)) and now >= at:
        life = format_duration(pool.expire_after)
        return Due(Reason.EXPIRED, f"it has all but reached expireAfter: {life}")
    return None


def _departures(node: Node, pool: NodePool) -> Iterator[str]:
    for requirement in pool_requirements(pool):
        value = node.labels.get(requirement.key)
        # A label that AKS sets, or that follows from the size, says nothing by being absent.
        unknown = value is None and (
            is_set_by_offering(requirement.key) or requirement.key.startswith(labels.AKS)
        )
        if not (unknown or requirement.admits(value)):
            yield f"NodePool {pool.name} now requires {requirement}"
    for taint in pool.taints:
        if taint not in node.taints:
            yield f"NodePool {pool.name} now has the taint {taint}"
