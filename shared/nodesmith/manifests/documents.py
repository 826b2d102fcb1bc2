"""YAML or JSON text into documents that know where they came from."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec import structs

from nodesmith.errors import InputError
from nodesmith.manifests.lines import Lines
from nodesmith.manifests.parsing import Losses, parse
from nodesmith.manifests.policy_slips import GROUP, KIND, NEVER_BLANK, policy_slips
from nodesmith.model.finding import Finding, Path, Subject


@dataclass(frozen=True)
class Source:
    name: str
    text: str

    def line(self, index: int, path: Path) -> int:
        """Of a field in one of the documents, or of as much of the path as is there."""
        return self._lines.of((index, *path))

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self.text)


@dataclass(frozen=True)
class Document:
    """One Kubernetes object. A List yields one document for each of its items."""

    body: dict[str, Any]
    source: Source
    index: int
    path: Path = ()

    @property
    def kind(self) -> str:
        return str(self.body["kind"])

    @property
    def group(self) -> str:
        return str(self.body.get("apiVersion", "")).rpartition("/")[0]

    @property
    def is_policy(self) -> bool:
        return (self.group, self.kind) == (GROUP, KIND)

    @property
    def subject(self) -> Subject:
        metadata = self.body.get("metadata")
        own = metadata if isinstance(metadata, dict) else {}
        name = str(own.get("name") or own.get("generateName", "")).rstrip("-")
        return Subject(self.kind, name, str(own.get("namespace", "default")))

    def line(self, path: Path = ()) -> int:
        return self.source.line(self.index, self.path + path)

    def place(self, path: Path = ()) -> str:
        return f"{self.source.name}:{self.line(path)}"

    def fault(self, error: ValueError) -> Finding:
        problem, _, where = str(error).partition(" - at `")
        field = where.rpartition("`$")[2].strip("$.`")
        steps = re.findall(r"\[(\d{1,9})\]|(\w+)", field)
        path = tuple(int(index) if index else name for index, name in steps)
        message = f"{field}: {problem}" if field else problem
        return Finding("error", "invalid", message, path, self.subject)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Report a failure to read this document with its file and line."""
        try:
            yield
        except ValueError as error:
            fault = self.fault(error)
            raise InputError(f"{self.place(fault.path)}: {fault}") from None


def decode_text(name: str, data: bytes | bytearray) -> Source:
    try:
        return Source(name, data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: not UTF-8 or UTF-16 text; save it as UTF-8") from None


def read_documents(source: Source) -> Iterator[Document]:
    for document, slips in documents_with_slips(source):
        if slips:
            raise InputError("\n".join(f"{document.place(slip.path)}: {slip}" for slip in slips))
        yield document


def documents_with_slips(source: Source) -> Iterator[tuple[Document, list[Finding]]]:
    """Each document, with its repeated keys and blank values if it is a ClusterPolicy."""
    losses = Losses(NEVER_BLANK) if KIND in source.text else None
    for index, value in enumerate(parse(source.name, source.text, losses)):
        for document in _objects(value, source, index, ()):
            slips = policy_slips(document.body, losses) if losses else ()
            yield document, [structs.replace(slip, subject=document.subject) for slip in slips]


def _objects(value: Any, source: Source, index: int, path: Path) -> Iterator[Document]:
    # Helm prints those two lines above a chart that it has pulled from a registry.
    if value is None or (isinstance(value, dict) and value.keys() <= {"Pulled", "Digest"}):
        return
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from _objects(item, source, index, (*path, position))
    elif source.name.endswith("Chart.yaml"):
        raise InputError(f"{source.name}: this is a Helm chart; give the output of `helm template`")
    elif not isinstance(value, dict) or not isinstance(value.get("kind"), str):
        raise InputError(
            f"{source.name}:{source.line(index, path)}: not a Kubernetes object: it has no kind; "
            "a fragment needs the apiVersion, kind and metadata of the object that it belongs to"
        )
    elif value["kind"].endswith("List") and isinstance(value.get("items"), list):
        # Items of a typed list, such as a PodList, do not repeat their kind.
        kind = value["kind"].removesuffix("List")
        implied = {"apiVersion": value.get("apiVersion", ""), "kind": kind} if kind else {}
        items = [implied | item if isinstance(item, dict) else item for item in value["items"]]
        yield from _objects(items, source, index, (*path, "items"))
    else:
        yield Document(value, source, index, path)
