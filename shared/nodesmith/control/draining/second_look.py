"""With the nodes tainted, everything is read and judged once more before a pod is touched."""

from nodesmith.control.agenda import Mover
from nodesmith.control.draining.work import CallOff, Work
from nodesmith.control.reading import read_whole
from nodesmith.control.situating import narrowed, situation
from nodesmith.control.survey import recent_facts
from nodesmith.disruption.keepers import blockers
from nodesmith.disruption.layout import Layout
from nodesmith.disruption.moves import Reason
from nodesmith.disruption.planner import seat_waiting_pods
from nodesmith.disruption.replicas import movers, workload_of
from nodesmith.disruption.situation import Situation


def look_again(work: Work) -> None:
    tick, drain, names = work.tick, work.drain, work.drain.step.remove
    read_whole(tick)
    seen = situation(tick, recent_facts(tick), dict.fromkeys(names, drain.due), asking=drain)
    seen = narrowed(seen, names, drain.only)
    for name in names:
        if name not in seen.nodes:
            raise CallOff(f"{name} has gone")
        for kept in blockers(seen, seen.nodes[name]):
            if kept.code != "awaited":
                raise CallOff(kept.reason)
    pods = [pod for name in names for pod in movers(seen.pods[name])]
    # Those pods go whether or not there is room, and wait for it.
    unplaced = drain.due.reason.is_urgent or drain.due.reason is Reason.RETURNED
    placement = {} if unplaced or not pods else _placement(work, seen)
    drain.movers = {
        pod.uid: Mover(
            workload=workload_of(pod),
            destination=placement.get(pod.key, ""),
            may_surge=not seen.replicas.surge_bar(pod),
        )
        for pod in pods
    }
    drain.unready_before = _broken_already(work, seen)
    taking = {mover.destination for mover in drain.movers.values()}
    new = [name for name in drain.launched.values() if name in taking]
    drain.reserved = new if taking - set(new) else new[1:]
    pool = seen.pools.get(drain.node_pool)
    if drain.due.reason.is_forced:
        drain.force_at = drain.due.by or tick.now
    elif drain.due.reason.is_renewal and pool and pool.grace_period is not None:
        drain.force_at = tick.now + pool.grace_period


def _broken_already(work: Work, seen: Situation) -> list[str]:
    """Pods that the drain need not wait for. Another drain's successors are not among them."""
    workloads = {mover.workload for mover in work.drain.movers.values()}
    others = (each for each in work.tick.agenda.drains.values() if each.id != work.drain.id)
    known = {
        mover.workload: each.unready_before for each in others for mover in each.movers.values()
    }
    unready = ((p.uid, workload_of(p)) for p in movers(seen.snapshot.objects.pods) if not p.ready)
    return [uid for uid, own in unready if own in workloads and uid in known.get(own, [uid])]


def _placement(work: Work, seen: Situation) -> dict[str, str]:
    drain, layout = work.drain, Layout(seen)
    planned = {key: drain.launched.get(seat, seat) for key, seat in drain.step.placement.items()}
    closed = {*drain.removed, *seen.leaving, *seen.unfit}
    with work.tick.renewing_lease():
        seat_waiting_pods(layout, closed, with_buffers=False)
        rehousing = layout.rehouse(drain.step.remove, closed, earlier=planned)
    for pod, _ in rehousing.homeless:
        # The earlier moves have been made for nothing, and the next plan would repeat them.
        failed = [pod] if drain.moves_made else []
        raise CallOff(f"pod {pod.key} no longer fits on any other node", pods=failed)
    return dict(rehousing.placement)
