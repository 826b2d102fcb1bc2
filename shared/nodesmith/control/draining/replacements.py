"""Waits for a move's new nodes. The loop launches them, or NAP does."""

from nodesmith.control.agenda import Replacement
from nodesmith.control.assisting.static_pools import ensure_static_pool, static_pool_name
from nodesmith.control.draining.placeholders import placeholders_node
from nodesmith.control.draining.work import Blame, CallOff, Work
from nodesmith.control.drift import older_image
from nodesmith.control.state import Phase
from nodesmith.control.survey import recent_facts
from nodesmith.disruption.due import renewal
from nodesmith.disruption.moves import Reason
from nodesmith.model.aks import is_older
from nodesmith.model.nodes import Node


def awaited_replacement(work: Work) -> str:
    """What is not Ready yet, if anything."""
    drain, waits = work.drain, ""
    for each in (each for each in drain.step.launch if each.name not in drain.launched):
        supplier = _from_nap if drain.by_nap else _from_agent_pool
        if node := (placeholders_node if each.placeholder else supplier)(work, each):
            if drain.due.reason is Reason.DRIFTED and (why := _born_drifted(work, node)):
                raise CallOff(
                    f"its replacement {node.name} was born drifted: {why}", Blame.NEW_NODES
                )
            drain.launched[each.name] = node.name
        else:
            new = f"node of NodePool {each.node_pool}" if each.placeholder else each.shape.vm_size
            waits = f"a new {new} is not Ready yet"
    return waits


def _from_agent_pool(work: Work, each: Replacement) -> Node | None:
    tick, key = work.tick, work.drain.claim_key(each)
    claim = next((c for c in tick.state.claims() if c.replaces == key), None)
    if key in tick.state.asked and (claim is None or claim.phase is Phase.FAILED):
        why = claim.failure if claim else tick.state.asked[key] or "Azure refused it"
        raise CallOff(f"a new {each.shape.vm_size} could not be launched: {why}")
    return tick.nodes.get(claim.node) if claim and claim.phase is Phase.READY else None


def _from_nap(work: Work, each: Replacement) -> Node | None:
    tick, name = work.tick, static_pool_name(work.drain, each)
    if not any(pool.name == name for pool in tick.objects.node_pools):
        work.save()
        if not ensure_static_pool(tick, name, each, recent_facts(tick).cluster.region):
            raise CallOff(f"NodePool {each.node_pool} is gone")
    own = (node for node in tick.nodes.values() if node.node_pool == name)
    return next((node for node in own if node.ready and not node.starting), None)


def _born_drifted(work: Work, node: Node) -> str:
    tick = work.tick
    if work.drain.by_nap:
        return ""
    if is_older(node.version, version := recent_facts(tick).cluster.version):
        return f"it runs Kubernetes {node.version}, and the control plane {version}"
    pool = tick.aks.pool(node.agent_pool)
    following = tick.policy.disruption.node_image == "latest"
    if pool and following and (why := older_image(pool.image, tick.aks.latest_image(pool.name))):
        return why
    pools = (pool for pool in tick.objects.node_pools if pool.name == node.node_pool)
    dues = filter(None, (renewal(node, pool, tick.now) for pool in pools))
    return next((due.why for due in dues if due.reason is Reason.DRIFTED), "")
