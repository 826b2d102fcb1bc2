"""YAML or JSON text into plain values, within limits and without nulls.

Kubernetes reads a null field as an absent one, and templates leave many.
"""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

import yaml

from nodesmith.errors import InputError
from nodesmith.model.phrases import abridged

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 5_000_000
# An alias of a long text stands for one more value for each so many characters.
_CHARACTERS_IN_A_VALUE = 32

_NOT_SPACE = re.compile(r"\S")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)", re.IGNORECASE)
_LONGEST_NUMBER = 400
_TAG = "tag:yaml.org,2002:"
_NO_KEY, _MERGE = object(), object()
_NO_COMMENT = "`//` does not start a comment"
_CAUSES = {
    "^```": "remove the Markdown fence",
    "\xa0": "replace the no-break space with a plain one",
    r"^\s*//": _NO_COMMENT,
    r"^ *\t": "check the indentation, which takes spaces and no tabs",
}
_TOO_DEEP = f"nested deeper than {MAX_DEPTH} levels"


class Loss(NamedTuple):
    # None for an entry of a list.
    key: str | None
    how: Literal["repeated", "null", "empty"]
    # What a repeated key replaced.
    earlier: Any = None


class Losses:
    """The nulls and repeated keys of a text, which its values no longer show."""

    def __init__(self, keys: frozenset[str]) -> None:
        """A dump is full of nulls, so only those of `keys` are noted."""
        self.keys = keys
        # The collection is held too, so that no other is given its id.
        self._by_id: dict[int, tuple[object, dict[object, Loss]]] = {}

    def add(self, collection: object, loss: Loss) -> None:
        own = self._by_id.setdefault(id(collection), (collection, {}))[1]
        own.setdefault((loss.key, loss.how), loss)

    def of(self, collection: object) -> list[Loss]:
        return list(found[1].values()) if (found := self._by_id.get(id(collection))) else []


def parse(name: str, text: str, losses: Losses | None = None) -> list[Any]:
    """One value for each document. Filling in `losses` takes a little longer."""
    with suppress(MemoryError):  # Leaving the block frees what has been built.
        return _documents(name, text, losses)
    raise InputError(f"{name}: there is not enough memory to read it")


def _documents(name: str, text: str, losses: Losses | None) -> list[Any]:
    if comment := re.match(r"\s*//", text):  # YAML would take it for the start of a key.
        line = comment[0].count("\n") + 1
        raise InputError(f"{name}:{line}: not valid YAML or JSON: {_NO_COMMENT}")
    if looks_like_json(text):
        # Much faster on a large dump. YAML reads whatever this cannot, and locates errors.
        with suppress(ValueError, RecursionError):
            values = list(_json_values(text, losses))
            if is_too_deep(values):
                raise InputError(f"{name}: {_TOO_DEEP}")
            _refuse_half_characters(name, text)
            return values
    try:
        values = _YamlBuilder(losses).documents(text)
        # Aliases can nest values deeper than the text does.
        if "*" in text and is_too_deep(values):
            raise InputError(f"{name}: {_TOO_DEEP}")
        return values
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{name}:{mark.line + 1}:{mark.column + 1}" if mark else name
        if isinstance(error, _Refused):
            raise InputError(f"{place}: {abridged(str(error.problem))}") from None
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and has a limit too.
            raise InputError(f"{place}: {_TOO_DEEP}") from None
        hint = _likely_cause(text, mark.line if mark else 0)
        raise InputError(f"{place}: not valid YAML or JSON: {error.problem}; {hint}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InputError(f"{name}:{line}: not valid YAML: {str(error).splitlines()[0]}") from None
    except UnicodeError as error:
        raise InputError(f"{name}: not valid YAML: a tag is not UTF-8: {error}") from None


def looks_like_json(text: str) -> bool:
    return bool(re.match(r"\s*[{\[]", text))


def _refuse_half_characters(name: str, text: str) -> None:
    """JSON can spell them, and nothing can print or store them."""
    for escape in _ESCAPE.finditer(text) if _SURROGATE.search(text) else ():
        if escape[1]:
            line = text.count("\n", 0, escape.start()) + 1
            raise InputError(f"{name}:{line}: {escape[0]} is half of a character; remove it")


def _likely_cause(text: str, line: int) -> str:
    """The parser often notices a line after the fault."""
    nearby = "\n".join(text.split("\n", line + 1)[max(line - 1, 0) : line + 1])
    causes = (cause for pattern, cause in _CAUSES.items() if re.search(pattern, nearby, re.M))
    return next(causes, "render the chart first" if "{{" in text else "check the indentation")


def _json_values(text: str, losses: Losses | None) -> Iterator[Any]:
    """jq prints one after another, and kubectl takes that."""
    decoder = json.JSONDecoder(
        object_hook=_without_nulls,
        object_pairs_hook=partial(_noting, losses) if losses else None,
        parse_int=_integer,
        parse_float=_number,
        parse_constant=str,
    )
    position = 0
    while start := _NOT_SPACE.search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        yield value


def _integer(written: str) -> int | str:
    """As in YAML, so that what `convert` writes from JSON reads back the same."""
    return int(written) if len(written) <= _LONGEST_NUMBER else written


def _number(written: str, value: float | None = None) -> int | float | str:
    """kubectl sends 3.0 as 3. What JSON cannot hold stays text, which no numeric field takes."""
    if not math.isfinite(number := float(written) if value is None else value):
        return written
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in fields.items() if v is not None} if None in fields.values() else fields


def _noting(losses: Losses, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        seen: dict[str, Any] = {}
        for key, value in pairs:
            if key in seen:
                losses.add(fields, Loss(key, "repeated", seen[key]))
            seen[key] = value
    if None in fields.values():
        for key in [key for key, value in fields.items() if value is None]:
            del fields[key]
            if key in losses.keys:
                losses.add(fields, Loss(key, "null"))
    return fields


def is_too_deep(values: list[Any]) -> bool:
    level: list[Any] = [values]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    return bool(level)


class _Refused(yaml.MarkedYAMLError):
    """The text is YAML, but not what a manifest may be."""


@dataclass(slots=True)
class _Open:
    """A collection whose end is yet to come."""

    value: Any
    anchor: str | None
    values_before: int
    key: Any = _NO_KEY
    # The keys so far, without those that `<<` brought. Only where losses are noted.
    written: dict[Any, Any] | None = None


class _YamlBuilder:
    """Builds values straight from libyaml's events.

    PyYAML's own loader takes five times the time and memory on a cluster's dump, recurses in C
    without a limit, and does not count what an alias stands for.
    """

    def __init__(self, losses: Losses | None) -> None:
        self._losses = losses
        self._open = [_Open([], None, 0)]
        self._anchors: dict[str | None, tuple[Any, int]] = {}
        self._values = self._aliased = 0

    def documents(self, text: str) -> list[Any]:
        parser: Any = yaml.CSafeLoader(text)
        while event := parser.get_event():
            kind: object = event.__class__
            self._values += 1
            if kind is yaml.ScalarEvent:
                self._values += (extra := len(event.value) // _CHARACTERS_IN_A_VALUE)
                self._add(scalar_of(event), event.anchor, 1 + extra, event)
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                value: Any = {} if kind is yaml.MappingStartEvent else []
                self._open.append(_Open(value, event.anchor, self._values))
                if len(self._open) > MAX_DEPTH + 1:
                    raise _Refused(problem=_TOO_DEEP, problem_mark=event.start_mark)
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                done = self._open.pop()
                self._add(done.value, done.anchor, self._values - done.values_before, event)
            elif kind is yaml.AliasEvent:
                self._add(self._aliased_value(event), None, 0, event)
        documents: list[Any] = self._open[0].value
        return documents

    def _aliased_value(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            problem = f"*{event.anchor} is used before it is defined; aliases only look back"
            raise _Refused(problem=problem, problem_mark=event.start_mark)
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            problem = f"its aliases stand for more than {MAX_ALIASED_VALUES:,} values"
            raise _Refused(problem=problem, problem_mark=event.start_mark)
        return value

    def _add(self, value: Any, anchor: str | None, size: int, event: Any) -> None:
        if anchor:
            self._anchors[anchor] = value, size
        parent = self._open[-1]
        if type(parent.value) is list:
            if value is not None or len(self._open) == 1:
                parent.value.append(value)
            elif self._losses:
                self._losses.add(parent.value, Loss(None, "null"))
        elif parent.key is _NO_KEY:
            if type(value) is dict or type(value) is list:
                problem = "a key is not plain text; if this is a template, render the chart first"
                raise _Refused(problem=problem, problem_mark=event.start_mark)
            # As kubectl does on the way to JSON.
            parent.key = _MERGE if value == "<<" else str(getattr(event, "value", value))
        else:
            key, parent.key = parent.key, _NO_KEY
            if self._losses:
                _note(self._losses, parent, key, value, event)
            if key is _MERGE:
                _merge(parent.value, value, event)
            elif value is None:
                parent.value.pop(key, None)
            else:
                parent.value[key] = value


def _note(losses: Losses, parent: _Open, key: Any, value: Any, event: Any) -> None:
    written = parent.written = parent.written or {}
    if key in written:
        losses.add(parent.value, Loss("<<" if key is _MERGE else key, "repeated", written[key]))
    elif key is _MERGE:
        for source in value if type(value) is list else [value]:
            for loss in losses.of(source):
                losses.add(parent.value, loss)
    elif value is None and key in losses.keys:
        losses.add(parent.value, Loss(key, "null" if getattr(event, "value", "") else "empty"))
    written[key] = value


def _merge(target: dict[str, Any], sources: Any, event: Any) -> None:
    for source in sources if type(sources) is list else [sources]:
        if type(source) is not dict:
            raise _Refused(problem="`<<` takes mappings", problem_mark=event.start_mark)
        target.update({key: value for key, value in source.items() if key not in target})


_resolver, _constructor = yaml.resolver.Resolver(), yaml.constructor.SafeConstructor()


def scalar_of(event: Any) -> Any:
    plain = event.implicit[0] or event.tag not in (None, "!", _TAG + "str")
    return _scalar(event.value) if plain and len(event.value) <= _LONGEST_NUMBER else event.value


@lru_cache(maxsize=65536)
def _scalar(text: str) -> Any:
    """Dates and `12:30` stay the strings that Kubernetes takes them for."""
    tag = _resolver.resolve(yaml.ScalarNode, text, (True, False))
    if tag.removeprefix(_TAG) not in ("null", "bool", "int", "float") or ":" in text:
        return text
    try:
        value = _constructor.yaml_constructors[tag](_constructor, yaml.ScalarNode(tag, text))
    except (ValueError, LookupError):  # PyYAML takes the likes of `0x_` for numbers.
        return text
    return _number(text, value) if isinstance(value, float) else value
