"""`nodesmith sandbox`."""

import shlex
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nodesmith.cli.output import say
from nodesmith.errors import InputError

if TYPE_CHECKING:
    from nodesmith.control.report import Report
    from nodesmith.sandbox.real.world import RealWorld

_GUIDE = """\
The sandbox is up: a real Kubernetes control plane, an emulated Azure, and the function app.

  kubeconfig: {kubeconfig}

In another terminal:

  source {folder}/env
{things}
Ctrl-C stops it, and deletes everything.
"""
_TO_PROVISION = """\
  kubectl apply -f {folder}/web.yaml
  kubectl get nodes --watch
  nodesmith claims
  kubectl scale deployment web --replicas 0
"""
_TO_MIGRATE = """\
  nodesmith migrate check sandbox --to nap
  nodesmith migrate start sandbox --to nap
  nodesmith migrate watch ID
"""


def sandbox(
    crds: Annotated[
        Path | None,
        typer.Option(help="A folder with Karpenter's own CRDs, to have NodePools validated."),
    ] = None,
    observe: Annotated[
        bool, typer.Option("--observe", help="Start the cluster in observe mode.")
    ] = False,
    nap: Annotated[
        bool, typer.Option("--nap", help="Run a stand-in for NAP, and start in assist mode.")
    ] = False,
    autoscaler: Annotated[
        bool, typer.Option("--autoscaler", help="Start with three autoscaled pools, to migrate.")
    ] = False,
) -> None:
    """Run the function app on a real Kubernetes control plane and an emulated Azure."""
    if sys.platform == "win32":
        raise InputError("the sandbox's Kubernetes does not run on Windows; use WSL")
    if autoscaler and nap:
        raise InputError("NAP does not run beside the autoscaler; give one of them")
    from nodesmith.model.maintenance import Disruption
    from nodesmith.sandbox import fixtures, scenes
    from nodesmith.sandbox.arm.behaviour import Pace
    from nodesmith.sandbox.real.world import real_world

    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(0))
    pace = Pace(vm_joins=6, node_ready=3, launch_ends=8, deletion=5, cluster_update=10)
    settings = {"NODESMITH_TICK_SECONDS": "5", "NODESMITH_EMPTY_POOL_SECONDS": "60"}
    say("Starting the sandbox...")
    with real_world(pace, settings, crds) as world:
        if autoscaler:
            scenes.three_pools(world, starts_in=2)
            world.register("observe", disruption=Disruption(canary="10s"))
        else:
            world.kubectl.apply(fixtures.NODE_POOL)
            world.cluster.nap = nap
            world.register("observe" if observe else "assist" if nap else "provision")
        _write_files(world)
        things = (_TO_MIGRATE if autoscaler else _TO_PROVISION).format(folder=world.folder)
        say(_GUIDE.format(kubeconfig=world.plane.kubeconfig, folder=world.folder, things=things))
        standing: set[str] = set()

        def tell(report: "Report") -> None:
            notices = {notice.message for notice in report.notices}
            notices |= {e["reason"] for e in report.plan["unschedulable"]} if report.plan else set()
            for message in (*(a.message for a in report.actions), *sorted(notices - standing)):
                say(f"{report.at:%H:%M:%S}  {message}")
            standing.clear()
            standing.update(notices)

        world.on_report = tell
        world.on_entry = lambda entry: say(f"{entry.at:%H:%M:%S}  {entry.message}")
        while True:
            world.step()


def _write_files(world: "RealWorld") -> None:
    import yaml

    from nodesmith.sandbox import fixtures
    from nodesmith.sandbox.real.tools import programs

    # Only kubectl goes on the user's PATH, and not the Node.js beside it.
    (world.folder / "bin").mkdir()
    (world.folder / "bin/kubectl").symlink_to(programs() / "kubectl")
    variables = world.environment | {
        "KUBECONFIG": str(world.plane.kubeconfig),
        "SANDBOX_URL": world.app_url,
        "SANDBOX_FUNCTION_KEY": world.host.function_key,
        "SANDBOX_EVENT_GRID_KEY": world.host.event_grid_key,
    }
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
    own = (shlex.quote(str(path)) for path in (world.folder / "bin", Path(sys.executable).parent))
    lines.append('export PATH={}:"$PATH":{}'.format(*own))
    (world.folder / "env").write_text("\n".join(lines) + "\n")
    (world.folder / "web.yaml").write_text(
        yaml.safe_dump(fixtures.deployment("web", 3), sort_keys=False)
    )
