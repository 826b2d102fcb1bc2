"""The part of a ClusterPolicy that says when nodes may be disrupted, and how."""

from datetime import timedelta
from typing import Annotated, Literal

from msgspec import Meta, Struct

from nodesmith.model.duration import check_durations, parse_duration

Weekday = Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
WEEKDAYS: tuple[Weekday, ...] = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
AksSchedule = Literal["aksManagedAutoUpgradeSchedule", "aksManagedNodeOSUpgradeSchedule"]


class Strict(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class Window(Strict, frozen=True):
    """Times and zones are checked where they are used: a bad one must not stop provisioning."""

    start: str
    # No later than `start` means the next day.
    end: str
    days: tuple[str, ...] = WEEKDAYS
    time_zone: str = "UTC"


class Freeze(Strict, frozen=True):
    # Each is a date, which stands for that whole day, or a date and a time.
    start: str
    end: str
    time_zone: str = "UTC"
    reason: str = ""


class Maintenance(Strict, frozen=True):
    windows: Annotated[tuple[Window, ...], Meta(max_length=50)] = ()
    freezes: Annotated[tuple[Freeze, ...], Meta(max_length=200)] = ()
    aks_schedule: AksSchedule | None = None


class HandedOver(Strict, frozen=True):
    agent_pool: Annotated[str, Meta(pattern=r"^[a-z][a-z0-9]{0,11}\Z")]
    # Whose disruption settings and budgets apply to its nodes.
    node_pool: str = "default"


class Disruption(Strict, frozen=True):
    spot_to_spot: bool = False
    min_saving_percent: Annotated[float, Meta(ge=0, le=100)] = 5.0
    payback: str = "6h"
    min_node_age: str = "15m"
    moves_per_pod_per_day: Annotated[int, Meta(ge=0, le=10_000)] = 6
    # What becomes of a workload's only replica where no second copy may run beside it.
    only_replica: Literal["restart", "keep"] = "restart"
    drain_deadline: str = "15m"
    load_balancer_delay: str = "30s"
    canary: str = "5m"
    max_extra_cost_percent: Annotated[float, Meta(ge=0, le=1e6)] = 25.0
    expiry_ignores_windows: bool = False
    repair: bool = True
    node_image: Literal["latest", "pinned"] = "latest"
    image_snapshot_id: str = ""
    retired_node_pools: tuple[str, ...] = ()
    handed_over: tuple[HandedOver, ...] = ()
    rebalance: Literal["on-request", "in-windows"] = "on-request"
    # Removing an empty node restarts no pod, so by default it needs no window.
    empty_nodes_wait_for_windows: bool = False

    def __post_init__(self) -> None:
        check_durations(
            ("payback", self.payback, "1m", "8760h"),
            ("minNodeAge", self.min_node_age, "0s", "8760h"),
            ("drainDeadline", self.drain_deadline, "10s", "24h"),
            ("loadBalancerDelay", self.load_balancer_delay, "0s", "5m"),
            ("canary", self.canary, "0s", "6h"),
        )
        if self.image_snapshot_id and self.node_image != "pinned":
            raise ValueError("imageSnapshotId needs nodeImage: pinned")

    @property
    def least_age(self) -> timedelta:
        return parse_duration(self.min_node_age)


class AksWindow(Struct, frozen=True, rename="camel"):
    """One of a cluster's planned-maintenance schedules, as ARM gives it."""

    schedule: dict[str, dict[str, str | int]]
    start_time: str
    duration_hours: int
    utc_offset: str = "+00:00"
    start_date: str = ""
    not_allowed_dates: tuple[dict[str, str], ...] = ()
