"""Decodes what an API server sends, so that no one object can fail a list."""

import re
from typing import Any, TypeVar

import msgspec

from nodesmith.control.ports import KubernetesError
from nodesmith.manifests.redacting import redacted
from nodesmith.manifests.unreadable import stand_in

T = TypeVar("T")

# Far below any field that is read.
_DEEPEST = 64
_UP_TO_A_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+([\[\]{}])')


def decode_json(data: bytes | msgspec.Raw, schema: type[T]) -> T:
    """Decode at any depth: the server allows 10,000 levels, and Python a tenth of that."""
    try:
        return msgspec.json.decode(data, type=schema)
    except RecursionError:
        return msgspec.json.decode(_shallow(bytes(data)), type=schema)


def read_object(data: bytes | msgspec.Raw, schema: type[T]) -> T:
    """Return the object, or its stand-in if the schema refuses it."""
    try:
        return decode_json(data, schema)
    except ValueError as error:
        return msgspec.convert(stand_in(read_body(data), schema, error), schema)


def read_body(data: bytes | msgspec.Raw) -> dict[str, Any]:
    try:
        return decode_json(data, dict[str, Any])
    except ValueError as error:
        raise KubernetesError(f"Kubernetes: the answer is not an object: {error}") from None


def dumped(kind: str, api_version: str, data: msgspec.Raw, schema: type[Any]) -> dict[str, Any]:
    """Return the object as a snapshot stores it, which is its stand-in if it cannot be read."""
    body = read_body(data)
    try:
        decode_json(data, schema)
    except ValueError as error:
        body = stand_in(body, schema, error)
    return redacted(kind, api_version, body)


def _shallow(data: bytes) -> bytes:
    parts, depth, start, position = [], 0, 0, 0
    while match := _UP_TO_A_BRACKET.match(data, position):
        position, opens = match.end(), match[1] in b"[{"
        depth += 1 if opens else -1
        if opens and depth == _DEEPEST:
            parts.append(data[start:position])
        elif not opens and depth == _DEEPEST - 1:
            start = position - 1
    # If it was cut short, it stays so.
    return b"".join(parts) + (data[start:] if depth < _DEEPEST else b"")
