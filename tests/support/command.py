"""Runs the `nodesmith` command in a process of its own."""

import json
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

COMMAND = [sys.executable, "-m", "nodesmith"]

# Most of a command's time is its imports, so each is forked from a process that has done them.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "tests.support.preloaded"])


def nodesmith(*arguments, expect=0, input=""):
    arguments = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_text(input)
        process = _FORKS.Process(
            target=_run, args=(arguments, dict(os.environ), streams), daemon=True
        )
        process.start()
        process.join(180)
        process.kill()
        done = CompletedProcess(arguments, process.exitcode, *(s.read_text() for s in streams[1:]))
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def answer(*arguments, **options):
    return json.loads(nodesmith(*arguments, "-o", "json", **options).stdout)


def _run(arguments, environment, streams):
    from nodesmith.cli.main import run

    os.environ.clear()
    os.environ.update(environment)
    sys.stdin, sys.stdout, sys.stderr = streams[0].open(), *(s.open("w") for s in streams[1:])
    run(arguments)
