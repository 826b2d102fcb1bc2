"""Servers as child processes, on loopback ports."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from nodesmith.errors import NodesmithError

LOOPBACK = "127.0.0.1"

_START_SECONDS = 120


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextmanager
def running(
    command: Sequence[object],
    log: Path,
    ready: Callable[[], object] = lambda: True,
    environment: Mapping[str, str] | None = None,
) -> Iterator[None]:
    with log.open("wb") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            cwd=log.parent,
            env=environment or {},
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                raise NodesmithError(f"{log.stem} did not start: {log.read_text()[-1500:]}")
            time.sleep(0.1)
        yield
    finally:
        # Its data is thrown away, so there is nothing to shut down gracefully for.
        process.kill()
        process.wait()
