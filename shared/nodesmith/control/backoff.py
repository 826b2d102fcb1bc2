"""Honours Retry-After across invocations, and across the clusters of a subscription."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from nodesmith.control.arm_errors import ArmError, Fault
from nodesmith.control.documents import Stored
from nodesmith.control.ports import Clock, Store


def retry_time(error: ArmError, now: datetime) -> datetime:
    return now + timedelta(seconds=min(error.retry_after or 60, 3600))


class Backoff:
    def __init__(self, store: Store, clock: Clock, subscription: str) -> None:
        self._store, self._clock = store, clock
        self._name = f"subscriptions/{subscription}/backoff.json"

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Goes around every ARM call."""
        until = Stored(self._store, self._name, datetime).load_if_readable()
        if until and (wait := (until - self._clock.now()).total_seconds()) > 0:
            message = (
                f"the subscription is throttled, so no call is made until {until:%H:%M:%S} UTC"
            )
            raise ArmError(429, message, wait)
        try:
            yield
        except ArmError as error:
            if error.fault is Fault.THROTTLED:
                self.wait_until(retry_time(error, self._clock.now()))
            raise

    def wait_until(self, until: datetime) -> None:
        Stored(self._store, self._name, datetime).update(lambda old: max(old or until, until))
