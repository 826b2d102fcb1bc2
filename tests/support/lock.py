"""The versions in constraints.txt."""

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from infra.package import LOCK, PYTHON


def for_python(version, lines, extra=""):
    """The requirements among those lines that apply."""
    setting = {"python_version": version, "python_full_version": f"{version}.0", "extra": extra}
    return [r for r in map(Requirement, lines) if not r.marker or r.marker.evaluate(setting)]


def locked(python=PYTHON):
    pins = for_python(python, (line for line in LOCK.read_text().splitlines() if line[0] != "#"))
    return {pin.name: str(pin.specifier).removeprefix("==") for pin in pins}


def versions_of(distributions):
    return {canonicalize_name(each.name): each.version for each in distributions}
