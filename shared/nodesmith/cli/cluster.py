"""`nodesmith cluster`: the registered clusters and their policies."""

from typing import Annotated, Any

import msgspec
import typer

from nodesmith.cli.connection import open_app
from nodesmith.cli.output import ClusterName, Format, Output, age, print_json, print_table, say
from nodesmith.cli.reconcile import print_report
from nodesmith.errors import InputError
from nodesmith.model.policy import ClusterPolicy

app = typer.Typer(no_args_is_help=True, help="Register clusters, and set what may be done to them.")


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
        say("No cluster is registered; use `nodesmith cluster apply -f POLICY.yaml`.")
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
    """Show a cluster's policy, its last run, and the last run that had something to do."""
    import yaml

    from nodesmith.control.report import last_decision, last_run

    running, registry = open_app()
    found, store = registry.find(cluster), running.ports.store
    policy = registry.policy(found)
    run = last_run(store, found).load_if_readable()
    decision = last_decision(store, found).load_if_readable()
    if output is Format.JSON:
        print_json({"policy": policy, "lastRun": run, "lastDecision": decision})
        return
    say(yaml.safe_dump(msgspec.to_builtins(policy), sort_keys=False).rstrip())
    for title, report in (
        ("Last run", run),
        ("Last decision", None if decision == run else decision),
    ):
        if report:
            say(f"\n{title}:")
            print_report(report)


@app.command()
def apply(
    files: Annotated[
        list[str],
        typer.Option(
            "--file", "-f", help="ClusterPolicies: a file, a folder or -. May be repeated."
        ),
    ],
) -> None:
    """Register clusters, or change their policies."""
    from nodesmith.adapters.files import read_sources
    from nodesmith.manifests.bundle import read_bundle

    policies = read_bundle(read_sources(files)).of("ClusterPolicy", ClusterPolicy)
    if not policies:
        raise InputError(f"{', '.join(files)}: no ClusterPolicy of apiVersion nodesmith.io/v1")
    if len({policy.cluster for policy in policies}) < len(policies):
        raise InputError(f"{', '.join(files)}: two ClusterPolicies have the same clusterId")
    _, registry = open_app()
    for policy in policies:
        spec = registry.apply(policy).spec
        say(f"{policy.metadata.name}: {spec.mode}{', paused' if spec.paused else ''}")


@app.command()
def pause(cluster: ClusterName) -> None:
    """Throw the stop switch: nothing is removed, and pending pods still get nodes."""
    _, registry = open_app()
    registry.set_paused(registry.find(cluster), True)
    say(f"{cluster}: paused. Nothing will be removed; pending pods still get nodes.")


@app.command()
def resume(cluster: ClusterName) -> None:
    """Lift the stop switch."""
    _, registry = open_app()
    registry.set_paused(registry.find(cluster), False)
    say(f"{cluster}: resumed.")
