"""One run of the loop over one cluster: what its steps share."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime, timedelta

from nodesmith.control.agenda import Agenda, amend_agenda, load_agenda
from nodesmith.control.allowance import may_refresh
from nodesmith.control.arm_errors import ArmError
from nodesmith.control.market import Market
from nodesmith.control.ports import KubernetesError, Lease, Ports, StoreError, Superseded
from nodesmith.control.registry import Registry
from nodesmith.control.report import Report
from nodesmith.control.settings import Settings
from nodesmith.control.state import ClusterState, Facts, stored_facts, stored_state
from nodesmith.disruption.calendar import Calendar
from nodesmith.model.nodes import Node
from nodesmith.model.policy import ClusterId, ClusterPolicy
from nodesmith.model.snapshot import Objects

LOOP_LEASE, REVIEW_LEASE, BOOKS_LEASE = "lease", "review-lease", "books-lease"


class PolicyGone(StoreError):
    """The cluster has no ClusterPolicy, which no retry will mend."""


class Tick:
    def __init__(
        self,
        ports: Ports,
        settings: Settings,
        policy: ClusterPolicy,
        lease: Lease,
        report: Report,
        lease_name: str = LOOP_LEASE,
    ) -> None:
        """Only the loop owns the state. A review or a drain reads it, under a lease of its own."""
        self.owns_state, self._lease_name = lease_name == LOOP_LEASE, lease_name
        self.ports, self.settings, self.report = ports, settings, report
        self.cluster, self.policy = policy.cluster, policy.spec
        self.aks = ports.aks(self.cluster)
        self.kubernetes = ports.kubernetes(self.cluster)
        self._lease, self._renewed_at = lease, report.at
        self._stored_state = stored_state(ports.store, self.cluster)
        self.state = self._stored_state.load() or ClusterState()
        self.agenda = load_agenda(ports.store, self.cluster)
        self.objects = Objects()
        self.nodes: dict[str, Node] = {}
        # The nodes whose pods were not read, so that nothing is known of them.
        self.unseen: set[str] = set()
        # The uids of the pods that wait for the scheduler, whether or not it has tried them.
        self.unbound: set[str] = set()
        # The pending pods were all refused a moment ago, so they are not planned in this run.
        self.refusals_stand = False
        self._facts: Facts | None = None

    @property
    def now(self) -> datetime:
        return self.ports.clock.now()

    @property
    def provisioning(self) -> bool:
        return self.policy.mode == "provision"

    @property
    def acting(self) -> bool:
        return self.policy.mode != "observe"

    @property
    def calendar(self) -> Calendar:
        return Calendar(self.policy.maintenance, self.agenda.aks_windows)

    def out_of_hours(self) -> str:
        return self.agenda.upkeep_at(self.now) or self.calendar.closed(self.now)

    def amend_agenda(self, change: Callable[[Agenda], object]) -> None:
        self.agenda = amend_agenda(self.ports.store, self.cluster, change)

    def reread_policy(self) -> bool:
        if policy := Registry(self.ports.store).policy(self.cluster):
            self.policy = policy.spec
        return policy is not None

    @property
    def facts(self) -> Facts | None:
        if self._facts is None:
            self._facts = stored_facts(self.ports.store, self.cluster).load_if_readable()
        return self._facts

    def store_facts(self, facts: Facts) -> None:
        self._facts = facts
        stored_facts(self.ports.store, self.cluster).replace(facts)

    def market(self, facts: Facts) -> Market:
        return Market(self.ports, self.cluster.subscription, facts.cluster.region)

    def may_refresh(self) -> bool:
        """Whether to ask AKS again for what is merely old. Launches and drains always may."""
        can_wait = self._lease_name in (REVIEW_LEASE, BOOKS_LEASE) or (
            self.owns_state and not self.provisioning
        )
        return not can_wait or may_refresh(self.ports, self.cluster.subscription)

    def keep_lease(self) -> None:
        now = self.now
        self._lease.renew()
        self._renewed_at = now

    def renewing_lease(self) -> AbstractContextManager[None]:
        """Renews the lease in the background while the block runs.

        It is for a planner's call alone: a run that hangs on I/O must lose its lease.
        """
        interval = timedelta(seconds=self.settings.lease_seconds / 3)

        def renew_if_due() -> None:
            if self.now - self._renewed_at >= interval:
                with suppress(StoreError):  # The run finds out before it next acts.
                    self.keep_lease()

        return self.ports.clock.every(1, renew_if_due)

    def save(self) -> None:
        """Raises Superseded if another run has taken over, so it comes before every act."""
        assert self.owns_state
        self.keep_lease()
        self._stored_state.save(self.state)

    def may_remove(self) -> bool:
        """Reads the policy again, so that the stop switch works in the middle of a run."""
        policy = Registry(self.ports.store).policy(self.cluster)
        allowed = policy is not None and policy.spec.mode != "observe" and not policy.spec.paused
        return allowed and self.report.outcome == "done"

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """If Azure or the cluster fails, carry on with other work, but remove nothing."""
        try:
            yield
        except (ArmError, KubernetesError) as error:
            self.report.outcome = "incomplete"
            self.report.notice("call-failed", str(error))


class _NoLease:
    def renew(self) -> None:
        pass

    def release(self) -> None:
        pass


def glance(ports: Ports, settings: Settings, policy: ClusterPolicy) -> Tick:
    """For a command that only reads, and so waits for no run."""
    report = Report(cluster=policy.metadata.name, at=ports.clock.now())
    return Tick(ports, settings, policy, _NoLease(), report, lease_name="")


@contextmanager
def visit(
    ports: Ports,
    settings: Settings,
    cluster: ClusterId,
    lease_name: str = LOOP_LEASE,
    report: Report | None = None,
) -> Iterator[Tick]:
    """Starts a run. Raises Superseded if another holds that lease, and PolicyGone."""
    report = report or Report(cluster=cluster.name, at=ports.clock.now())
    stored = Registry(ports.store).stored(cluster)
    if (policy := stored.in_force()) is None:
        raise PolicyGone(f"{cluster} has no ClusterPolicy")
    if stored.warning:
        report.notice("unknown-policy-field", stored.warning)
    report.cluster, report.mode = policy.metadata.name, policy.spec.mode
    with leased(ports, settings, cluster, lease_name) as lease:
        yield Tick(ports, settings, policy, lease, report, lease_name)


@contextmanager
def leased(ports: Ports, settings: Settings, cluster: ClusterId, name: str) -> Iterator[Lease]:
    lease = ports.store.lease(f"clusters/{cluster.key}/{name}", settings.lease_seconds)
    if lease is None:
        raise Superseded("Another run is working on this cluster.")
    try:
        yield lease
    finally:
        with suppress(StoreError):  # It runs out by itself.
            lease.release()
