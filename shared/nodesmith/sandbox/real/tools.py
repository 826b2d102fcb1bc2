"""Caches the real parts: Kubernetes and Node.js from conda-forge, and Azurite from npm."""

import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import rattler

from nodesmith.errors import NodesmithError
from nodesmith.model.digest import digest

_PACKAGES = ("kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16", "nodejs=22")
_AZURITE = "azurite@3.35.0"


def cache_folder() -> Path:
    if chosen := os.environ.get("NODESMITH_CACHE_DIR"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nodesmith"


def cached(
    name: str, recipe: object, build: Callable[[Path], None], is_reused: bool = True
) -> Path:
    """A folder that is built once for each recipe, by one process at a time."""
    folder = cache_folder() / f"{name}-{digest(recipe, 8)}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (is_reused and (folder / ".complete").exists()):
            once = "; this happens once" * is_reused
            print(f"Fetching {name} into {folder}{once}.", file=sys.stderr, flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            (folder / ".complete").touch()
    return folder


def install_from_conda_forge(packages: Sequence[str], prefix: Path) -> None:
    async def install() -> None:
        gateway = rattler.Gateway(cache_dir=cache_folder() / "repodata")
        system = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], packages, gateway, virtual_packages=system)
        await rattler.install(records, prefix, cache_folder() / "packages", show_progress=False)

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors share no base class.
        raise NodesmithError(
            f"could not get {', '.join(packages)} from conda-forge: {error}"
        ) from None


def run_installer(*command: str | Path, path: Path | None = None) -> None:
    search = f"{path}{os.pathsep}" if path else ""
    environment = os.environ | {"PATH": search + os.environ.get("PATH", "")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise NodesmithError(f"{Path(command[0]).name} failed: {done.stderr.strip()[-1000:]}")


def programs() -> Path:
    """The folder with etcd, the Kubernetes servers, kubectl and node."""
    return (
        cached("kubernetes", _PACKAGES, lambda to: install_from_conda_forge(_PACKAGES, to)) / "bin"
    )


def azurite_script() -> Path:
    def install(folder: Path) -> None:
        options = ("--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
        run_installer(
            programs() / "npm", "install", "--prefix", folder, *options, _AZURITE, path=programs()
        )

    return cached("azurite", _AZURITE, install) / "node_modules/azurite/dist/src/blob/main.js"
