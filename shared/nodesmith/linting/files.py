"""Lints manifests, and gives each finding its file and line."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any

import msgspec

from nodesmith.linting.advice import about, advice, spec_of
from nodesmith.linting.nodepools import daemon_set_fit, pool_findings
from nodesmith.linting.pdbs import Autoscaler, pdb_findings
from nodesmith.linting.policies import policy_findings
from nodesmith.linting.requests import request_findings
from nodesmith.manifests.availability import Pdb, PdbSpec
from nodesmith.manifests.bundle import CUSTOM, WORKLOADS, Bundle, emptiness_of
from nodesmith.manifests.defaults import with_defaults
from nodesmith.manifests.documents import Document, Source, documents_with_slips
from nodesmith.manifests.fields import corrected, unknown_fields
from nodesmith.manifests.nodepool_forms import CLAIM, mapping_at
from nodesmith.manifests.pods import PodObject
from nodesmith.manifests.workloads import Workload
from nodesmith.model.catalog import Catalog
from nodesmith.model.finding import Finding, Subject
from nodesmith.model.policy import ClusterPolicy
from nodesmith.model.snapshot import Objects, Snapshot

_CHECKED = (*WORKLOADS, "DaemonSet", "Pod", "CronJob", "NodePool", "PodDisruptionBudget")


class Linter:
    def __init__(self, sources: Iterable[Source]) -> None:
        self._bundle = Bundle()
        self._documents: dict[Subject, Document] = {}
        self._pdbs: dict[Subject, Pdb] = {}
        self._autoscalers: list[Autoscaler] = []
        self._cron_pods: dict[Subject, PodObject] = {}
        self._policies: list[tuple[Document, ClusterPolicy]] = []
        self._found: list[tuple[Document, Finding]] = []
        for source in sources:
            if not (documents := list(documents_with_slips(source))):
                self._found.append((Document({}, source, 0), emptiness_of(source)))
            for document, slips in documents:
                self._keep(document)
                if slips:
                    self._found += ((document, slip) for slip in slips)
                    continue
                try:
                    self._found += ((document, finding) for finding in self._read(document))
                except ValueError as error:
                    self._found.append((document, document.fault(error)))

    def findings(
        self, catalog_for: Callable[[Objects], Catalog], whole_catalog: bool, now: datetime
    ) -> list[dict[str, Any]]:
        """As `nodesmith lint -o json` lists them. Keys may be added, and never removed."""
        objects = self._bundle.objects()
        later = [
            *advice(objects, objects.pods, now),
            *self._of_pools(objects, catalog_for(objects), whole_catalog),
            *self._of_containers(),
            *pdb_findings(list(self._pdbs.values()), objects.pods, self._autoscalers),
        ]
        # A finding about a workload that is not in the input has no line to point to.
        located = ((self._documents.get(_identity(f.subject)), f) for f in later)
        rows = [
            {
                "severity": finding.severity,
                "code": finding.code,
                "file": document.source.name,
                "line": document.line(finding.path),
                "message": str(finding),
            }
            for document, finding in (*self._found, *policy_findings(self._policies), *located)
            if document
        ]
        return sorted(rows, key=lambda row: (row["file"], row["line"], row["code"]))

    def _keep(self, document: Document) -> None:
        subject = _identity(document.subject)
        earlier, self._documents[subject] = self._documents.get(subject), document
        if earlier and subject.kind in _CHECKED and earlier.body != document.body:
            message = (
                f"{document.place()} replaces it, so it is checked only in part; lint them apart"
            )
            self._found.append((earlier, Finding("warning", "replaced", message, (), subject)))

    def _read(self, document: Document) -> Iterator[Finding]:
        subject, body, bundle = document.subject, document.body, self._bundle
        if (document.group, document.kind) == ("policy", "PodDisruptionBudget"):
            self._pdbs[subject] = msgspec.convert(body, Pdb)
            yield from about(subject, unknown_fields(body["spec"], PdbSpec, ("spec",)))
        elif document.is_policy:
            self._policies.append((document, msgspec.convert(body, ClusterPolicy)))
        elif document.kind == "HorizontalPodAutoscaler":
            self._autoscalers.append(msgspec.convert(body, Autoscaler))
        elif (document.group, document.kind) == ("batch", "CronJob"):
            job = {**body, "kind": "Job", "spec": mapping_at(body, ("spec", "jobTemplate", "spec"))}
            self._cron_pods[subject] = msgspec.convert(job, Workload).pod_object()
        else:
            before = len(bundle.findings)
            bundle.add(document)
            yield from (f for f in bundle.findings[before:] if f.code != "not-applied")
        disruption = mapping_at(body, ("spec", "disruption"))
        if document.kind == "NodePool" and disruption and "consolidateAfter" not in disruption:
            path, fault = (
                ("spec", "disruption"),
                "lacks consolidateAfter, which Azure's CRD demands",
            )
            yield from about(subject, [corrected(path, fault, "consolidateAfter: 0s")])

    def _of_pools(self, objects: Objects, catalog: Catalog, whole: bool) -> Iterator[Finding]:
        classes = {node_class.name for node_class in objects.node_classes}
        for pool in objects.node_pools:
            if classes and pool.node_class not in classes:
                message = f"its AKSNodeClass {pool.node_class} is not among those in the input"
                path, subject = (*CLAIM, "nodeClassRef"), Subject("NodePool", pool.name)
                yield Finding("warning", "no-node-class", message, path, subject)
        if objects.node_pools:
            snapshot = Snapshot(with_defaults(objects), catalog)
            for pool, finding in pool_findings(snapshot, whole):
                yield from about(Subject("NodePool", pool.name), [finding])
            yield from daemon_set_fit(snapshot)

    def _of_containers(self) -> Iterator[Finding]:
        """Only where they are written: not again in each pod or ReplicaSet of a dump."""
        bundle, admission = self._bundle, self._bundle.admission()
        workloads = [*bundle.workloads(), *bundle.of("DaemonSet", Workload)]
        pods = {w.identity: w.pod_object() for w in workloads if not w.metadata.owner.kind}
        for pod in bundle.of("Pod", PodObject):
            if not pod.metadata.owner.kind:
                pods[Subject("Pod", pod.metadata.required_name(), pod.metadata.namespace)] = pod
        for subject, pod in (pods | self._cron_pods).items():
            yield from about(subject, request_findings(admission.admit(pod).spec), spec_of(subject))


def _identity(subject: Subject) -> Subject:
    """Tools that add a namespace to everything add one to NodePools too."""
    return Subject(*subject[:2]) if subject.kind in CUSTOM else subject
