"""Containers without requests, for which no room is bought."""

from collections.abc import Iterator

from nodesmith.manifests.pods import PodSpec
from nodesmith.model.finding import Finding
from nodesmith.model.quantity import CPU, MEMORY


def request_findings(spec: PodSpec) -> Iterator[Finding]:
    """For a spec that has been through admission. The paths are within it."""
    shared = spec.resources.effective()
    for field, containers in (
        ("initContainers", spec.init_containers),
        ("containers", spec.containers),
    ):
        for index, container in enumerate(containers):
            asked = {*shared, *container.resources.effective()}
            missing = [name for name in (CPU, MEMORY) if name not in asked]
            if missing and (field == "containers" or container.is_sidecar):
                message = (
                    f"container {container.name} has no {' or '.join(missing)} request, "
                    "so nodes are sized as if it used none"
                )
                yield Finding("warning", "no-requests", message, (field, index))
