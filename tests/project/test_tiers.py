import subprocess
import sys

import pytest

from nodesmith.sandbox.real import tools
from tests.support import tiers

FIXTURES = """
import pytest

@pytest.fixture
def sim(): pass

@pytest.fixture
def real_parts(): pass

@pytest.fixture
def real(real_parts): pass

@pytest.fixture
def shop(sim): pass

@pytest.fixture(params=["sim", "real"])
def world(): pass
"""
FETCHES = """
import pytest
from nodesmith.sandbox.real import tools

@pytest.fixture(scope="module")
def program():
    return tools.cached("program", "", lambda folder: folder.mkdir())

def test_it(program): pass
"""


@pytest.fixture
def suite(pytester):
    pytester.makeconftest(FIXTURES)
    markers = "\n ".join(("xdist_group", *tiers.TIERS))
    pytester.makeini(f"[pytest]\naddopts = --import-mode=importlib\nmarkers =\n {markers}")
    return pytester


@pytest.mark.parametrize(
    ("folder", "test", "expected"),
    [
        ("planning", "def test_it()", ["quick"]),
        ("planning", "def test_it(shop)", ["simulated"]),
        ("planning", "def test_it(world)", ["simulated", "real"]),
        ("app", "def test_it(world)", ["quick", "real"]),
        ("soak", "def test_it()", ["simulated"]),
        ("loop", "def test_it(real)", ["real"]),
        ("packaging", "def test_it()", ["real"]),
        ("end_to_end", "@pytest.mark.long\ndef test_it(real)", ["long"]),
        ("planning", "@pytest.mark.simulated\ndef test_it()", ["simulated"]),
    ],
)
def test_a_test_is_selected_by_one_tier(suite, folder, test, expected):
    suite.makepyfile(**{f"{folder}/test_it": f"import pytest\n{test}: pass"})

    def selected(tier):
        run = suite.inline_run("--collect-only", "-m", tier, plugins=[tiers])
        return run.getcall("pytest_collection_finish").session.items

    assert [tier for tier in tiers.TIERS for _ in selected(tier)] == expected


def test_only_a_real_test_gets_a_program_even_from_the_cache(suite, monkeypatch, tmp_path):
    monkeypatch.setenv("NODESMITH_CACHE_DIR", str(tmp_path))
    tools.cached("program", "", lambda folder: folder.mkdir())
    suite.makepyfile(**{f"{name}/test_it": FETCHES for name in ("oracle", "planning", "soak")})
    passed, _, failed = suite.inline_run(plugins=[tiers]).listoutcomes()
    assert [each.nodeid for each in passed] == ["oracle/test_it.py::test_it"]
    assert ["real-tier-may-fetch" in each.longreprtext for each in failed] == [True, True]


def test_nor_does_a_quick_tests_child_process():
    code = f"from {tools.__name__} import cached; cached('program', '', lambda to: to.mkdir())"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode and "real-tier-may-fetch" in done.stderr
