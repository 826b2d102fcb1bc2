"""`nodesmith cluster`: the registered clusters and their policies."""

from typing import Annotated, Any

import typer

from nodesmith.cli.connection import chosen_clusters, open_app
from nodesmith.cli.output import ClusterName, Format, Output, age, print_json, print_table, say
from nodesmith.cli.reconcile import print_report
from nodesmith.cli.windows import print_drains
from nodesmith.errors import InputError, NodesmithError
from nodesmith.model.finding import dotted

_ENTRIES_SHOWN = 15
app = typer.Typer(no_args_is_help=True, help="Show clusters, set their policies, and pause them.")


@app.command("list")
def list_clusters(output: Output = Format.TABLE) -> None:
    """List the registered clusters."""
    from nodesmith.control.documents import UnreadableError
    from nodesmith.control.report import last_run

    running, registry = open_app()
    entries: list[dict[str, Any]] = []
    for cluster in registry.clusters():
        try:
            policy = registry.policy(cluster)
        except UnreadableError:
            policy = None
        run = last_run(running.ports.store, cluster).load_if_readable()
        entries.append(
            {
                "name": policy.metadata.name if policy else cluster.name,
                "clusterId": policy.spec.cluster_id if policy else str(cluster),
                "mode": policy.spec.mode if policy else "unreadable",
                "paused": bool(policy and policy.spec.paused),
                "lastRunAt": run and run.at,
                "lastOutcome": run and run.outcome,
            }
        )
    if output is Format.JSON:
        print_json({"clusters": entries})
    elif not entries:
        say("No cluster is registered; `nodesmith connect GROUP/NAME` adds one.")
    else:
        now = running.ports.clock.now()
        rows = (
            (
                entry["name"],
                entry["mode"],
                "yes" if entry["paused"] else "no",
                f"{entry['lastOutcome']}, {age(at, now)} ago"
                if (at := entry["lastRunAt"])
                else "never",
                entry["clusterId"],
            )
            for entry in entries
        )
        print_table(("NAME", "MODE", "PAUSED", "LAST RUN", "ID"), rows)


@app.command()
def show(cluster: ClusterName, output: Output = Format.TABLE) -> None:
    """Show a cluster's policy, last runs, drains and alerts."""
    import yaml

    from nodesmith.api.windows import drain_json
    from nodesmith.control.agenda import load_agenda
    from nodesmith.control.report import last_decision, last_run

    running, registry = open_app()
    found, store = registry.find(cluster), running.ports.store
    stored = registry.stored(found)
    policy = (known := stored.blob.load()) and stored.document(known)
    run = last_run(store, found).load_if_readable()
    decision = last_decision(store, found).load_if_readable()
    agenda = load_agenda(store, found)
    drains = [drain_json(drain) for drain in agenda.drains.values()]
    if output is Format.JSON:
        runs = {"lastRun": run, "lastDecision": decision}
        own = {"policy": policy, "unknownFields": list(map(dotted, stored.unknown))}
        print_json({**own, **runs, "drains": drains, "journal": agenda.journal})
        return
    say(yaml.safe_dump(policy, sort_keys=False).rstrip())
    if stored.warning:
        say(f"\nWarning: {stored.warning}")
    for title, report in (
        ("Last run", run),
        ("Last decision", None if decision == run else decision),
    ):
        if report:
            say(f"\n{title}:")
            print_report(report)
    if agenda.journal:
        say("\nLatest moves and alerts:")
    for entry in agenda.journal[-_ENTRIES_SHOWN:]:
        say(f"{entry.at:%Y-%m-%d %H:%M:%S} UTC {'ALERT: ' * entry.alert}{entry.message}")
    print_drains(drains)


@app.command()
def apply(
    files: Annotated[
        list[str],
        typer.Option(
            "--file",
            "-f",
            metavar="PATH",
            help="ClusterPolicies: a file, a folder or -. May be repeated.",
        ),
    ],
    old_names: Annotated[
        list[str] | None,
        typer.Option(
            "--rename-from",
            metavar="NAME",
            help="Let a policy of another name replace this one. May be repeated.",
        ),
    ] = None,
) -> None:
    """Replace clusters' policies, and print what changes.

    If left out, mode and paused stay as they are. Any other field goes back to its default.
    """
    from nodesmith.api.policies import apply_policies, changes, read_policies

    policies = read_policies(files)
    for applied in apply_policies(open_app()[1], policies, old_names or ()):
        name, spec = applied.policy.metadata.name, applied.policy.spec
        say(f"{name}: {spec.mode}{', paused' if spec.paused else ''}")
        for change in changes(applied):
            say(f"  {change}")


@app.command()
def pause(
    cluster: Annotated[
        str | None, typer.Argument(metavar="CLUSTER", help="A registered cluster; or use --all.")
    ] = None,
    everywhere: Annotated[bool, typer.Option("--all", help="Every registered cluster.")] = False,
) -> None:
    """Throw the stop switch. Nothing is removed, and pending pods still get nodes."""
    if bool(cluster) == everywhere:
        raise InputError("name one cluster, or give --all")
    _, registry = open_app()
    failures = []
    for each in chosen_clusters(registry, cluster):
        try:
            name = cluster or registry.name_of(each)
            registry.set_paused(each, True)
        except NodesmithError as error:  # One failure must not leave the others running.
            if cluster:
                raise
            failures.append(f"{each.name} is not paused: {error}")
        else:
            say(f"{name}: paused. Nothing will be removed; pending pods still get nodes.")
    if failures:
        raise NodesmithError("\n".join(failures))


@app.command()
def resume(cluster: ClusterName) -> None:
    """Lift the stop switch, and the halts that failures have left."""
    from nodesmith.control.agenda import amend_agenda
    from nodesmith.control.signals import lift_halts

    running, registry = open_app()
    registry.set_paused(found := registry.find(cluster), False)
    amend_agenda(running.ports.store, found, lambda a: lift_halts(a, running.ports.clock.now()))
    (stored := registry.stored(found)).in_force()
    say(f"{cluster}: still paused. {stored.warning}" if stored.warning else f"{cluster}: resumed.")
