"""Versioned JSON documents in the store. docs/architecture.md lists them."""

from collections.abc import Callable
from typing import Generic, TypeVar

import msgspec

from nodesmith.control.ports import Store, StoreError, Superseded

T = TypeVar("T")

FORMAT_VERSION = 1
_UPDATE_TRIES = 8


class _Envelope(msgspec.Struct):
    version: int
    data: msgspec.Raw


class Stored(Generic[T]):
    """One blob. A save fails if the blob has changed since this object last read or wrote it."""

    def __init__(self, store: Store, name: str, kind: type[T]) -> None:
        self._store, self._name, self._kind = store, name, kind
        self._etag: str | None = None
        self._content = b""

    def load(self) -> T | None:
        blob = self._store.read(self._name)
        self._content, self._etag = blob or (b"", None)
        if blob is None:
            return None
        try:
            envelope = msgspec.json.decode(blob.data, type=_Envelope)
            if envelope.version > FORMAT_VERSION:
                raise UnreadableError(
                    f"{self._name} has format {envelope.version}, from a newer nodesmith; upgrade"
                )
            return msgspec.json.decode(envelope.data, type=self._kind)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise UnreadableError(f"{self._name} is unreadable: {error}") from None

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
        content = msgspec.json.encode({"version": FORMAT_VERSION, "data": value})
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


class UnreadableError(StoreError):
    """The blob is corrupt, or has a format that this version does not know."""
