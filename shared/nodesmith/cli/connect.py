"""`nodesmith connect` and `nodesmith disconnect`."""

import os
import sys
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nodesmith.cli.connection import open_app
from nodesmith.cli.output import ClusterName, Format, Output, print_json, printable
from nodesmith.errors import InputError, NodesmithError
from nodesmith.model.phrases import counted
from nodesmith.model.policy import ClusterId

if TYPE_CHECKING:
    from nodesmith.api.app import App
    from nodesmith.control.connecting.grants import Change, Grants
    from nodesmith.control.registry import Registry

DryRun = Annotated[bool, typer.Option("--dry-run", help="List the changes, and make none.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
# By cluster: its changes, and what the user should know.
Plans = Mapping[ClusterId, tuple[Sequence["Change"], Sequence[str]]]


class Mode(StrEnum):
    OBSERVE = "observe"
    PROVISION = "provision"
    ASSIST = "assist"


def connect(
    clusters: Annotated[
        list[str],
        typer.Argument(metavar="CLUSTER", help="Resource ids, GROUP/NAME, or registered names."),
    ],
    mode: Annotated[
        Mode | None, typer.Option(help="By default observe, or what the cluster has.")
    ] = None,
    name: Annotated[str, typer.Option(help="What to call it. By default its AKS name.")] = "",
    subscription: Annotated[
        str, typer.Option(help="For GROUP/NAME. By default AZURE_SUBSCRIPTION_ID.")
    ] = "",
    migrations: Annotated[
        bool | None, typer.Option(help="Grant, or take away, the role that migrations need.")
    ] = None,
    rightsizing: Annotated[
        bool | None, typer.Option(help="Grant, or take away, the role that sets requests.")
    ] = None,
    install_crds: Annotated[
        bool, typer.Option("--install-crds", help="Install Karpenter's CRDs from a pinned commit.")
    ] = False,
    crds: Annotated[
        str, typer.Option(metavar="FOLDER", help="Install the CRDs from your own copy.")
    ] = "",
    default_nodepools: Annotated[
        bool,
        typer.Option("--default-nodepools", help="Create NodePools like NAP's, if there is none."),
    ] = False,
    enable_nap: Annotated[
        bool, typer.Option("--enable-nap", help="Turn NAP on, if there is no autoscaler.")
    ] = False,
    allow_admin_credential: Annotated[
        bool,
        typer.Option(
            "--allow-admin-credential",
            help="Without Entra: let the app hold an administrator's credential.",
        ),
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Register a cluster, and give the app its roles there. Lists, then asks once."""
    from nodesmith.adapters import shipped
    from nodesmith.control.connecting.admin_credential import require_entra
    from nodesmith.control.connecting.joining import Crds, Joining, Wishes
    from nodesmith.migration.evidence import CRDS

    if name and len(clusters) > 1:
        raise InputError("--name is for one cluster")
    source = Crds(shipped.CRD_SOURCE, list(CRDS), shipped.upstream_crds) if install_crds else None
    if crds:
        bodies = shipped.crds_in(crds)
        source = Crds(crds, [body["metadata"]["name"] for body in bodies], lambda: bodies)
    pools = shipped.default_node_pools() if default_nodepools else []
    chosen: Any = mode and mode.value
    wishes = Wishes(chosen, name, migrations, rightsizing, source, pools, enable_nap)
    app, registry = open_app()
    named = dict.fromkeys([_named(registry, text, subscription) for text in clusters])
    if not allow_admin_credential:
        require_entra(app.ports, named)
    plans, names = {}, dict[str, ClusterId]()
    for cluster in named:
        joining = Joining(app.ports, grants_of(app, cluster), wishes)
        if names.setdefault(joining.policy.metadata.name, cluster) != cluster:
            raise InputError(f"two clusters are called {cluster.name}; connect one with --name")
        plans[cluster] = (joining.changes(), joining.notes)
    _carry_out(plans, dry_run, yes, output, "Connected. `nodesmith doctor` checks the result.")


def disconnect(
    cluster: ClusterName,
    force: Annotated[
        bool, typer.Option("--force", help="Leave the cluster alone, as when it no longer exists.")
    ] = False,
    dry_run: DryRun = False,
    yes: Yes = False,
    output: Output = Format.TABLE,
) -> None:
    """Forget a cluster, and take back edits and roles. Every node stays."""
    from nodesmith.control.connecting.leaving import Leaving

    app, registry = open_app()
    found = registry.find(cluster)
    leaving = Leaving(app.ports, app.settings, grants_of(app, found), force)
    _carry_out({found: (leaving.changes(), leaving.notes)}, dry_run, yes, output, "Disconnected.")


def grants_of(app: "App", cluster: ClusterId, needs_principal: bool = True) -> "Grants":
    from nodesmith.adapters.shipped import shipped_roles
    from nodesmith.control.connecting.grants import Grants

    if needs_principal and not app.settings.principal_id:
        raise InputError(
            "set NODESMITH_PRINCIPAL_ID to the object id of the app's identity; "
            "the deployment has an output of that name"
        )
    return Grants(app.ports, cluster, shipped_roles(), app.settings.principal_id.lower())


def _named(registry: "Registry", text: str, subscription: str) -> ClusterId:
    if "/" not in text:
        try:
            return registry.find(text)
        except InputError as error:
            raise InputError(f"{error}. Name a new one by its id, or as GROUP/NAME") from None
    if text.count("/") == 1:
        if not (subscription := subscription or os.environ.get("AZURE_SUBSCRIPTION_ID", "")):
            raise InputError(f"{text}: give --subscription, or the cluster's whole resource id")
        text = str(ClusterId(subscription, *text.split("/")))
    try:
        return ClusterId.parse(text)
    except ValueError as error:
        raise InputError(str(error)) from None


def _carry_out(plans: Plans, dry_run: bool, yes: bool, output: Format, success: str) -> None:
    def tell(text: str) -> None:
        print(printable(text), file=sys.stderr if output is Format.JSON else sys.stdout, flush=True)

    # Clusters of one subscription share some roles.
    todo: dict[tuple[object, str], Change] = {}
    listed = []
    for cluster, (changes, notes) in plans.items():
        keyed = {(None if c.is_shared else cluster, c.what): c for c in changes}
        own = [change for key, change in keyed.items() if todo.setdefault(key, change) is change]
        described = [{"where": change.where, "what": change.what} for change in own]
        listed.append({"clusterId": str(cluster), "changes": described, "notes": notes})
        tell(f"{cluster.name}:{'' if own else ' nothing to change.'}")
        for line in (*(f"{c.where}: {c.what}" for c in own), *(f"Note: {note}" for note in notes)):
            tell(f"  {line}")
    makes = bool(todo) and not dry_run
    if makes and not (yes or _agrees(f"Make {counted(len(todo), 'change')}?")):
        raise NodesmithError("nothing was changed; to go ahead without a question, give --yes")
    for made, change in enumerate(todo.values() if makes else ()):
        try:
            change.make()
        except NodesmithError as error:
            done = f"{made} of {len(todo)} changes were made; the same command makes the rest"
            raise NodesmithError(f"{change.what}: {error}\n{done}") from None
    if makes:
        tell(success)
    if output is Format.JSON:
        print_json({"clusters": listed, "applied": makes})


def _agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
