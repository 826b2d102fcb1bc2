"""How the commands reach the app's storage, and name clusters in it."""

from typing import TYPE_CHECKING

from nodesmith.errors import InputError
from nodesmith.model.policy import ClusterId

if TYPE_CHECKING:
    from nodesmith.api.app import App
    from nodesmith.control.registry import Registry


def open_app(as_operator: bool = True) -> "tuple[App, Registry]":
    """A command has its user's rights, unless it stands in for the app."""
    from nodesmith.api.app import current_app
    from nodesmith.control.registry import Registry

    app = current_app(as_operator)
    return app, Registry(app.ports.store)


def only_cluster(name: str | None) -> "tuple[App, ClusterId]":
    """For a command that could have been given files instead."""
    try:
        app, registry = open_app()
    except InputError as error:
        raise InputError(f"give -f or --kubeconfig; for a registered cluster, {error}") from None
    clusters = [registry.find(name)] if name else registry.clusters()
    if len(clusters) != 1:
        raise InputError(
            f"{len(clusters)} clusters are registered; name one, or give -f or --kubeconfig"
        )
    return app, clusters[0]


def chosen_clusters(registry: "Registry", name: str | None) -> list[ClusterId]:
    if clusters := [registry.find(name)] if name else registry.clusters():
        return clusters
    raise InputError("no cluster is registered; `nodesmith connect GROUP/NAME` adds one")
