import subprocess
import sys
import tomllib

import pytest

from nodesmith.sandbox.real import tools
from tests.support.reference_data import ROOT

# Microsoft's worker installs only on 3.13, and its interface is internal, hence the pin.
PYTHON, WORKER = ("python=3.13", "pip"), "azure-functions-runtime==1.3.0"


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="session")
def installed(wheel, tmp_path_factory):
    """Python 3.13, and the folder in which the wheel is installed for it."""
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pip = ("-m", "pip", "install", "--no-compile")

    def build(prefix):
        tools.install_from_conda_forge(PYTHON, prefix)
        tools.run_installer(prefix / "bin/python", *pip, WORKER, *needed)

    python = tools.cached("worker", [PYTHON, WORKER, needed], build) / "bin/python"
    site = tmp_path_factory.mktemp("site")
    tools.run_installer(python, *pip, "--no-deps", "--target", site, wheel)
    return python, site
