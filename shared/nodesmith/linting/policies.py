"""ClusterPolicies that can be read, and must still not be applied."""

from collections.abc import Iterable, Iterator

from nodesmith.disruption.calendar import fault_in
from nodesmith.manifests.documents import Document
from nodesmith.model.finding import Finding, Path
from nodesmith.model.policy import ClusterId, ClusterPolicy

CLUSTER_ID: Path = ("spec", "clusterId")
_NAME: Path = ("metadata", "name")


def policy_findings(
    policies: Iterable[tuple[Document, ClusterPolicy]],
) -> Iterator[tuple[Document, Finding]]:
    by_cluster: dict[ClusterId, Document] = {}
    by_name: dict[str, Document] = {}
    for document, policy in policies:
        faults: list[tuple[str, str, Path]] = []
        if fault := fault_in(policy.spec.maintenance):
            message = f"{fault}; no node is disrupted"
            faults.append(("window-invalid", message, ("spec", "maintenance")))
        twin = by_cluster.setdefault(policy.cluster, document)
        namesake = by_name.setdefault(policy.metadata.name, document)
        if twin.body != document.body:
            other = f"{twin.subject.name} at {twin.place(CLUSTER_ID)}"
            message = f"it has the same clusterId as {other}; a cluster has one policy"
            faults.append(("same-cluster", message, CLUSTER_ID))
        elif namesake.body != document.body:
            message = (
                f"the policy of another cluster, at {namesake.place(_NAME)}, has the same name"
            )
            faults.append(("same-name", message, _NAME))
        yield from ((document, Finding("error", *each, document.subject)) for each in faults)
