"""`nodesmith lint` and `nodesmith convert`. Their output may gain keys, and never lose one."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from nodesmith.adapters.files import read_sources
from nodesmith.api.inputs import DEFAULT_REGION, Inputs, moment, region_name
from nodesmith.conversion.converter import Converter
from nodesmith.linting.files import Linter
from nodesmith.manifests.documents import read_documents


def lint_files(inputs: Inputs, now: datetime | None = None) -> dict[str, Any]:
    linter = Linter(read_sources(inputs.files))
    now = moment(now)
    return {"findings": linter.findings(inputs.catalog_for, bool(inputs.catalog), now)}


def convert_files(files: Sequence[str], region: str | None = None) -> dict[str, Any]:
    documents = (d for source in read_sources(files) for d in read_documents(source))
    converter = Converter(documents, region_name(region or DEFAULT_REGION))
    return {"objects": converter.objects, "notes": converter.notes}
