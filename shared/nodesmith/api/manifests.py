"""`nodesmith lint` and `nodesmith convert`. Their output may gain keys, and never lose one."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from nodesmith.adapters.clock import SystemClock
from nodesmith.adapters.files import read_sources
from nodesmith.api.inputs import DEFAULT_REGION, Inputs, region_name
from nodesmith.conversion.converter import Converter
from nodesmith.errors import InputError
from nodesmith.linting.files import Linter
from nodesmith.manifests.documents import Document, read_documents


def lint_files(inputs: Inputs, now: datetime | None = None) -> dict[str, Any]:
    if now and now.tzinfo is None:
        raise InputError("the time needs a zone, as in 2026-12-26T03:00:00Z")
    linter = Linter(_documents(inputs.files))
    now = now or SystemClock().now()
    return {"findings": linter.findings(inputs.catalog_for, bool(inputs.catalog), now)}


def convert_files(files: Sequence[str], region: str | None = None) -> dict[str, Any]:
    converter = Converter(_documents(files), region_name(region or DEFAULT_REGION))
    return {"objects": converter.objects, "notes": converter.notes}


def _documents(files: Sequence[str]) -> Iterator[Document]:
    return (document for source in read_sources(files) for document in read_documents(source))
