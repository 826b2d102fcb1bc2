"""YAML or JSON text into documents that know where they came from."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from nodesmith.errors import InputError
from nodesmith.manifests.parsing import json_values, parse
from nodesmith.model.finding import Finding, Path, Subject


@dataclass(frozen=True)
class Source:
    name: str
    text: str

    def line(self, index: int, path: Path) -> int:
        """Of a field in one of the documents, or of as much of the path as is there."""
        if index >= len(self._trees):
            return 1
        offset, node = self._trees[index]
        mark = node.start_mark
        for step in path:
            children: dict[Any, Any] = {}
            if isinstance(node, yaml.MappingNode):
                children = {str(key.value): (key, child) for key, child in node.value}
            elif isinstance(node, yaml.SequenceNode):
                children = {i: (child, child) for i, child in enumerate(node.value)}
            if step not in children:
                break
            start, node = children[step]
            mark = start.start_mark
        return int(offset + mark.line + 1)

    @cached_property
    def _trees(self) -> list[tuple[int, Any]]:
        """Parsing again when a line is wanted is cheaper than keeping one for every value."""
        with suppress(yaml.YAMLError):
            return [(0, tree) for tree in yaml.compose_all(self.text, yaml.CSafeLoader)]
        with suppress(yaml.YAMLError, ValueError):
            return [
                (
                    self.text.count("\n", 0, start),
                    yaml.compose(self.text[start:end], yaml.CSafeLoader),
                )
                for _, start, end in json_values(self.text)
            ]
        return []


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
    def subject(self) -> Subject:
        metadata = self.body.get("metadata")
        own = metadata if isinstance(metadata, dict) else {}
        name = str(own.get("name") or own.get("generateName", "")).rstrip("-")
        return Subject(self.kind, name, str(own.get("namespace", "default")))

    def line(self, path: Path = ()) -> int:
        return self.source.line(self.index, self.path + path)

    def fault(self, error: ValueError) -> Finding:
        problem, _, where = str(error).partition(" - at `")
        field = where.rpartition("`$")[2].strip("$.`")
        steps = re.findall(r"\[(\d+)\]|(\w+)", field)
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
            raise InputError(f"{self.source.name}:{self.line(fault.path)}: {fault}") from None


def decode_text(name: str, data: bytes | bytearray) -> Source:
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return Source(name, data.decode("utf-16" if utf16 else "utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: not UTF-8 or UTF-16 text; save it as UTF-8") from None


def read_documents(source: Source) -> Iterator[Document]:
    for index, value in enumerate(parse(source.name, source.text)):
        yield from _objects(value, source, index, ())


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
