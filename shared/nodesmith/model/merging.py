"""JSON merge patches (RFC 7386), in which null removes a field."""

from collections.abc import Iterator, Mapping
from typing import Any


def merged(target: Mapping[str, Any], patch: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(target)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, Mapping):
            result[key] = merged(result.get(key) or {}, value)
        else:
            result[key] = value
    return result


def leaves(patch: Mapping[str, Any]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in patch.items():
        if isinstance(value, Mapping):
            yield from (((key, *path), leaf) for path, leaf in leaves(value))
        else:
            yield (key,), value


def value_at(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def is_applied(patch: Mapping[str, Any], target: Mapping[str, Any]) -> bool:
    """Servers leave out what is false or empty, but a zero is a value."""

    def plain(value: Any) -> Any:
        return None if value is False or value in ([], "") else value

    return all(plain(value_at(target, *path)) == plain(value) for path, value in leaves(patch))
