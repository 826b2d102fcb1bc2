"""What a plan leaves out of account, or cannot do as it was asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from nodesmith.model.pods import Pod
from nodesmith.model.snapshot import NodeModel, Objects, Snapshot
from nodesmith.model.taints import SPOT_TAINT
from nodesmith.provisioning.groups import Group
from nodesmith.provisioning.offerings import Offerings
from nodesmith.provisioning.reasons import SPOT_FIX
from nodesmith.provisioning.templates import LEAST_MAX_PODS
from nodesmith.scheduling.taints import is_boot_taint, untolerated


def input_warnings(snapshot: Snapshot, pending: Sequence[Pod]) -> Iterator[str]:
    objects = snapshot.objects
    yield from objects.warnings
    by_rule: dict[str, list[Pod]] = defaultdict(list)
    for pod in pending:
        for rule in pod.needs.unchecked:
            by_rule[rule].append(pod)
    for rule, pods in sorted(by_rule.items()):
        yield f"The plan does not check {rule}, so these may not run as planned: {name_pods(pods)}"
    repelling = [p for p in objects.pods if p.node and "pod anti-affinity" in p.needs.unchecked]
    if pending and repelling:
        yield f"The plan does not check the anti-affinity of running pods: {name_pods(repelling)}"
    if gated := [pod for pod in objects.pods if pod.gated and not pod.terminating]:
        yield f"Not planned until their scheduling gates are lifted: {name_pods(gated)}"
    if snapshot.node_model is NodeModel.AGENT_POOL:
        yield from agent_pool_warnings(objects)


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


def missed_spot(groups: Sequence[Group], offerings: Offerings) -> Iterator[str]:
    if not offerings.spot_tainted.any():
        return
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
    names = (
        f"{min(keys)} and {len(keys) - 1} more" if len(keys) > 1 else keys[0]
        for keys in by_owner.values()
    )
    return ", ".join(sorted(names))
