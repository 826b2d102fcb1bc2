"""Runs the `nodesmith` command inside the test's process, as the operator of a world."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest import mock

import pytest

from nodesmith.api.app import hosting
from nodesmith.cli.main import run


def command(world, *arguments, expect=0, typed=""):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        hosting(world.operator),
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch.object(sys, "stdin", io.StringIO(typed)),
        pytest.raises(SystemExit) as ended,
    ):
        run(list(map(str, arguments)))
    done = SimpleNamespace(out=out.buffer.getvalue().decode(), err=err.buffer.getvalue().decode())
    assert ended.value.code == expect, done
    return done


def asked(world, *arguments, **options):
    return json.loads(command(world, *arguments, "-o", "json", **options).out)
