"""The programs that the tests need. Run as a module, it fetches them all side by side."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

from infra import package
from nodesmith.sandbox.real import tools
from tests.support.lock import locked

_BICEP = ("bicep=0.29.47",)
# It installs only on Python 3.13.
_WORKER = f"azure-functions-runtime=={locked()['azure-functions-runtime']}"


def bicep_folder():
    return tools.cached("bicep", _BICEP, lambda to: tools.install_from_conda_forge(_BICEP, to))


def worker_folder():
    """Microsoft's Python worker, without the libraries that an app brings."""

    def install(folder):
        pip = ("-m", "pip", "install", "--no-compile", "--no-deps", "--target", folder)
        tools.run_installer(package.interpreter(), *pip, _WORKER)

    return tools.cached("worker", _WORKER, install)


def chromium():
    """Debian's is installed if none is there and we may."""

    def find():
        return (
            os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
        )

    def install(folder):
        if not find() and os.geteuid() == 0 and shutil.which("apt-get"):
            subprocess.run(["apt-get", "update", "-qq"], check=False)
            only_that = ("-qq", "--no-install-recommends", "-oDpkg::Options::=--force-unsafe-io")
            tools.run_installer("apt-get", "install", *only_that, "chromium", "fonts-dejavu-core")
        folder.mkdir()

    if not find():
        tools.cached("chromium", "", install, is_reused=False)
    assert find(), "the page's test needs Chromium: install it, or name it in CHROMIUM"
    return find()


if __name__ == "__main__":
    fetchers = (tools.azurite_script, chromium, package.dependencies, bicep_folder, worker_folder)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda fetch: fetch(), fetchers))
