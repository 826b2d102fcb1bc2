"""What in a cluster's settings, or its subscription's, stands in the way of a route."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Network

from nodesmith.migration.estate import Estate
from nodesmith.migration.evidence import CRDS, MASQUERADE_CONFIG, SIDE_BY_SIDE_FEATURE, Evidence
from nodesmith.migration.request import Goal, Request
from nodesmith.migration.route import Route
from nodesmith.migration.spelling import az
from nodesmith.migration.steps import Act, Blocker
from nodesmith.model import labels
from nodesmith.model.aks import is_older
from nodesmith.model.merging import value_at
from nodesmith.model.quantity import count_out_of

_NEW_CLUSTER = "It cannot be changed in place; use nodesmith's provision mode, or a new cluster."


def setting_blockers(evidence: Evidence, request: Request, route: Route) -> Iterator[Blocker]:
    estate = evidence.estate
    if not route.steps:
        return
    if estate.power_state.code.lower() == "stopped":
        yield Blocker("cluster-stopped", "The cluster is stopped.", az(estate, "start"))
    if estate.provisioning_state in ("Failed", "Canceled"):
        reason = f"The cluster's last operation ended as {estate.provisioning_state}."
        yield Blocker("cluster-failed", reason, f"Mend its cause, and run: {az(estate, 'update')}")
    yield from _identity(estate, route)
    yield from _network(evidence, request, route)
    yield from _pools(estate, request, route)
    yield from _nap(evidence, route)
    yield from _quota(evidence, route)


def _identity(estate: Estate, route: Route) -> Iterator[Blocker]:
    kind = estate.identity.type.lower()
    from_kubenet = route.has("move-to-overlay") and estate.network.plugin == "kubenet"
    own = ("--assign-identity", "IDENTITY_ID") if from_kubenet else ()
    fix = az(estate, "update", "--enable-managed-identity", *own)
    if kind in ("", "none") and (from_kubenet or route.has("enable-nap")):
        then = "upgrade every pool's node image, so that the kubelets switch too"
        reason = "The cluster signs in with a service principal, and needs a managed identity."
        yield Blocker("identity", reason, f"Run `{fix}`, and {then}.")
    elif from_kubenet and "userassigned" not in kind:
        reason = "Leaving kubenet takes a user-assigned identity, and this one is system-assigned."
        yield Blocker("identity", reason, f"Create one with the same roles, and run `{fix}`.")


def _network(evidence: Evidence, request: Request, route: Route) -> Iterator[Blocker]:
    estate, network = evidence.estate, evidence.estate.network
    overlay, cilium, nap = map(route.has, ("move-to-overlay", "move-to-cilium", "enable-nap"))
    if (overlay or nap) and (own := [pool.name for pool in estate.pools if pool.pod_subnet_id]):
        reason = f"Pods of {', '.join(own)} get their addresses from a pod subnet."
        yield Blocker("network", reason, _NEW_CLUSTER)
    if nap and "ipv6" in map(str.lower, network.ip_families):
        yield Blocker("network", "NAP does not support IPv6.", _NEW_CLUSTER)
    if (overlay or cilium) and network.plugin == "none":
        reason = "The cluster brings its own network plugin, which AKS cannot change."
        yield Blocker("network", reason, "Leave the network as it is.")
    if cilium and estate.nap:
        reason = "The data plane cannot move to Cilium while NAP is on."
        yield Blocker("network", reason, "Migrate to fixed first.")
    adds_pools = request.to is Goal.PROVISION or route.doing(Act.SUPPLY_POOL)
    if (nap or adds_pools) and network.load_balancer_sku.lower() == "basic":
        fix = az(estate, "update", "--load-balancer-sku", "standard")
        yield Blocker("network", "The cluster has a Basic load balancer.", fix)
    if not overlay:
        return
    if estate.version and is_older(estate.version, "1.27"):
        reason = f"The overlay needs Kubernetes 1.27, and the cluster is on {estate.version}."
        yield Blocker("version", reason, az(estate, "upgrade", "--kubernetes-version", "VERSION"))
    if evidence.has_masquerade_config:
        yield Blocker(
            "network",
            f"ConfigMap kube-system/{MASQUERADE_CONFIG} exists. On the overlay, pods cannot reach "
            "the ranges that it exempts from address translation.",
            "Delete it, once nothing depends on it.",
        )
    yield from _pod_range(estate, request.pod_cidr or network.pod_cidr)


def _pod_range(estate: Estate, text: str) -> Iterator[Blocker]:
    fix = "Give a pod CIDR with a /24 for each node, outside the VNet and the service range."
    if not text and estate.network.plugin != "kubenet":
        yield Blocker("network", "The overlay needs a range for its pods.", fix)
    most = sum(max(pool.count, pool.max_count or 0) for pool in estate.pools)
    with suppress(ValueError):
        pods = IPv4Network(text)
        if (room := pods.num_addresses // 256) < most:
            yield Blocker("network", f"{pods} has room for {room} of up to {most} nodes.", fix)
        if pods.overlaps(services := IPv4Network(estate.network.service_cidr)):
            yield Blocker("network", f"{pods} overlaps the service range {services}.", fix)


def _pools(estate: Estate, request: Request, route: Route) -> Iterator[Blocker]:
    windows = [pool.name for pool in estate.pools if pool.is_windows]
    drained = [step.pool for step in route.doing(Act.DRAIN_POOL)]
    if windows and (route.has("enable-nap") or route.has("move-to-cilium")):
        reason = f"NAP and Cilium do not support Windows pools: {', '.join(windows)}."
        yield Blocker(
            "windows", reason, "Move their workloads to another cluster, and delete them."
        )
    elif {*windows} & {*drained, request.target}:
        reason = "The planner cannot size or supply Windows nodes."
        yield Blocker("windows", reason, "Move that pool's workloads by hand.")
    for pool in (pool for pool in estate.pools if pool.name in drained):
        if not pool.is_scale_set:
            reason = f"{pool.name} is not a scale set, so it could not be grown back."
            yield Blocker("pool-type", reason, "Leave it out of the pools, and drain it by hand.")
        if pool.power_state.code.lower() == "stopped":
            yield Blocker("pool-stopped", f"{pool.name} is stopped.", "Start it, or delete it.")
    new = [step for step in route.doing(Act.SUPPLY_POOL) if not estate.pool(step.pool)]
    if new and len(estate.pools) + len(new) > estate.max_agent_pools:
        reason = f"{len(new)} more agent pool(s) would pass the limit of {estate.max_agent_pools}."
        yield Blocker("pool-limit", reason, "Delete pools that are not in use.")
    for step in (step for step in route.doing(Act.SUPPLY_POOL) if step.fields["count"] > 1000):
        reason = f"{step.pool} would need {step.fields['count']} nodes, and a pool can have 1,000."
        yield Blocker("pool-limit", reason, "Choose a larger size.")


def _nap(evidence: Evidence, route: Route) -> Iterator[Blocker]:
    if evidence.has_namespace is False and any(step.onto_nap for step in route.steps):
        reason = f"There is no namespace {labels.OWN_NAMESPACE}, where waves ask NAP for nodes."
        yield Blocker("access", reason, "Apply the Kubernetes role for migrations, which has it.")
    if not route.has("enable-nap"):
        return
    if not evidence.estate.rbac:
        yield Blocker("rbac", "NAP needs Kubernetes RBAC, which is off.", _NEW_CLUSTER)
    if route.has("move-workloads") and evidence.side_by_side_allowed is False:
        yield Blocker(
            "feature",
            f"The subscription has not registered {SIDE_BY_SIDE_FEATURE}.",
            "az feature register --namespace Microsoft.ContainerService "
            f"--name {SIDE_BY_SIDE_FEATURE}",
        )
    for name, crd in (evidence.crds or {}).items():
        served = [v.get("name") for v in value_at(crd, "spec", "versions") or () if v.get("served")]
        if name in CRDS and CRDS[name] not in served:
            reason = f"CRD {name} does not serve {CRDS[name]}, which NAP uses."
            yield Blocker(
                "version", reason, "Upgrade Karpenter and its CRDs to the latest release."
            )


def _quota(evidence: Evidence, route: Route) -> Iterator[Blocker]:
    estate, catalog = evidence.estate, evidence.snapshot.catalog
    adding: list[tuple[str, str, int]] = []
    for step in route.doing(Act.SUPPLY_POOL):
        if pool := estate.pool(step.pool):
            adding.append((pool.vm_size, pool.capacity_type, step.fields["count"] - pool.count))
        else:
            kind = labels.SPOT if step.fields.get("scaleSetPriority") else labels.ON_DEMAND
            adding.append((step.fields["vmSize"], kind, step.fields["count"]))
    for pool in (p for p in estate.pools if route.reimages and p.capacity_type != labels.SPOT):
        surge = count_out_of(pool.upgrade_settings.max_surge or "10%", pool.count)
        adding.append((pool.vm_size, pool.capacity_type, surge))
    needed: Counter[str] = Counter()
    for name, kind, count in adding:
        if size := catalog.size(name):
            needed.update(dict.fromkeys(size.quota_names(kind), size.vcpus * count))
    purpose = "surge nodes" if route.reimages else "new nodes"
    for name, vcpus in sorted(needed.items()):
        if vcpus > (free := catalog.quota.get(name, vcpus)):
            reason = f"The {purpose} need {vcpus} vCPUs of quota {name}, which has {free} free."
            yield Blocker("quota", reason, f"Ask Azure for {vcpus - free} more in {estate.region}.")
