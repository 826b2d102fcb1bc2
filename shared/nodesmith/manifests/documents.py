"""YAML or JSON text into documents that know where they came from."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import yaml

from nodesmith.errors import InputError
from nodesmith.model.finding import Finding, Path, Subject

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 5_000_000

_NOT_SPACE = re.compile(r"\S")


class _Loader(yaml.CSafeLoader):
    """Keeps dates and `=` as the strings that Kubernetes takes them for."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)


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
            return [(0, tree) for tree in yaml.compose_all(self.text, _Loader)]
        with suppress(yaml.YAMLError, ValueError):
            return [
                (self.text.count("\n", 0, start), yaml.compose(self.text[start:end], _Loader))
                for _, start, end in _json_values(self.text)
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


def decode_text(name: str, data: bytes) -> Source:
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return Source(name, data.decode("utf-16" if utf16 else "utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}:{line}: not UTF-8 or UTF-16 text; save it as UTF-8") from None


def read_documents(source: Source) -> Iterator[Document]:
    for index, value in enumerate(_parse(source)):
        yield from _objects(_without_nulls(value, source), source, index, ())


def _parse(source: Source) -> list[Any]:
    if source.text.lstrip().startswith(("{", "[")):
        # Much faster on a large dump. YAML reads whatever this cannot, and locates errors.
        with suppress(ValueError, RecursionError):
            return [value for value, _, _ in _json_values(source.text)]
    try:
        _check_limits(source)
        return list(yaml.load_all(source.text, _Loader))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{source.name}:{mark.line + 1}:{mark.column + 1}" if mark else source.name
        hint = "render the chart first" if "{{" in source.text else "check the indentation"
        raise InputError(f"{place}: not valid YAML or JSON: {error.problem}; {hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source.name}: not valid YAML: {str(error).splitlines()[0]}") from None


def _json_values(text: str) -> Iterator[tuple[Any, int, int]]:
    """jq prints one value after another, and kubectl takes that."""
    decoder, position = json.JSONDecoder(), 0
    while start := _NOT_SPACE.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        yield value, start.start(), position


def _check_limits(source: Source) -> None:
    """Walk the events first: libyaml recurses in C, and an alias can stand for any amount."""
    open_collections: list[tuple[str | None, int]] = []
    anchor_sizes: dict[str | None, int] = {}
    values = aliased = 0
    for event in yaml.parse(source.text, _Loader):
        values += 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            anchor_sizes[event.anchor] = MAX_ALIASED_VALUES + 1  # Endless, if it holds itself.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            anchor_sizes[anchor] = values - start
        elif isinstance(event, yaml.AliasEvent):
            values += anchor_sizes.get(event.anchor, 1)
            aliased += anchor_sizes.get(event.anchor, 1)
        if len(open_collections) > MAX_DEPTH or aliased > MAX_ALIASED_VALUES:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise InputError(
                f"{source.name}:{line}: nested deeper than {MAX_DEPTH} "
                f"levels, or its aliases stand for more than {MAX_ALIASED_VALUES:,} values"
            )


def _without_nulls(value: Any, source: Source, depth: int = 0) -> Any:
    """Kubernetes reads a null field as an absent one, and templates leave many."""
    if depth > MAX_DEPTH:
        raise InputError(f"{source.name}: nested deeper than {MAX_DEPTH} levels")
    if isinstance(value, dict):
        return {k: _without_nulls(v, source, depth + 1) for k, v in value.items() if v is not None}
    if isinstance(value, list):
        return [_without_nulls(item, source, depth + 1) for item in value if item is not None]
    return value


def _objects(value: Any, source: Source, index: int, path: Path) -> Iterator[Document]:
    if value is None or value == {}:
        return
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from _objects(item, source, index, (*path, position))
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
