"""One round of evictions: as many pods as can go without their workloads noticing."""

from collections import defaultdict
from contextlib import suppress
from datetime import timedelta
from functools import cache

from nodesmith.control.agenda import Mover
from nodesmith.control.draining.guards import check_policy
from nodesmith.control.draining.placeholders import drop_placeholders
from nodesmith.control.draining.surging import release
from nodesmith.control.draining.work import Blame, CallOff, Work
from nodesmith.control.ports import Eviction, KubernetesError
from nodesmith.disruption.moves import Reason
from nodesmith.disruption.protection import occupant, only_copy, protection
from nodesmith.disruption.replicas import movers, workload_of
from nodesmith.model import labels
from nodesmith.model.availability import ANY_POD
from nodesmith.model.pods import Pod
from nodesmith.model.quantity import CPU, MEMORY

_CRITICAL = 2_000_000_000
# As in a Deployment's own rollout.
_SHARE_AT_ONCE = 0.25
# Time for a round to come by, before a pod's grace period would be cut short.
_ROUND = timedelta(seconds=10)
_SUCCESSOR_SHOWS = timedelta(seconds=2)


def workloads_pods(work: Work) -> dict[str, list[Pod]]:
    """The live pods of each workload that has a pod among the drain's."""
    wanted, found = {mover.workload for mover in work.drain.movers.values()}, defaultdict(list)
    for namespace in sorted({workload.partition("/")[0] for workload in wanted}):
        for pod in movers(work.tick.kubernetes.pods_in(namespace)):
            if (workload := workload_of(pod)) in wanted:
                found[workload].append(pod)
    return found


class Round:
    def __init__(self, work: Work) -> None:
        self._work, self._drain, self._kubernetes = work, work.drain, work.tick.kubernetes
        on_nodes = (
            pod for name in work.drain.step.remove for pod in self._kubernetes.pods_on(name)
        )
        self._here = [
            pod for pod in on_nodes if pod.node and occupant([pod]) and work.drain.concerns(pod)
        ]
        self._siblings = workloads_pods(work)
        self._services = cache(self._kubernetes.services)
        self._endpoints = cache(self._kubernetes.ready_endpoints)
        # By workload: its pods that have been sent away in this round.
        self._sent: dict[str, list[Pod]] = defaultdict(list)
        self._started = work.tick.now
        self.waits_for = ""

    def run(self) -> bool:
        """Whether the nodes are empty, and the pods that were on them work elsewhere."""
        drain = self._drain
        staying = sorted(movers(self._here), key=_order)
        for pod in staying:
            self._check(pod)
        due = [pod for pod in staying if drain.movers[pod.uid].destination not in drain.reserved]
        ordinary = any(pod.needs.priority < _CRITICAL for pod in due)
        for pod in staying:
            if (
                not self._force(pod)
                and pod in due
                and (pod.needs.priority < _CRITICAL or not ordinary)
            ):
                self._move(pod, drain.movers[pod.uid])
        self._open_next(due)
        if drain.due.reason.is_forced:
            return not staying and (not self._here or drain.due.reason is Reason.UNHEALTHY)
        failing = self.failing()
        drain.awaits_successor = bool(failing)
        if failing:
            self.waits_for = f"pod {failing[0].key} is not Ready"
        elif self._here:
            self.waits_for = self.waits_for or f"pod {self._here[0].key} has not stopped"
        fresh = any(self._just_evicted(mover.workload) for mover in drain.movers.values())
        return not (self._here or failing or fresh)

    def failing(self) -> list[Pod]:
        """Successors that are not Ready, or not yet."""
        begun = {m.workload for m in self._drain.movers.values() if m.evicted or m.released}
        return [pod for workload in sorted(begun) for pod in self._coming(workload)]

    def _check(self, pod: Pod) -> None:
        drain, tick = self._drain, self._work.tick
        if pod.uid not in drain.movers:
            if not drain.due.reason.is_forced:
                why = f"pod {pod.key} has landed on it in spite of its taint, which it tolerates"
                raise CallOff(why, Blame.NODE)
            drain.movers[pod.uid] = Mover(workload=workload_of(pod))
        if drain.force_at is None and (kept := protection(tick.nodes[pod.node], [pod], tick.now)):
            raise CallOff(kept.reason)

    def _force(self, pod: Pod) -> bool:
        """It gets its whole grace period, or all that there is."""
        at, now = self._drain.force_at, self._work.tick.now
        if at is None or now + _ROUND < at - timedelta(seconds=pod.grace_seconds):
            return False
        check_policy(self._work)
        left = int((at - now).total_seconds())
        is_dead = self._drain.due.reason is Reason.UNHEALTHY
        grace = pod.grace_seconds if is_dead else min(pod.grace_seconds, left)
        self._kubernetes.delete_pod(pod, max(grace, 1))
        self._note(pod)
        return True

    def _move(self, pod: Pod, mover: Mover) -> None:
        work, workload = self._work, mover.workload
        if kept := protection(work.tick.nodes[pod.node], [pod], work.tick.now):
            self.waits_for = kept.reason
            return
        gone = {other.uid for other in (pod, *self._sent[workload])}
        others = [each for each in self._siblings[workload] if each.ready and each.uid not in gone]
        missing = max(len(self._coming(workload)), self._just_evicted(workload))
        missing += len(self._sent[workload]) + self._stopping(workload)
        most = max(1, int(len(self._siblings[workload]) * _SHARE_AT_ONCE))
        # Where no replacement could be launched ahead, a successor is what makes NAP launch one.
        surges = mover.may_surge and (not others or self._drain.due.reason is Reason.RETURNED)
        is_alone = not (others or missing) and (pod.ready or len(self._siblings[workload]) == 1)
        if is_alone and (kept := only_copy(work.tick.nodes[pod.node], pod)):
            if self._drain.force_at is None:
                raise CallOff(kept.reason)
            self.waits_for = kept.reason
        elif not pod.ready:
            self._evict(pod)
        elif pod.released_from:
            if others and not self._coming(workload) and self._is_covered(pod, others):
                self._evict(pod)
        elif missing >= most or (missing and not others):
            return
        elif surges:
            check_policy(work)
            mover.released = True
            work.save()
            release(self._kubernetes, pod, work.lapses)
            self._sent[workload].append(pod)
        elif not others and work.tick.policy.disruption.only_replica == "keep":
            raise CallOff(f"pod {pod.key} has become the only replica, and would restart")
        elif self._is_covered(pod, others):
            self._evict(pod)

    def _coming(self, workload: str) -> list[Pod]:
        drain, own = self._drain, self._siblings[workload]
        known = (p for p in own if p.uid not in drain.unready_before and p.uid not in drain.movers)
        return [pod for pod in known if not pod.ready]

    def _just_evicted(self, workload: str) -> int:
        """By any drain, so lately that their successors may not have been created yet."""
        times = self._work.tick.agenda.moved.get(workload, ())
        return sum(self._started - at < _SUCCESSOR_SHOWS for at, _ in times)

    def _stopping(self, workload: str) -> int:
        """A StatefulSet starts a successor only when its pod has gone."""
        own = (pod for pod in self._here if pod.terminating and workload_of(pod) == workload)
        return sum(pod.owner_kind != "ReplicaSet" for pod in own)

    def _is_covered(self, pod: Pod, others: list[Pod]) -> bool:
        """Whether each Service that the pod shares with `others` already sends traffic to one."""
        for service in self._services(pod.namespace) if others else ():
            selector = service.selector.items()
            shared = {other.name for other in others if selector <= other.labels.items()}
            serving = self._endpoints(pod.namespace).get(service.name, ()) if selector else ()
            if (
                shared
                and (pod.name in serving or ANY_POD in serving)
                and shared.isdisjoint(serving)
            ):
                self.waits_for = f"Service {service.name} has no ready endpoint but {pod.key}"
                return False
        return True

    def _evict(self, pod: Pod) -> None:
        check_policy(self._work)
        answer = self._kubernetes.evict(pod)
        if answer is Eviction.DONE:
            self._note(pod)
        elif answer is Eviction.AMBIGUOUS and self._drain.force_at is None:
            raise CallOff(f"more than one PodDisruptionBudget selects pod {pod.key}", Blame.NODE)
        else:
            self.waits_for = f"a PodDisruptionBudget does not let pod {pod.key} go"

    def _note(self, pod: Pod) -> None:
        drain, mover = self._drain, self._drain.movers[pod.uid]
        mover.evicted = True
        self._sent[mover.workload].append(pod)
        self._work.count_eviction(pod, mover.workload, len(self._siblings[mover.workload]))
        message = f"Evicted from {pod.node} ({drain.due.reason.value}): {drain.due.why}"
        with suppress(KubernetesError):  # The history has it too.
            self._kubernetes.tell(pod, "Evicted", message, False, self._work.tick.now)

    def _open_next(self, due: list[Pod]) -> None:
        """With one new node open at a time, the scheduler has no way to spoil the packing."""
        drain = self._drain
        if not drain.reserved or any(self._sent.values()):
            return
        unbound = [pod for pod in self.failing() if not pod.node]
        stopping = any(self._stopping(mover.workload) for mover in drain.movers.values())
        if any(pod.unschedulable for pod in unbound):
            opening = list(drain.reserved)
        elif unbound or stopping or any(not pod.released_from for pod in due):
            return
        else:
            opening = drain.reserved[:1]
        drop_placeholders(self._work, but_on=drain.reserved[len(opening) :])
        self._work.untaint(opening, labels.RESERVED)
        drain.reserved = drain.reserved[len(opening) :]


def _order(pod: Pod) -> tuple[object, ...]:
    """The least important first, and of those the largest, which are the hardest to place."""
    requests = pod.needs.requests
    return pod.needs.priority, -requests.get(CPU, 0), -requests.get(MEMORY, 0), pod.key
