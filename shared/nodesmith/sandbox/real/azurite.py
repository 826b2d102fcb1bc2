"""Azurite, Microsoft's emulator of Blob storage."""

import base64
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nodesmith.sandbox.real.processes import LOOPBACK, free_port, listens, running
from nodesmith.sandbox.real.tools import azurite_script, programs


@contextmanager
def azurite(folder: Path) -> Iterator[str]:
    """Yields the connection string."""
    port, key = free_port(), base64.b64encode(secrets.token_bytes(32)).decode()
    command = [
        programs() / "node",
        azurite_script(),
        *("--blobHost", LOOPBACK, "--blobPort", port),
        *("--inMemoryPersistence", "--skipApiVersionCheck", "--disableTelemetry", "--silent"),
    ]
    accounts = {"AZURITE_ACCOUNTS": f"sandbox:{key}"}
    with running(command, folder / "azurite.log", lambda: listens(port), accounts):
        yield f"AccountName=sandbox;AccountKey={key};BlobEndpoint=http://{LOOPBACK}:{port}/sandbox"
