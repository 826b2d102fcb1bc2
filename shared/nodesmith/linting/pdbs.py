"""PodDisruptionBudgets that allow no eviction, and so pin their pods' nodes."""

from collections import Counter
from collections.abc import Iterator, Sequence

from nodesmith.manifests.availability import Pdb, PdbSpec
from nodesmith.manifests.schema import Metadata, Schema
from nodesmith.manifests.workloads import controller_of
from nodesmith.model.finding import Finding, Subject
from nodesmith.model.pods import Pod
from nodesmith.model.quantity import count_out_of
from nodesmith.model.topology import PodSelector
from nodesmith.scheduling.selectors import SelectorIndex


class ScaleTarget(Schema, frozen=True):
    kind: str
    name: str


class AutoscalerSpec(Schema, frozen=True):
    scale_target_ref: ScaleTarget
    min_replicas: int = 1


class Autoscaler(Schema, frozen=True):
    metadata: Metadata
    spec: AutoscalerSpec

    @property
    def target(self) -> Subject:
        target = self.spec.scale_target_ref
        return Subject(target.kind, target.name, self.metadata.namespace)


def pdb_findings(
    pdbs: Sequence[Pdb], pods: Sequence[Pod], autoscalers: Sequence[Autoscaler]
) -> Iterator[Finding]:
    least = {each.target: each.spec.min_replicas for each in autoscalers}
    index = SelectorIndex((pdb.pods for pdb in pdbs), {})
    covered: dict[PodSelector, list[Pod]] = {}
    for pod in (pod for pod in pods if not (pod.finished or pod.terminating)):
        for selector in index.selecting(pod):
            covered.setdefault(selector, []).append(pod)
    first_over: dict[str, Pdb] = {}
    for pdb in pdbs:
        own = covered.get(pdb.pods, [])
        replicas = Counter(map(controller_of, own))
        count = sum(max(number, least.get(owner, 0)) for owner, number in replicas.items())
        if blocking := _blocking_field(pdb.spec, count):
            field, why = blocking
            message = f"it allows no eviction, so its pods' nodes can never be drained: {why}"
            yield Finding("warning", "pdb-blocks-eviction", message, ("spec", field), pdb.subject)
        if shared := [pod for pod in own if first_over.setdefault(pod.key, pdb) is not pdb]:
            message = (
                f"it and {first_over[shared[0].key].metadata.name} both select {shared[0].key}, "
                "and Kubernetes evicts no pod that has two; narrow one selector"
            )
            yield Finding("warning", "pdb-overlap", message, ("spec", "selector"), pdb.subject)


def _blocking_field(spec: PdbSpec, pods: int) -> tuple[str, str] | None:
    """`pods` is 0 when the input does not have the workload."""
    if spec.selector is None:
        return None
    if spec.max_unavailable is not None and not count_out_of(spec.max_unavailable, 100):
        return "maxUnavailable", f"maxUnavailable is {spec.max_unavailable}"
    if spec.min_available == "100%":
        return "minAvailable", "minAvailable is 100%"
    if spec.min_available is not None and pods and count_out_of(spec.min_available, pods) >= pods:
        return "minAvailable", f"minAvailable is {spec.min_available}, of {pods} pod(s)"
    return None
