"""Blob storage in memory, with its ETags and leases."""

import threading
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count

from nodesmith.control.ports import Blob, Clock, Superseded


class MemoryStore:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.blobs: dict[str, Blob] = {}
        self.leases: dict[str, MemoryLease] = {}
        self.lock = threading.Lock()
        self._versions = count(1)

    def read(self, name: str) -> Blob | None:
        return self.blobs.get(name)

    def write(self, name: str, data: bytes, etag: str | None) -> str:
        with self.lock:
            current = self.blobs.get(name)
            if etag != (current.etag if current else None):
                raise Superseded(f"Could not write {name}: another run got there first.")
            self.blobs[name] = Blob(data, str(next(self._versions)))
            return self.blobs[name].etag

    def names(self, prefix: str) -> list[str]:
        return sorted(name for name in list(self.blobs) if name.startswith(prefix))

    def delete(self, name: str) -> None:
        self.blobs.pop(name, None)

    def lease(self, name: str, seconds: int) -> "MemoryLease | None":
        with self.lock:
            now, current = self.clock.now(), self.leases.get(name)
            if current and now < current.renewed_at + current.duration:
                return None
            self.leases[name] = MemoryLease(self, name, timedelta(seconds=seconds), now)
            return self.leases[name]


@dataclass
class MemoryLease:
    store: MemoryStore
    name: str
    duration: timedelta
    renewed_at: datetime

    def renew(self) -> None:
        """As in Azure, an expired lease can be renewed until somebody else takes it."""
        with self.store.lock:
            self._check_holder()
            self.renewed_at = self.store.clock.now()

    def release(self) -> None:
        with self.store.lock:
            self._check_holder()
            del self.store.leases[self.name]

    def _check_holder(self) -> None:
        if self.store.leases.get(self.name) is not self:
            raise Superseded("Could not keep the lease: another run got there first.")
