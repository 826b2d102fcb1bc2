"""The changes that disconnect a cluster. Every node stays, and every edit of ours is taken back."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial

from msgspec import structs

from nodesmith.control.agenda import Agenda, load_agenda
from nodesmith.control.assisting.budgets import keep_budgets
from nodesmith.control.assisting.static_pools import sources
from nodesmith.control.clearing import put_back_in_traffic
from nodesmith.control.connecting.grants import Change, Grants, subnets_of
from nodesmith.control.connecting.roles import EXTRAS, MODES, SUBNET, SUBSCRIPTION
from nodesmith.control.draining.orchestration import DRAIN_LEASES
from nodesmith.control.draining.surging import readopt
from nodesmith.control.ports import Ports, Superseded
from nodesmith.control.reading import read_nodes, read_whole
from nodesmith.control.registry import Registry
from nodesmith.control.removal import call_off
from nodesmith.control.resizing.changing import has_resizes_under_way
from nodesmith.control.settings import Settings
from nodesmith.control.state import Phase
from nodesmith.control.tick import BOOKS_LEASE, REVIEW_LEASE, Tick, glance, leased, visit
from nodesmith.errors import NodesmithError
from nodesmith.model import labels

_WAIT_SECONDS = 120


class Leaving:
    def __init__(self, ports: Ports, settings: Settings, grants: Grants, force: bool) -> None:
        """With `force`, the cluster itself is not called: it may be gone."""
        self._ports, self._settings, self._grants, self._force = ports, settings, grants, force
        self._cluster, self._registry = grants.cluster, Registry(ports.store)
        self.notes: list[str] = []

    def changes(self) -> list[Change]:
        forget = partial(self._registry.remove, self._cluster)
        return [
            *(self._tidying() if not self._force else ()),
            *self._grants.revoking((*MODES, *EXTRAS), in_cluster=not self._force),
            *self._revoking_what_is_shared(),
            # Last, so that after a failure the command still finds the cluster.
            Change("nodesmith", "Delete the ClusterPolicy; the history and the costs stay", forget),
        ]

    def _tidying(self) -> Iterator[Change]:
        store, cluster = self._ports.store, self._cluster
        if held := load_agenda(store, cluster).tenure:
            raise NodesmithError(
                f"migration {held.migration} has the cluster; finish, cancel or roll it back first"
            )
        tick = glance(self._ports, self._settings, self._registry.required(cluster))
        read_nodes(tick)
        if nodes := len(tick.state.claims()):
            self.notes.append(
                f"nodesmith's {nodes} node(s) stay, in {len(tick.state.pools)} agent pool(s) that "
                "nothing scales. Connecting the cluster again takes them back."
            )
        if static := sources(tick):
            self.notes.append(
                f"{len(static)} static NodePool(s) of nodesmith's stay, with their nodes. To give "
                f"their pods back to NAP, first run `nodesmith rebalance {cluster.name} --undo`."
            )
        if has_resizes_under_way(store, cluster):
            self.notes.append("New requests that are still being watched stay as they are.")
        if tick.acting:
            observe = partial(
                self._registry.amend, cluster, partial(structs.replace, mode="observe")
            )
            yield Change("nodesmith", "Switch to observe mode", observe)
        what = "Call drains and removals off, and take back nodesmith's taints, labels and budgets"
        yield Change("Kubernetes", what, self._tidy)

    def _tidy(self) -> None:
        """Under every lease, so that no run is still at work."""
        place = (self._ports, self._settings, self._cluster)
        for _ in range(_WAIT_SECONDS):
            with suppress(Superseded), ExitStack() as stack:
                for name in (REVIEW_LEASE, BOOKS_LEASE, *DRAIN_LEASES):
                    stack.enter_context(leased(*place, name))
                return _take_back(stack.enter_context(visit(*place)))
            self._ports.clock.sleep(1)
        raise NodesmithError(f"the app is still at work on {self._cluster.name}; try again")

    def _revoking_what_is_shared(self) -> Iterator[Change]:
        own, grants = self._cluster, self._grants
        if any(c != own and c.subscription == own.subscription for c in self._registry.clusters()):
            return
        yield from grants.unassigning(SUBSCRIPTION, grants.subscription)
        for subnet in sorted(subnets_of(self._ports, own)) if not self._force else ():
            yield from grants.unassigning(SUBNET, subnet)


def _take_back(tick: Tick) -> None:
    def end_drains(agenda: Agenda) -> None:
        agenda.drains, agenda.rebalance = {}, ""
        agenda.note(tick.now, "disconnected", "The cluster is being disconnected; its nodes stay")

    tick.amend_agenda(end_drains)
    read_whole(tick)
    for claim in (claim for claim in tick.state.claims() if claim.phase is Phase.REMOVING):
        call_off(tick, claim, "the cluster is being disconnected")
    going = {claim.node for claim in tick.state.claims() if claim.phase is Phase.DELETING}
    for node in (node for node in tick.nodes.values() if node.name not in going):
        for key in {taint.key for taint in node.taints} & {*labels.TIMED_TAINTS, labels.HELD}:
            tick.kubernetes.set_taint(node.name, key, None)
        put_back_in_traffic(tick, node)
    for pod in tick.objects.pods:
        readopt(tick.kubernetes, pod)
        if (
            (guidance := tick.state.guided.pop(pod.uid, None))
            and guidance.nominated
            and not pod.node
        ):
            tick.kubernetes.nominate(pod, "")
    list(keep_budgets(tick, {}))
    tick.save()
    read_nodes(tick)
    if any(
        labels.OUR_BUDGETS in pool.own_annotations and not pool.deleting
        for pool in tick.objects.node_pools
    ):
        raise Superseded("A NodePool has changed under the write.")
