"""If one of these fails after a change to pyproject.toml, run `make lock UPGRADE=`."""

import re
import sys
import tomllib
from importlib.metadata import distribution
from itertools import chain

import pytest
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from infra.package import LOCK, ROOT
from tests.support.lock import for_python, locked, versions_of

PYTHONS = ("3.11", "3.12", "3.13")
RUNNING = "{}.{}".format(*sys.version_info)
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
NEEDED, EXTRAS = SETTINGS["project"]["dependencies"], SETTINGS["project"]["optional-dependencies"]


def test_the_lock_names_no_host_index_or_path():
    pin = r"[a-z0-9-]+==[\w.]+( ; [\w .'=!<>()]+)?"
    comment = r"#[\w ]+:?"
    lines = LOCK.read_text().splitlines()
    assert [line for line in lines if not re.fullmatch(f"{pin}|{comment}", line)] == []


def test_every_python_gets_the_same_versions_where_it_can():
    oldest, *others = map(locked, PYTHONS)
    differing = {name for own in others for name, _ in oldest.items() - own.items()}
    assert differing == {"azure-functions"}


@pytest.mark.parametrize("python", PYTHONS)
def test_the_lock_satisfies_pyproject(python):
    groups = (*EXTRAS.values(), *SETTINGS["dependency-groups"].values())
    listed, versions = chain(NEEDED, SETTINGS["build-system"]["requires"], *groups), locked(python)
    for wanted in for_python(python, listed):
        assert versions[canonicalize_name(wanted.name)] in wanted.specifier, wanted


def in_use():
    """What is installed of the project's requirements, and of theirs."""
    waiting, found = for_python(RUNNING, NEEDED + EXTRAS["dev"]), {}
    while waiting:
        if (wanted := waiting.pop()) not in found:
            found[wanted] = distribution(wanted.name)
            for extra in ("", *wanted.extras):
                waiting += for_python(RUNNING, found[wanted].requires or (), extra)
    return list(found.values())


def test_all_that_these_tests_run_on_is_locked_and_at_that_version():
    assert versions_of(in_use()).items() - locked(RUNNING).items() == set()


@pytest.mark.parametrize("python", PYTHONS)
def test_none_of_that_is_locked_for_a_python_that_it_refuses(python):
    refusing = (
        d for d in in_use() if python not in SpecifierSet(d.metadata.get("Requires-Python", ""))
    )
    assert versions_of(refusing).items() & locked(python).items() == set()


def test_a_remote_build_gets_the_lock():
    assert f"--constraint {LOCK.name}" in (ROOT / "requirements.txt").read_text().splitlines()
    left_out = (ROOT / ".funcignore").read_text().split()
    assert not any(map(LOCK.match, left_out))
