"""Holds an object's fields against a complete schema, to find or mend their spelling."""

import difflib
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

from msgspec import Struct, inspect, structs

from nodesmith.model.finding import Finding, Path, dotted

_type_info = cache(inspect.type_info)


def field_names(schema: type[Struct]) -> list[str]:
    """As manifests spell them."""
    return [field.encode_name for field in structs.fields(schema)]


def closest(name: str, known: Collection[str]) -> str:
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.75)
    return by_lower_case[close[0]] if close else ""


def outside(value: dict[Any, Any], known: Collection[str], path: Path) -> Iterator[Finding]:
    """A field that resembles none may be of a later Kubernetes, so it is only a warning."""
    for name in (str(name) for name in value if name not in known):
        meant = closest(name, known)
        hint = f" (did you mean {meant}?)" if meant else ""
        message = f"{dotted((*path, name))} is not a known field and has no effect{hint}"
        yield Finding("error" if meant else "warning", "unknown-field", message, (*path, name))


def unknown_fields(value: Any, schema: type, path: Path) -> Iterator[Finding]:
    for mapping, fields, place in _mappings(value, _type_info(schema), path):
        yield from outside(mapping, fields, place)


def corrected(path: Path, fault: str, form: str) -> Finding:
    return Finding("warning", "corrected", f"{dotted(path)} {fault}; read as `{form}`", path)


def faulty(path: Path, problem: str) -> ValueError:
    """In the form of msgspec's own errors, so that it is given a line in the same way."""
    return ValueError(f"{problem} - at `$.{dotted(path)}`")


def mend_case(value: Any, schema: type, path: Path) -> Iterator[Finding]:
    """Puts right the case of field names and of enumerated values, in place."""
    for mapping, fields, place in _mappings(value, _type_info(schema), path):
        for name in list(mapping):
            right = in_right_case(name, fields)
            if right and right not in mapping:
                mapping[right] = mapping.pop(name)
                yield corrected((*place, name), "has the wrong case", right)
        for name in [name for name in mapping if name in fields]:
            if choices := _choices(fields[name]):
                yield from _mend_choice(mapping, name, choices, (*place, name))


def in_right_case(text: object, choices: Collection[str]) -> str:
    return next((choice for choice in choices if choice.lower() == str(text).lower()), "")


def _mend_choice(owner: Any, key: str | int, choices: list[str], path: Path) -> Iterator[Finding]:
    written = owner[key]
    if isinstance(written, list):
        for index in range(len(written)):
            yield from _mend_choice(written, index, choices, (*path, index))
    elif written not in choices:
        if not (right := in_right_case(written, choices)):
            raise faulty(path, f"{written!r} is none of {', '.join(choices)}; choose one")
        owner[key] = right
        yield corrected(path, f"is {written}, in the wrong case", right)


def _choices(schema: inspect.Type) -> list[str]:
    if isinstance(schema, inspect.UnionType):
        return [choice for option in schema.types for choice in _choices(option)]
    if isinstance(schema, inspect.VarTupleType):
        return _choices(schema.item_type)
    return list(map(str, schema.values)) if isinstance(schema, inspect.LiteralType) else []


def _mappings(
    value: Any, schema: inspect.Type, path: Path
) -> Iterator[tuple[dict[Any, Any], dict[str, inspect.Type], Path]]:
    """Parents come first, and may be changed before their children are visited."""
    if isinstance(schema, inspect.UnionType):
        for option in schema.types:
            yield from _mappings(value, option, path)
    elif isinstance(schema, inspect.VarTupleType) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _mappings(item, schema.item_type, (*path, index))
    elif isinstance(schema, inspect.StructType) and isinstance(value, dict):
        fields = {field.encode_name: field.type for field in schema.fields}
        yield value, fields, path
        for name in [name for name in value if name in fields]:
            yield from _mappings(value[name], fields[name], (*path, name))
