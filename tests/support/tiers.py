"""A test's tier follows from its folder and its fixtures. CONTRIBUTING.md has the table."""

import os

import pytest

TIERS = ("quick", "simulated", "real", "long")
_REAL_FOLDERS = {"end_to_end", "oracle", "packaging"}
_SIMULATED_FOLDERS = {"benchmarks", "fuzzing", "loop", "moves", "soak"}
# A folder and a file that are worth their few seconds in the simulated world.
_QUICK_ANYWAY = {"app", "test_main_job.py"}
# No folder can be made there, so that a fetch fails in a child process too, cached or not.
_NO_FETCHING = {
    "NODESMITH_CACHE_DIR": f"{os.devnull}/only-tests-of-the-real-tier-may-fetch",
    "PIP_NO_INDEX": "1",
}


def _world(item):
    return getattr(item, "callspec", None) and item.callspec.params.get("world")


def _has_control_plane(item):
    return "real_parts" in item.fixturenames or _world(item) == "real"


def _tier(item):
    if marked := [name for name in TIERS if item.get_closest_marker(name)]:
        return marked[-1]
    folder = item.path.parent.name
    if _has_control_plane(item) or folder in _REAL_FOLDERS:
        return "real"
    if {folder, item.path.name} & _QUICK_ANYWAY:
        return "quick"
    if "sim" in item.fixturenames or _world(item) or folder in _SIMULATED_FOLDERS:
        return "simulated"
    return "quick"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Each of two processes has a control plane. Tests on one mostly wait, and so overlap well."""
    for item in items:
        item.add_marker(_tier(item))
        if _has_control_plane(item):
            is_second = item.path.parent.name == "end_to_end"
            item.add_marker(pytest.mark.xdist_group("end-to-end" if is_second else "real"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Not a fixture, because those of a module or a session would come before it."""
    with pytest.MonkeyPatch.context() as patch:
        if _tier(item) in ("quick", "simulated"):
            for name, value in _NO_FETCHING.items():
                patch.setenv(name, value)
        return (yield)
