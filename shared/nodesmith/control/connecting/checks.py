"""`nodesmith doctor`'s checks of one cluster."""

from collections.abc import Callable, Generator, Iterator
from functools import cached_property
from typing import Literal

from nodesmith.control.books.health import loop_trouble
from nodesmith.control.books.overview import stored_overview
from nodesmith.control.connecting.admin_credential import FLAG, exposure, uses_rbac
from nodesmith.control.connecting.grants import Grants, subnets_of
from nodesmith.control.connecting.roles import EXTRAS, MODES
from nodesmith.control.migrating.record import read_migrations
from nodesmith.control.migrating.scaling import not_scaling
from nodesmith.control.ports import Ports
from nodesmith.control.reading import read_nodes
from nodesmith.control.registry import Registry
from nodesmith.control.report import last_run
from nodesmith.control.rivals import rival
from nodesmith.control.settings import Settings
from nodesmith.control.state import Facts, Record
from nodesmith.control.survey import survey
from nodesmith.control.tick import Tick, glance
from nodesmith.control.view import snapshot
from nodesmith.disruption.calendar import fault_in
from nodesmith.errors import NodesmithError
from nodesmith.model.catalog import REGION_QUOTA, SPOT_QUOTA
from nodesmith.model.phrases import some
from nodesmith.provisioning.quota_room import quota_bars

_NO_PRINCIPAL = "Set NODESMITH_PRINCIPAL_ID to the deployment's output of that name."
_NO_NETWORK = (
    "Run `az login`. A private cluster, or one with authorised IP ranges, needs a network path "
    "from here, and from the app through its `subnetId`."
)


class Finding(Record):
    check: str
    status: Literal["ok", "warning", "failed", "unchecked"]
    message: str
    fix: str = ""


_Verdict = tuple[Literal["ok", "warning", "failed", "unchecked"], str, str]


class Examination:
    def __init__(self, ports: Ports, settings: Settings, grants: Grants) -> None:
        self._ports, self._settings, self._grants = ports, settings, grants
        self._cluster = grants.cluster
        self._name = Registry(ports.store).name_of(grants.cluster)

    def findings(self) -> Iterator[Finding]:
        """A check that depends on one that could not be made is left out."""
        unread = "Apply the policy again, or mend or delete the blob that is named."
        if not (yield from self._run("policy", self._policy, "failed", unread)):
            return
        yield from self._run("loop", self._loop, "failed", unread)
        reader = "Run `az login`, with an identity that may read the cluster."
        if not (yield from self._run("azure", self._azure, "failed", reader)):
            return
        is_reached = yield from self._run("kubernetes", self._kubernetes, "failed", _NO_NETWORK)
        if is_reached:
            need = "Use an identity that may read role assignments."
            yield from self._run("azure-roles", self._azure_roles, "unchecked", need)
            need = "Use an identity that may create SubjectAccessReviews."
            yield from self._run("rbac", self._rbac, "unchecked", need)
            yield from self._run("mode", self._mode, "unchecked", "")
            yield from self._run("scaling", self._scaling, "unchecked", "")
            yield from self._run("quota", self._quota, "unchecked", "")
        yield from self._run("samples", self._samples, "unchecked", "")

    def _run(
        self,
        name: str,
        check: Callable[[], Iterator[_Verdict]],
        otherwise: Literal["failed", "unchecked"],
        fix: str,
    ) -> Generator[Finding, None, bool]:
        try:
            for status, message, remedy in check():
                yield Finding(check=name, status=status, message=message, fix=remedy)
        except NodesmithError as error:
            yield Finding(check=name, status=otherwise, message=str(error), fix=fix)
            return False
        return True

    @cached_property
    def _tick(self) -> Tick:
        return glance(
            self._ports, self._settings, Registry(self._ports.store).required(self._cluster)
        )

    @cached_property
    def _facts(self) -> Facts:
        return survey(self._tick)[0]

    @cached_property
    def _needed(self) -> list[str]:
        extras = {*self._grants.held} | ({"migrations"} if self._tick.agenda.tenure else set())
        overview = stored_overview(self._ports.store, self._cluster).load_if_readable()
        advice = overview.advice if overview and self._tick.acting else None
        if advice and any(each.opted_in for each in advice.workloads):
            extras.add("rightsizing")
        return [self._tick.policy.mode, *(role for role in EXTRAS if role in extras)]

    @property
    def _connect(self) -> str:
        return f"Run {self._connect_with(*(f'--{role}' for role in self._needed[1:]))}."

    def _connect_with(self, *flags: str) -> str:
        consent = () if self._facts.cluster.uses_entra else (FLAG,)
        return f"`{' '.join(('nodesmith connect', self._name, *flags, *consent))}`"

    def _policy(self) -> Iterator[_Verdict]:
        policy = self._tick.policy
        (stored := Registry(self._ports.store).stored(self._cluster)).in_force()
        if faults := read_migrations(self._ports.store, self._cluster)[1]:
            yield "failed", faults[0], "Mend or delete the blob that is named."
        elif fault := fault_in(policy.maintenance):
            yield "failed", f"No node is disrupted: {fault}", "Correct the policy, and apply it."
        elif stored.warning:
            fix = f"`nodesmith cluster show {self._name}` shows the policy."
            yield "warning", stored.warning, fix
        elif policy.paused:
            yield (
                "warning",
                "The cluster is paused.",
                f"Run `nodesmith cluster resume {self._name}`.",
            )
        else:
            yield "ok", f"The policy and the state are readable; the mode is {policy.mode}.", ""

    def _loop(self) -> Iterator[_Verdict]:
        """This alone shows the app's own way to the cluster."""
        run = last_run(self._ports.store, self._cluster).load_if_readable()
        if not (trouble := loop_trouble(run, self._tick.now, self._settings)):
            yield "ok", "The loop is running.", ""
        elif run and run.outcome != "done":
            fix = "Mend what follows. A new Azure role can take ten minutes to work."
            yield "failed", f"{trouble[0].upper()}{trouble[1:]}", fix
        else:
            fix = "Deploy the app's code, and see its log in Application Insights."
            yield "failed", f"{trouble.capitalize().replace('utc', 'UTC')}.", fix

    def _azure(self) -> Iterator[_Verdict]:
        cluster = self._facts.cluster
        if not cluster.running:
            yield "warning", "The cluster is stopped.", "Start it with `az aks start`."
        elif cluster.provisioning_state == "Failed":
            yield "warning", "The cluster's last operation failed.", "Run `az aks update` on it."
        else:
            yield "ok", f"The cluster is in {cluster.region}, at version {cluster.version}.", ""
        if exposed := exposure(self._ports, self._cluster):
            yield "warning", *exposed

    def _kubernetes(self) -> Iterator[_Verdict]:
        read_nodes(self._tick)
        yield "ok", f"The API server answers you, and has {len(self._tick.nodes)} node(s).", ""

    def _azure_roles(self) -> Iterator[_Verdict]:
        grants = self._grants
        if not grants.principal:
            yield "unchecked", "The app's identity is not known.", _NO_PRINCIPAL
            return
        scopes = grants.scopes(self._needed, subnets_of(self._ports, self._cluster))
        wanted = (
            (scope, action) for role, scope in scopes for action in grants.roles.actions(role)
        )
        if lacking := [action for scope, action in wanted if not grants.allows(scope, action)]:
            yield "failed", f"The app lacks {some(lacking)}.", self._connect
        else:
            yield "ok", f"The app has what it needs for {', '.join(self._needed)}.", ""
        if grants.allows(str(self._cluster), "Microsoft.ContainerService/managedClusters/delete"):
            fix = "Remove its Owner or Contributor assignment. " + self._connect
            yield "warning", "The app could delete the cluster.", fix
        if spare := [role for role in grants.held if role in MODES and role not in self._needed]:
            yield "warning", f"The app still has the role of {some(spare)} mode.", self._connect

    def _rbac(self) -> Iterator[_Verdict]:
        grants = self._grants
        if not grants.principal:
            yield "unchecked", "The app's identity is not known.", _NO_PRINCIPAL
            return
        if not uses_rbac(self._ports, self._cluster):
            return
        lacking = [
            "{verb} {resource}/{subresource}".format(**each).rstrip("/")
            for role in self._needed
            for each in grants.roles.accesses(role)
            if not grants.kubernetes.allows(grants.principal, each)
        ]
        if lacking:
            yield "failed", f"The app may not {some(lacking)}.", self._connect
        else:
            yield "ok", f"The app has what it needs for {', '.join(self._needed)}.", ""
        if grants.kubernetes.allows(grants.principal, {"verb": "list", "resource": "secrets"}):
            fix = "Remove the binding that makes it an administrator."
            yield "warning", "The app may read every Secret, which it never needs.", fix

    def _mode(self) -> Iterator[_Verdict]:
        tick, facts = self._tick, self._facts
        migrate = f"See `nodesmith migrate check {self._name} --to {{}}`."
        for warning in tick.objects.warnings:
            yield "warning", warning, "Correct the object; `nodesmith lint` finds the line."
        if tick.provisioning and (other := rival(tick, facts)):
            yield "failed", f"{other}, so nothing is launched.", migrate.format("provision")
        elif tick.provisioning and not tick.objects.node_pools:
            command = self._connect_with("--install-crds", "--default-nodepools")
            fix = f"Apply one, or run {command}."
            yield "failed", "There is no NodePool, so nothing is launched.", fix
        elif tick.policy.mode == "assist" and not facts.cluster.nap:
            yield "failed", "The mode is assist, and NAP is off.", migrate.format("nap")
        else:
            yield "ok", f"The cluster suits {tick.policy.mode} mode.", ""

    def _scaling(self) -> Iterator[_Verdict]:
        if stopped := not_scaling(self._tick):
            yield "failed", stopped.reason, stopped.fix

    def _quota(self) -> Iterator[_Verdict]:
        tick, region = self._tick, self._facts.cluster.region
        market = tick.market(self._facts)
        quota = market.catalog(fresh_quota=True).quota
        if not quota:
            raise NodesmithError("The subscription's quota could not be read.")
        ask = f"Ask for more under Quotas in the Azure portal, for Compute in {region}"
        bars = list(quota_bars(snapshot(tick, self._facts)))
        for pool, names, has_room in bars:
            what = "can launch only other sizes" if has_room else "can launch nothing"
            message = f"NodePool {pool} {what}: there is no quota left for {some(names)}."
            fix = f"{ask}{'' if has_room else ', or let the NodePool use other sizes'}."
            yield "failed" if tick.acting and not has_room else "warning", message, fix
        if not bars:
            regional, spot = (quota.get(name, "unknown") for name in (REGION_QUOTA, SPOT_QUOTA))
            yield "ok", f"Free vCPUs in {region}: {regional} on demand, and {spot} spot.", ""
        for shortage in market.shortages():
            fix = f"Other offerings are tried until {shortage.until:%H:%M} UTC."
            yield "warning", f"Azure has refused a launch: {shortage.reason}", fix

    def _samples(self) -> Iterator[_Verdict]:
        overview = stored_overview(self._ports.store, self._cluster).load_if_readable()
        if overview is None:
            yield (
                "unchecked",
                "No sample has been taken yet.",
                "The app takes one when it first runs.",
            )
        elif overview.failure:
            yield "warning", f"The last sample failed. {overview.failure}", "Mend what is above."
        elif overview.is_stale(self._tick.now):
            message = f"No sample has been taken since {overview.at:%Y-%m-%d %H:%M} UTC."
            yield "warning", message, "See the app's log in Application Insights."
        elif overview.advice and overview.advice.warnings:
            fix = "Rightsizing needs metrics-server; see its pods in kube-system."
            yield "warning", overview.advice.warnings[0], fix
        else:
            yield "ok", f"Costs and usage were sampled at {overview.at:%Y-%m-%d %H:%M} UTC.", ""
