"""Deletes drained nodes that the loop has no claim for: NAP's, and those of a migration."""

from collections.abc import Iterator
from contextlib import contextmanager

from nodesmith.control.arm_errors import ArmError, Fault
from nodesmith.control.assisting.static_pools import delete_nap_node
from nodesmith.control.clearing import still_clearing, take_out_of_traffic
from nodesmith.control.dooming import local_volume_keepers, second_thoughts
from nodesmith.control.draining.guards import check_policy
from nodesmith.control.draining.work import Blame, CallOff, Work
from nodesmith.control.state import doubt_after
from nodesmith.model import labels
from nodesmith.model.aks import Machine
from nodesmith.model.nodes import Node


def check_may_go(work: Work, node: Node, machine: Machine | None = None) -> None:
    kept = second_thoughts(work.tick, node.name, labels.DRAINING, machine)
    kept = kept or next(iter(local_volume_keepers(work.tick, [node.name])), None)
    # The loop waits for a NodePool's grace period to end a DaemonSet pod's protection.
    may_lapse = work.drain.force_at and node.agent_pool in work.tick.state.pools
    if kept and not (may_lapse and kept.code == "do-not-disrupt"):
        blame = Blame.NODE if kept.code in ("occupied", "mismatch") else Blame.NOBODY
        raise CallOff(f"{node.name} has to stay: {kept.reason}", blame)
    check_policy(work)


def delete_for_nap(work: Work, node: Node) -> None:
    if _is_clear(work, node):
        with _in_doubt(work):
            delete_nap_node(work.tick, node)


def delete_machines(work: Work, nodes: list[Node]) -> None:
    """They are of one agent pool, and go in one operation."""
    tick, drain, name = work.tick, work.drain, nodes[0].agent_pool
    if (pool := tick.aks.pool(name)) and pool.busy:
        drain.waits_for = f"agent pool {name} is {pool.state}"
        return
    machines = {machine.name: machine for machine in tick.aks.machines(name)} if pool else {}
    for node in nodes:
        # A kubelet that reports outweighs a list that may be stale.
        if not (node.name in machines or node.ready or tick.aks.machine(name, node.name)):
            tick.kubernetes.delete_node(node.name)
    left = [node for node in nodes if node.name in machines]
    for node in left:
        check_may_go(work, node, machines[node.name])
    clear = [node.name for node in left if _is_clear(work, node)]
    if not left or len(clear) < len(left):
        return
    try:
        with _in_doubt(work):
            tick.aks.delete_machines(name, clear)
    except ArmError as error:
        if error.fault is not Fault.OTHER:
            raise
        raise CallOff(f"deleting {', '.join(clear)} was refused. {error}", Blame.NODE) from None


@contextmanager
def _in_doubt(work: Work) -> Iterator[None]:
    drain, before = work.drain, work.drain.in_doubt
    drain.in_doubt = doubt_after(work.tick.now)
    work.save()
    try:
        yield
    except ArmError as error:
        if error.fault is not Fault.NO_ANSWER:
            drain.in_doubt = before
        raise


def _is_clear(work: Work, node: Node) -> bool:
    tick, drain = work.tick, work.drain
    take_out_of_traffic(tick, node)
    why = still_clearing(tick, node, tick.now - drain.since)
    drain.waits_for = why or drain.waits_for
    return not why
