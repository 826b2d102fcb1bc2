"""`make package`: the function app with all that it needs, as a folder and as a zip."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

from nodesmith.errors import NodesmithError
from nodesmith.sandbox.real import tools

ROOT = Path(__file__).resolve().parent.parent
LOCK = ROOT / "constraints.txt"
SITE = ".python_packages/lib/site-packages"
PYTHON = "3.13"

_ONLY_FOR_THE_SANDBOX = ("py-rattler",)
# Wheels for a newer C library than the platform's would not load there.
_PLATFORMS = [f"manylinux_2_{minor}_x86_64" for minor in range(17, 32)] + ["manylinux2014_x86_64"]
# The app's files are read-only in Azure, so each cold start would compile these anew.
_COMPILE = """
import py_compile, sys
import azure.mgmt.compute, function_app, kubernetes.client.rest
import nodesmith.adapters.wiring, nodesmith.api.page.rendering
mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
for path in {getattr(module, "__file__", None) or "" for module in list(sys.modules.values())}:
    if path.startswith(sys.argv[1]) and path.endswith(".py"):
        py_compile.compile(path, invalidation_mode=mode)
"""


def interpreter(version: str = PYTHON) -> Path:
    """That very version, because dependencies and bytecode differ between versions."""
    wanted = (f"python={version}", "pip")
    folder = tools.cached("python", wanted, lambda to: tools.install_from_conda_forge(wanted, to))
    return folder / "bin/python"


def dependencies(version: str = PYTHON, is_reused: bool = True) -> Path:
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    needed = [each for each in listed if not each.startswith(_ONLY_FOR_THE_SANDBOX)]

    def install(folder: Path) -> None:
        only_wheels = ["--only-binary=:all:", *(f"--platform={each}" for each in _PLATFORMS)]
        pip = ("-m", "pip", "install", "--no-compile", "--constraint", LOCK, "--target", folder)
        tools.run_installer(interpreter(version), *pip, *only_wheels, *needed)

    return tools.cached("dependencies", [version, needed, LOCK.read_text()], install, is_reused)


def build(folder: Path, version: str = PYTHON, is_reused: bool = True) -> Path:
    app = folder.resolve() / "app"
    shutil.rmtree(app, ignore_errors=True)
    clutter = shutil.ignore_patterns("__pycache__", ".complete")
    shutil.copytree(dependencies(version, is_reused), app / SITE, ignore=clutter)
    shutil.rmtree(app / SITE / "bin", ignore_errors=True)
    shutil.copytree(ROOT / "shared/nodesmith", app / SITE / "nodesmith", ignore=clutter)
    shutil.copytree(ROOT / "functions", app / "functions", ignore=clutter)
    for name in ("function_app.py", "host.json"):
        shutil.copy(ROOT / name, app)
    settings = {k: v for k, v in os.environ.items() if not k.startswith("NODESMITH_")}
    settings["PYTHONPATH"] = os.pathsep.join(map(str, (app, app / SITE)))
    subprocess.run([interpreter(version), "-BP", "-c", _COMPILE, app], env=settings, check=True)
    with zipfile.ZipFile(
        archive := folder / "nodesmith.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as packed:
        for path in sorted(path for path in app.rglob("*") if path.is_file()):
            packed.write(path, path.relative_to(app))
    return archive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", choices=("3.12", "3.13"), default=PYTHON)
    version = parser.parse_args().python
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("The package is for Linux on x86-64. Build it there, in WSL or in Cloud Shell.")
    try:
        archive = build(ROOT / "dist", version, is_reused=False)
    except NodesmithError as error:
        sys.exit(str(error))
    print(
        f"{archive.relative_to(ROOT)}: {archive.stat().st_size / 1e6:.0f} MB, for Python {version}"
    )


if __name__ == "__main__":
    main()
