"""Runs the `nodesmith` command."""

import json
import subprocess
import sys

COMMAND = [sys.executable, "-m", "nodesmith"]


def nodesmith(*arguments, expect=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=180, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def answer(*arguments, **options):
    return json.loads(nodesmith(*arguments, "-o", "json", **options).stdout)
