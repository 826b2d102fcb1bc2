"""One run of the loop over one cluster: what its steps share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from nodesmith.control.arm_errors import ArmError
from nodesmith.control.market import Market
from nodesmith.control.ports import KubernetesError, Lease, Ports
from nodesmith.control.registry import Registry
from nodesmith.control.report import Report
from nodesmith.control.settings import Settings
from nodesmith.control.state import ClusterState, Facts, stored_facts, stored_state
from nodesmith.model.nodes import Node
from nodesmith.model.policy import ClusterPolicy
from nodesmith.model.snapshot import Objects


class Tick:
    def __init__(
        self, ports: Ports, settings: Settings, policy: ClusterPolicy, lease: Lease, report: Report
    ) -> None:
        self.ports, self.settings, self.report = ports, settings, report
        self.cluster, self.policy = policy.cluster, policy.spec
        self.aks = ports.aks(self.cluster)
        self.kubernetes = ports.kubernetes(self.cluster)
        self._lease = lease
        self._stored_state = stored_state(ports.store, self.cluster)
        self.state = self._stored_state.load() or ClusterState()
        self.objects = Objects()
        self.nodes: dict[str, Node] = {}
        # The nodes whose pods were not read, so that nothing is known of them.
        self.unseen: set[str] = set()
        # The uids of the pods that wait for the scheduler, whether or not it has tried them.
        self.unbound: set[str] = set()
        self._facts: Facts | None = None

    @property
    def now(self) -> datetime:
        return self.ports.clock.now()

    @property
    def provisioning(self) -> bool:
        return self.policy.mode == "provision"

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

    def keep_lease(self) -> None:
        self._lease.renew()

    def save(self) -> None:
        """Raises Superseded if another run has taken over, so it comes before every act."""
        self.keep_lease()
        self._stored_state.save(self.state)

    def may_remove(self) -> bool:
        """Reads the policy again, so that the stop switch works in the middle of a run."""
        policy = Registry(self.ports.store).policy(self.cluster)
        allowed = policy is not None and policy.spec.mode == "provision" and not policy.spec.paused
        return allowed and self.report.outcome == "done"

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """If Azure or the cluster fails, carry on with other work, but remove nothing."""
        try:
            yield
        except (ArmError, KubernetesError) as error:
            self.report.outcome = "incomplete"
            self.report.notice("call-failed", str(error))
