"""What a plan leaves out of account, or cannot do as it was asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from nodesmith.model.labels import AGENT_POOL_KEYS
from nodesmith.model.phrases import counted, some
from nodesmith.model.pods import Pod
from nodesmith.model.quantity import DISKS
from nodesmith.model.snapshot import MAX_NODES, NodeModel, Objects, Snapshot
from nodesmith.model.taints import SPOT_TAINT
from nodesmith.provisioning.commitments import unknown_reserved_sizes
from nodesmith.provisioning.daemon_set_findings import daemon_set_findings
from nodesmith.provisioning.fleet import Fleet
from nodesmith.provisioning.offerings import Offerings
from nodesmith.provisioning.plan import NewNode
from nodesmith.provisioning.pool_reserve import RESERVE
from nodesmith.provisioning.reasons import SPOT_FIX
from nodesmith.provisioning.templates import LEAST_MAX_PODS
from nodesmith.scheduling.taints import is_among, is_boot_taint, untolerated


def input_warnings(snapshot: Snapshot, pending: Sequence[Pod]) -> Iterator[str]:
    objects = snapshot.objects
    yield from objects.warnings
    by_rule: dict[str, list[Pod]] = defaultdict(list)
    for pod in pending:
        for rule in pod.needs.unchecked:
            by_rule[rule].append(pod)
        if any(key in AGENT_POOL_KEYS for key in pod.needs.topology_keys):
            by_rule["which agent pool a new node is in"].append(pod)
    for rule, pods in sorted(by_rule.items()):
        yield f"The plan does not check {rule}, so these may not run as planned: {name_pods(pods)}"
    if gated := [pod for pod in objects.pods if pod.gated and not pod.terminating]:
        yield f"Not planned until their scheduling gates are lifted: {name_pods(gated)}"
    known = {(daemon.namespace, daemon.name) for daemon in objects.daemon_sets}
    seen = {(p.namespace, p.owner_name) for p in objects.pods if p.owner_kind == "DaemonSet"}
    if pending and (missing := sorted(map("/".join, seen - known))):
        yield (
            "New nodes keep no room for these DaemonSets, whose pods are in the input and which "
            f"are not: {', '.join(missing)}"
        )
    yield from _stuck_nodes(objects)
    if snapshot.node_model is NodeModel.AGENT_POOL:
        yield from agent_pool_warnings(objects)


def _stuck_nodes(objects: Objects) -> Iterator[str]:
    pools = {pool.name: pool for pool in objects.node_pools}
    for node in sorted(objects.nodes, key=lambda node: node.name):
        if (pool := pools.get(node.node_pool)) is None:
            continue
        for taint in (t for t in node.taints if is_among(t, pool.startup_taints)):
            taken = "is expected to lose" if node.starting else "takes no pods while it has"
            yield (
                f"Node {node.name} {taken} the startup taint {taint}; only the agent that the "
                "taint waits for removes it"
            )
        if node.deleting and pool.grace_period is None:
            yield (
                f"Node {node.name} is being deleted, which a pod can hold up for ever: expiry only "
                f"starts a drain, and NodePool {pool.name} has no terminationGracePeriod"
            )


def agent_pool_warnings(objects: Objects) -> Iterator[str]:
    for pool in objects.node_pools:
        # AKS looks after Cilium's own taint.
        if taints := [str(taint) for taint in pool.startup_taints if not is_boot_taint(taint)]:
            yield (
                f"NodePool {pool.name}: nodes start without startupTaints ({', '.join(taints)}), "
                "because a taint on an agent pool can never be lifted; remove them, and have pods "
                "select on a label that the agent sets when it is ready"
            )
    for node_class in objects.node_classes:
        if node_class.max_pods and node_class.max_pods < LEAST_MAX_PODS:
            yield (
                f"AKSNodeClass {node_class.name}: maxPods is raised to {LEAST_MAX_PODS}, "
                "the least that AKS takes for a pool of one node"
            )


def price_of_preferences(wishful: Fleet, plain: Fleet) -> Iterator[str]:
    if wishful.score() == plain.score() and (extra := wishful.cost() - plain.cost()) >= 0.0005:
        yield (
            f"Preferences and other soft rules add ${extra:.3f} an hour: with them the plan "
            f"launches {len(wishful.new_hosts)} node(s), and without them {len(plain.new_hosts)}."
        )


def price_warnings(offerings: Offerings) -> Iterator[str]:
    yield from offerings.overlaid.warnings
    for name in unknown_reserved_sizes(offerings.snapshot):
        yield f"The reservation of {name} is not counted, because the catalogue lacks that size."


def daemon_set_warnings(offerings: Offerings) -> Iterator[str]:
    for finding in daemon_set_findings(offerings):
        yield f"DaemonSet {finding.subject.namespace}/{finding.subject.name}: {finding.message}"


def few_pool_slots(fleet: Fleet) -> Iterator[str]:
    """Some time before the reserve is reached."""
    pools = fleet.allowance.pools
    if pools.apply and pools.free() <= 2 * RESERVE:
        needed = fleet.problem.pool_reserve.needed
        most = max(needed, key=needed.__getitem__, default="")
        yield (
            f"The cluster has room for {counted(pools.free(), 'more agent pool')} after this plan, "
            "and each further size, zone or set of labels takes one."
        ) + (
            f" The pods of namespace {most} use or select the most, {needed[most]}."
            if most and needed[most] > 1
            else ""
        )


def too_many_nodes(fleet: Fleet) -> Iterator[str]:
    if fleet.new_hosts and len(fleet.hosts) > MAX_NODES:
        yield f"That makes {len(fleet.hosts):,} nodes, and an AKS cluster can have {MAX_NODES:,}."


def guessed_disks(nodes: Sequence[NewNode]) -> Iterator[str]:
    sizes = {node.offering.sku.size for node in nodes if node.requested.get(DISKS, 0) > 4}
    if guessed := sorted(size.name for size in sizes if size.max_data_disks is None):
        yield f"The catalogue has no max_data_disks, so that is estimated for {', '.join(guessed)}."


def missed_spot(fleet: Fleet) -> Iterator[str]:
    offerings = fleet.problem.offerings
    if not offerings.spot_tainted.any():
        return
    bought_for = {group for host in fleet.new_hosts for group in fleet.loads[host]}
    groups = [g for i, g in enumerate(fleet.problem.groups) if i in bought_for or fleet.waiting[i]]
    pods = [
        pod
        for group in groups
        if untolerated([SPOT_TAINT], group.needs.tolerations)
        and (
            offerings.spot_tainted
            & offerings.matching(group.needs.node_terms)
            & offerings.tolerated(group.needs.tolerations)
        ).any()
        for pod in group.pods
    ]
    if pods:
        yield f"A NodePool offers spot to pods that cannot use it; {SPOT_FIX}: {name_pods(pods)}"


def name_pods(pods: Sequence[Pod]) -> str:
    """The first pod of each workload, with a count of the others."""
    by_owner: dict[tuple[str, str], list[str]] = defaultdict(list)
    for pod in pods:
        by_owner[pod.namespace, pod.owner_name or pod.name].append(pod.key)
    return ", ".join(sorted(some(sorted(keys), 1) for keys in by_owner.values()))
