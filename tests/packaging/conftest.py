import subprocess
import sys
import zipfile

import pytest

from infra import package
from nodesmith.sandbox.real import tools
from tests.support.reference_data import ROOT


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    options = ("--outdir", folder, "--dependency-constraints-txt", package.LOCK)
    subprocess.run([sys.executable, "-m", "build", *options, ROOT], check=True)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="session")
def installed(wheel, tmp_path_factory):
    """The folder in which the wheel is installed for Python 3.13."""
    site = tmp_path_factory.mktemp("site")
    pip = ("-m", "pip", "install", "--no-compile", "--no-deps", "--target", site)
    tools.run_installer(package.interpreter(), *pip, wheel)
    return site


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """The zip of `make package`, as Azure lays it out."""
    folder = tmp_path_factory.mktemp("package")
    zipfile.ZipFile(package.build(folder)).extractall(folder / "wwwroot")
    return folder / "wwwroot"
