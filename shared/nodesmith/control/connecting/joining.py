"""The changes that connect a cluster. Those that have been made already are left out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, partial
from typing import Any

import msgspec
from msgspec import structs

from nodesmith.control.agenda import load_agenda
from nodesmith.control.connecting.admin_credential import exposure
from nodesmith.control.connecting.grants import Change, Grants, subnets_of
from nodesmith.control.connecting.roles import EXTRAS, MODES
from nodesmith.control.migrating.inspecting import live_estate, live_evidence
from nodesmith.control.ports import KubernetesError, Ports
from nodesmith.control.registry import Registry
from nodesmith.control.resizing.changing import has_resizes_under_way
from nodesmith.control.state import ClusterState, Phase, stored_state
from nodesmith.errors import InputError, NodesmithError
from nodesmith.migration.evidence import CRDS
from nodesmith.migration.preflight import preflight
from nodesmith.migration.request import Goal, Request
from nodesmith.model import labels
from nodesmith.model.merging import merged, value_at
from nodesmith.model.policy import ClusterPolicy, Mode, PolicyMetadata, PolicySpec

Object = dict[str, Any]

_CRDS_SERVED_IN_SECONDS = 30
_NAP_TAKES, _POLL_SECONDS = timedelta(minutes=45), 5


@dataclass(frozen=True)
class Crds:
    source: str
    names: list[str]
    # Called only once the user has agreed.
    fetch: Callable[[], list[Object]]


@dataclass(frozen=True)
class Wishes:
    """None leaves a thing as it is."""

    mode: Mode | None = None
    name: str = ""
    migrations: bool | None = None
    rightsizing: bool | None = None
    crds: Crds | None = None
    node_pools: list[Object] = field(default_factory=list)
    enable_nap: bool = False


class Joining:
    def __init__(self, ports: Ports, grants: Grants, wishes: Wishes) -> None:
        self._ports, self._grants, self._wishes = ports, grants, wishes
        self._cluster, self._kubernetes = grants.cluster, grants.kubernetes
        self._estate = live_estate(ports, grants.cluster)
        self._registry = Registry(ports.store)
        self._known = self._registry.policy(self._cluster)
        self.policy = self._policy()
        self.notes: list[str] = []

    def changes(self) -> list[Change]:
        """The policy changes once its role is there, and an old role goes after that."""
        mode, held = self.policy.spec.mode, self._grants.held
        wished = {role: getattr(self._wishes, role) for role in EXTRAS}
        wanted = [mode, *(r for r in EXTRAS if (r in held if wished[r] is None else wished[r]))]
        self._note_what_is_lacking()
        return [
            *self._grants.granting(wanted, subnets_of(self._ports, self._cluster)),
            *self._installing_crds(),
            *self._creating_node_pools(),
            *self._enabling_nap(),
            *self._registering(),
            *self._grants.revoking(self._unused([role for role in held if role not in wanted])),
        ]

    def _policy(self) -> ClusterPolicy:
        known, wishes = self._known, self._wishes
        name = wishes.name or (known.metadata.name if known else self._cluster.name)
        try:
            msgspec.convert({"name": name}, PolicyMetadata)
        except ValueError:
            raise InputError("--name takes up to 63 letters, digits, dots and hyphens") from None
        self._registry.check_name(name, self._cluster)
        spec = known.spec if known else PolicySpec(str(self._cluster), paused=False)
        metadata = structs.replace(known.metadata, name=name) if known else PolicyMetadata(name)
        spec = structs.replace(spec, mode=wishes.mode or spec.mode)
        return ClusterPolicy("nodesmith.io/v1", "ClusterPolicy", metadata, spec)

    def _registering(self) -> Iterator[Change]:
        name, mode = self.policy.metadata.name, self.policy.spec.mode
        change = partial(self._registry.register, self._cluster, name, mode)
        if self._known is None:
            yield Change("nodesmith", f"Register the cluster as {name}, in {mode} mode", change)
        elif self._known != self.policy:
            yield Change("nodesmith", f"Keep the cluster as {name}, in {mode} mode", change)

    def _unused(self, roles: list[str]) -> list[str]:
        """The app needs a role until it has taken back what it did with it."""
        store, known = self._ports.store, self._known
        agenda = load_agenda(store, self._cluster)
        state = stored_state(store, self._cluster).load() or ClusterState()
        pools = self._kubernetes.read_all("NodePool")
        is_at_work = bool(
            agenda.drains
            or agenda.tenure
            or any(claim.phase is not Phase.READY for claim in state.claims())
        )
        has_budgets = any(labels.OUR_BUDGETS in p["metadata"].get("annotations", {}) for p in pools)
        needed = {
            **dict.fromkeys(MODES[1:], is_at_work),
            "assist": is_at_work or has_budgets,
            "migrations": bool(agenda.tenure),
            "rightsizing": has_resizes_under_way(store, self._cluster),
        }
        if known and known.spec.mode != "observe" and known.spec.mode != self.policy.spec.mode:
            needed[known.spec.mode] = True  # A run in that mode may be at work at this moment.
        for role in filter(needed.get, roles):
            self.notes.append(
                f"The {role} role stays while the app may need it to finish or undo its work. "
                "Run this command again later to remove it."
            )
        return [role for role in roles if not needed.get(role)]

    def _lacking_crds(self, names: list[str]) -> list[str]:
        return [n for n in names if self._kubernetes.read("CustomResourceDefinition", n) is None]

    def _installing_crds(self) -> Iterator[Change]:
        if (crds := self._wishes.crds) is None:
            return
        if self._wishes.enable_nap or self._estate.nap:
            self.notes.append("No CRD is installed, because AKS installs them with NAP.")
            return
        bodies = cache(crds.fetch)

        def install(name: str) -> None:
            self._kubernetes.create(next(b for b in bodies() if b["metadata"]["name"] == name))

        for name in self._lacking_crds(crds.names):
            what = f"Install the CRD {name}, unmodified, from {crds.source}"
            yield Change("Kubernetes", what, partial(install, name))

    def _creating_node_pools(self) -> Iterator[Change]:
        if not (bodies := self._wishes.node_pools):
            return
        if self._wishes.enable_nap or self._kubernetes.read_all("NodePool"):
            why = "AKS creates them with NAP" if self._wishes.enable_nap else "there are some"
            self.notes.append(f"No NodePool is created, because {why}.")
            return
        if not self._wishes.crds and self._lacking_crds(list(CRDS)):
            raise InputError(f"{self._cluster.name} lacks Karpenter's CRDs; add --install-crds")
        if self._estate.nap:
            self.notes.append("NAP is on, and will launch nodes from the new NodePools.")
        for body in bodies:
            kind, name = body["kind"], body["metadata"]["name"]
            mode = value_at(body, "spec", "template", "metadata", "labels", labels.MODE)
            # Only NAP launches system nodes.
            if (self._estate.nap or mode != "system") and not self._kubernetes.read(kind, name):
                yield Change("Kubernetes", f"Create {kind} {name}", partial(self._create, body))

    def _create(self, body: Object) -> None:
        """A CRD that has just been installed takes a moment to be served."""
        for tries_left in reversed(range(_CRDS_SERVED_IN_SECONDS)):
            try:
                self._kubernetes.create(body)
                return
            except KubernetesError as error:
                if not (tries_left and ("404" in str(error) or "could not find" in str(error))):
                    raise
                self._ports.clock.sleep(1)

    def _enabling_nap(self) -> Iterator[Change]:
        if not self._wishes.enable_nap or self._estate.nap:
            return
        request, spec = Request(to=Goal.NAP, pools=()), self.policy.spec
        if "provision" in (spec.mode, self._known and self._known.spec.mode):
            raise InputError("NAP and provision mode would answer the same pods; choose one")
        plan = preflight(live_evidence(self._ports, self._cluster, spec, request), request)
        others = [step.title for step in plan.steps if step.id not in ("enable-nap", "verify-nap")]
        if others or plan.blockers:
            reasons = [f"{each.reason} {each.fix}" for each in plan.blockers]
            raise NodesmithError(
                f"NAP cannot simply be turned on in {self._cluster.name}. "
                + " ".join(reasons or [f"It would take: {'; '.join(others)}."])
                + " Connect it first, and then see `nodesmith migrate check CLUSTER --to nap`."
            )
        step = next(step for step in plan.steps if step.id == "enable-nap")
        pools = step.fields["nodeProvisioningProfile"]["defaultNodePools"] == "Auto"
        what = f"Turn NAP on, with {'its default' if pools else 'the present'} NodePools"
        yield Change("Azure", f"{what}; it then launches nodes", partial(self._update, step.fields))

    def _update(self, fields: Object) -> None:
        aks, clock = self._ports.aks(self._cluster), self._ports.clock
        url = aks.put_cluster(merged(aks.cluster_body(), {"properties": fields}))
        end = clock.now() + _NAP_TAKES
        while url and not (outcome := aks.outcome(url)).done:
            if clock.now() >= end:
                raise NodesmithError(
                    "AKS is still updating the cluster; run this again when it ends"
                )
            clock.sleep(_POLL_SECONDS)
        if url and outcome.error:
            raise outcome.error

    def _note_what_is_lacking(self) -> None:
        estate, wishes, mode = self._estate, self._wishes, self.policy.spec.mode
        if exposed := exposure(self._ports, self._cluster):
            self.notes.append(" ".join(exposed))
        scaled = any(pool.enable_auto_scaling for pool in estate.pools)
        if mode == "provision" and (estate.nap or scaled):
            other = "NAP" if estate.nap else "the cluster autoscaler"
            self.notes.append(f"nodesmith launches nothing while {other} is on.")
        if mode == "provision" and not (wishes.node_pools or self._kubernetes.read_all("NodePool")):
            self.notes.append("Nothing is launched without a NodePool; see --default-nodepools.")
        if mode == "assist" and not (estate.nap or wishes.enable_nap):
            self.notes.append("assist mode does nothing until NAP is on; see --enable-nap.")
