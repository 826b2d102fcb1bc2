"""The wheel, outside the checkout and on another Python."""

import os
import subprocess
import zipfile

import pytest

from infra import package
from tests.support.lock import locked
from tests.support.reference_data import ROOT

pytestmark = pytest.mark.xdist_group("wheel")


def test_the_wheel_adds_one_top_level_name_and_has_every_file_of_the_package(wheel):
    paths = zipfile.ZipFile(wheel).namelist()
    names = {path.partition("/")[0] for path in paths}
    assert {name for name in names if not name.endswith(".dist-info")} == {"nodesmith"}
    own = (path for path in (ROOT / "shared").rglob("*.*") if path.suffix != ".pyc")
    assert {path.relative_to(ROOT / "shared").as_posix() for path in own} <= {*paths}


def test_the_locks_backend_has_built_the_wheel(wheel):
    (about,) = (each for each in zipfile.Path(wheel).iterdir() if each.name.endswith(".dist-info"))
    assert f"Generator: hatchling {locked()['hatchling']}\n" in (about / "WHEEL").read_text()


def test_the_installed_command_runs_the_demo(installed):
    done = subprocess.run(
        [package.interpreter(), installed / "bin/nodesmith", "demo"],
        cwd=installed.parent,
        env=os.environ | {"PYTHONPATH": f"{installed}:{package.dependencies()}"},
        capture_output=True,
        text=True,
    )
    assert "nothing is left behind" in done.stdout, done.stderr
