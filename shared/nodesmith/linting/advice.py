"""The findings that need only the model, so that a plan can warn of them too."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import structs

from nodesmith.linting.budgets import budget_findings
from nodesmith.linting.keys import key_findings
from nodesmith.linting.placement import placement_findings
from nodesmith.manifests.workloads import controller_of
from nodesmith.model.finding import Finding, Path, Subject
from nodesmith.model.pods import Needs, Pod
from nodesmith.model.snapshot import Objects


def advice(objects: Objects, pods: Iterable[Pod], now: datetime | None = None) -> Iterator[Finding]:
    for pool in objects.node_pools:
        yield from about(Subject("NodePool", pool.name), key_findings(pool))
        yield from about(Subject("NodePool", pool.name), budget_findings(pool, now))
    replicas: Counter[Subject] = Counter()
    needs: dict[Subject, Needs] = {}
    for pod in pods:
        owner = controller_of(pod) if pod.owner_kind else Subject("Pod", pod.name, pod.namespace)
        replicas[owner] += 1
        needs.setdefault(owner, pod.needs)
    for owner in sorted(needs):
        yield from about(owner, placement_findings(needs[owner], replicas[owner]), spec_of(owner))


def spec_of(subject: Subject) -> Path:
    """Where the object has its pod's spec."""
    if subject.kind == "CronJob":
        return ("spec", "jobTemplate", "spec", "template", "spec")
    return ("spec",) if subject.kind == "Pod" else ("spec", "template", "spec")


def about(subject: Subject, findings: Iterable[Finding], within: Path = ()) -> Iterator[Finding]:
    return (structs.replace(f, subject=subject, path=within + f.path) for f in findings)
