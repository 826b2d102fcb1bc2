"""Versioned JSON documents in the store. docs/reference/formats.md lists them."""

import codecs
import re
from collections.abc import Callable
from datetime import datetime
from typing import Generic, TypeVar

import msgspec

from nodesmith.control.ports import Store, StoreError, Superseded
from nodesmith.model.phrases import abridged

T = TypeVar("T")

FORMAT_VERSION = 1
_UPDATE_TRIES = 8
_WAY_OUT = "see docs/runbooks.md#mend-unreadable-state"
_ZONELESS = re.compile(rb':\d\d:\d\d(?:\.\d+)?"')


class _Envelope(msgspec.Struct):
    version: int
    # Optional, so that a later format is known as one whatever else it holds.
    data: msgspec.Raw = msgspec.Raw()


class Stored(Generic[T]):
    """One blob. A save fails if the blob has changed since this object last read or wrote it."""

    def __init__(
        self,
        store: Store,
        name: str,
        kind: type[T],
        decode: Callable[[msgspec.Raw], T] | None = None,
        encode: Callable[[T], object] = lambda value: value,
    ) -> None:
        """`decode` and `encode` are for a kind that is not stored just as it is."""
        self._store, self._name, self._encode = store, name, encode
        self._decode = decode or (lambda data: msgspec.json.decode(data, type=kind))
        self._etag: str | None = None
        self._content = b""

    def load(self) -> T | None:
        blob = self._store.read(self._name)
        self._content, self._etag = blob or (b"", None)
        if blob is None:
            return None
        try:
            return self._decoded(blob.data)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            problem = f"{self._name} is unreadable: {abridged(str(error))}; {_WAY_OUT}"
            raise UnreadableError(problem) from None

    def _decoded(self, content: bytes) -> T:
        """A blob that was mended by hand can have a byte order mark, or a time with no zone."""
        envelope = msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=_Envelope)
        if envelope.version > FORMAT_VERSION:
            raise UnreadableError(
                f"{self._name} has format {envelope.version}, from a newer nodesmith; upgrade"
            )
        if envelope.version < 1:
            raise ValueError(f"there is no format {envelope.version}")
        if not envelope.data:
            raise ValueError("it has no `data`")
        value = self._decode(envelope.data)
        if _ZONELESS.search(content):  # Spares the walk, which costs more than decoding.
            _check_zones(msgspec.to_builtins(value, builtin_types=(datetime,)))
        return value

    @property
    def exists(self) -> bool:
        """As far as this object has seen."""
        return self._etag is not None

    def load_if_readable(self) -> T | None:
        """For what can be made again: the next save then replaces it."""
        try:
            return self.load()
        except UnreadableError:
            return None

    def save(self, value: T) -> None:
        content = msgspec.json.encode({"version": FORMAT_VERSION, "data": self._encode(value)})
        if content != self._content:
            self._etag = self._store.write(self._name, content, self._etag)
            self._content = content

    def update(self, change: Callable[[T | None], T], strict: bool = False) -> T:
        """For blobs with many writers. Unless `strict`, an unreadable one is taken as absent."""
        for _ in range(_UPDATE_TRIES):
            value = change(self.load() if strict else self.load_if_readable())
            try:
                self.save(value)
            except Superseded:
                continue
            return value
        raise Superseded(f"{self._name} keeps being changed by others; try again")

    def replace(self, value: T) -> None:
        self.update(lambda _: value)


def _check_zones(value: object) -> None:
    if isinstance(value, datetime) and value.tzinfo is None:
        raise ValueError(f"the time {value.isoformat()} has no zone")
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            _check_zones(each)


class UnreadableError(StoreError):
    """The blob is corrupt, or has a format that this version does not know."""
