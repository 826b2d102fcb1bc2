"""Shares a subscription's AKS request allowance between its clusters.

AKS gives a subscription one bucket of 60 requests, refilled at one a second. Refreshing what is
merely old draws on a smaller bucket in the store, which leaves the rest for launches and drains.
"""

from contextlib import suppress
from datetime import datetime

from nodesmith.control.documents import Stored
from nodesmith.control.ports import Ports, Superseded
from nodesmith.control.state import Record

# A refresh is usually one request, and two where the list has a second page.
_BURST, _REFRESHES_A_SECOND = 10, 0.3


class Bucket(Record):
    level: float
    at: datetime


def may_refresh(ports: Ports, subscription: str) -> bool:
    now = ports.clock.now()
    stored = Stored(ports.store, f"subscriptions/{subscription}/allowance.json", Bucket)
    bucket = stored.load_if_readable() or Bucket(level=_BURST, at=now)
    earned = max((now - bucket.at).total_seconds(), 0) * _REFRESHES_A_SECOND
    if (level := min(bucket.level + earned, _BURST)) >= 1:
        with suppress(Superseded):  # Another cluster has drawn on it first.
            stored.save(Bucket(level=level - 1, at=now))
            return True
    return False
