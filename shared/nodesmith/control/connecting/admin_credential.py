"""Without Entra, AKS hands out only an administrator's credential, so the owner has to allow it."""

from collections.abc import Iterable

from nodesmith.control.ports import Ports
from nodesmith.errors import NodesmithError
from nodesmith.model.merging import value_at
from nodesmith.model.policy import ClusterId

FLAG = "--allow-admin-credential"

_NO_ENTRA = "The cluster does not use Entra, so AKS gives the app an administrator's credential."


def uses_rbac(ports: Ports, cluster: ClusterId) -> bool:
    return value_at(ports.aks(cluster).cluster_body(), "properties", "enableRBAC") is not False


def exposure(ports: Ports, cluster: ClusterId) -> tuple[str, str] | None:
    """What the owner of a cluster without Entra must know, and how to end that."""
    if ports.aks(cluster).cluster().uses_entra:
        return None
    if not uses_rbac(ports, cluster):
        return (
            f"{_NO_ENTRA} Kubernetes RBAC is off, so no role narrows it, even in observe mode.",
            "Move to a cluster with RBAC and Entra.",
        )
    return (
        f"{_NO_ENTRA} The app impersonates its own user, which has only nodesmith's roles, but "
        "it still holds the credential.",
        "Turn Entra on with `az aks update --enable-aad`.",
    )


def require_entra(ports: Ports, clusters: Iterable[ClusterId]) -> None:
    """Asks only ARM, and names every cluster that lacks it."""
    found = ((cluster, exposure(ports, cluster)) for cluster in clusters)
    if lines := [f"{cluster.name}: {' '.join(texts)}" for cluster, texts in found if texts]:
        advice = f"Nothing was changed. To let the app have that credential, give {FLAG}."
        raise NodesmithError("\n".join([*lines, advice]))
