"""The token buckets of AKS and of ARM."""

import math
from datetime import datetime

from nodesmith.sandbox.arm.replies import ArmRefused, Refused

# For each handler: the burst, and the tokens added each second.
_AKS_BUCKETS = {
    "PutAgentPoolHandler.PUT": (20, 1 / 60),
    "PutManagedClusterHandler.PUT": (20, 1 / 60),
    "GetManagedClusterHandler.GET": (60, 1.0),
    "GetOperationStatusHandler.GET": (200, 2.0),
    "Default": (60, 1.0),
}
_ARM_BUCKETS = {"reads": (250, 25.0), "writes": (200, 10.0)}


class Throttle:
    def __init__(self) -> None:
        self._levels: dict[tuple[str, str], tuple[float, datetime]] = {}
        self.subscription_blocked_until: datetime | None = None

    def pass_arm(self, method: str, now: datetime) -> None:
        kind = "reads" if method == "GET" else "writes"
        blocked = self.subscription_blocked_until
        wait = math.ceil((blocked - now).total_seconds()) if blocked and blocked > now else 0
        if wait := wait or self._take((kind, ""), _ARM_BUCKETS[kind], now):
            message = f"Too many {kind} in this subscription. Try again after {wait} seconds."
            raise ArmRefused(429, "SubscriptionRequestsThrottled", message, wait)

    def pass_aks(self, handler: str, scope: str, now: datetime) -> None:
        if wait := self._take((handler, scope), _AKS_BUCKETS[handler], now):
            message = f"The {handler} request limit has been exceeded, retry in {wait} seconds."
            raise Refused(429, "Throttled", message, wait)

    def drain(self, handler: str, scope: str, now: datetime) -> None:
        self._levels[handler, scope] = (0, now)

    def _take(self, key: tuple[str, str], bucket: tuple[int, float], now: datetime) -> int:
        """The seconds to wait, or 0 if there was a token."""
        burst, rate = bucket
        level, at = self._levels.get(key, (burst, now))
        level = min(burst, level + (now - at).total_seconds() * rate)
        if level < 1:
            return math.ceil((1 - level) / rate)
        self._levels[key] = (level - 1, now)
        return 0
