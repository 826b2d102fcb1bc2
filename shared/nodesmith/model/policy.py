"""The ClusterPolicy: what nodesmith may do to one cluster. It is both a manifest and a blob."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from nodesmith.model.catalog import parse_size_name
from nodesmith.model.duration import check_durations
from nodesmith.model.maintenance import Disruption, Maintenance, Strict

_CLUSTER_ID = re.compile(
    r"/subscriptions/([0-9a-f-]{36})/resourcegroups/([-\w.()]{0,89}[-\w()])"
    r"/providers/microsoft\.containerservice/managedclusters/([a-z0-9][-\w]{0,62})",
    re.IGNORECASE,
)


class ClusterId(Struct, frozen=True):
    """Lower case throughout, because ARM varies the case of one and the same id."""

    subscription: str
    resource_group: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "ClusterId":
        match = _CLUSTER_ID.fullmatch(text)
        if not match:
            raise ValueError(
                f"{text!r} is not the resource id of an AKS cluster; "
                "`az aks show -g GROUP -n NAME --query id` prints it"
            )
        return cls(*(part.lower() for part in match.groups()))

    @property
    def key(self) -> str:
        return f"{self.subscription}/{self.resource_group}/{self.name}"

    def __str__(self) -> str:
        return (
            f"/subscriptions/{self.subscription}/resourceGroups/{self.resource_group}"
            f"/providers/Microsoft.ContainerService/managedClusters/{self.name}"
        )


class Ceilings(Strict, frozen=True):
    launches_per_hour: Annotated[int, Meta(ge=0, le=100_000)] = 200
    usd_per_hour: Annotated[float, Meta(ge=0, le=1e9)] = 100.0


_Percent = Annotated[float, Meta(ge=0, lt=100)]


class Reservation(Strict, frozen=True):
    vm_size: str
    count: Annotated[int, Meta(ge=0, le=100_000)]
    # It covers any size of the family, by vCPUs.
    size_flexibility: bool = True

    def __post_init__(self) -> None:
        parse_size_name(self.vm_size)


class SavingsPlan(Strict, frozen=True):
    usd_per_hour: Annotated[float, Meta(ge=0, le=1e9)]
    discount_percent: _Percent


class Prices(Strict, frozen=True):
    """What this cluster's owner pays, where that is not the list price."""

    discount_percent: _Percent = 0
    reservations: tuple[Reservation, ...] = ()
    savings_plans: tuple[SavingsPlan, ...] = ()


class Rightsizing(Strict, frozen=True):
    min_history: str = "168h"
    margin_percent: Annotated[float, Meta(ge=0, le=1000)] = 15.0
    min_change_percent: Annotated[float, Meta(ge=0, le=100)] = 10.0
    # How long a workload is watched after a change, and the change undone if it suffers.
    watch: str = "24h"

    def __post_init__(self) -> None:
        check_durations(
            ("minHistory", self.min_history, "10s", "2160h"), ("watch", self.watch, "10s", "720h")
        )


Mode = Literal["observe", "provision", "assist"]


class PolicySpec(Strict, frozen=True):
    cluster_id: str
    mode: Mode = "observe"
    # The stop switch: nothing is removed, and capacity is still added.
    paused: bool | None = None
    ceilings: Ceilings = Ceilings()
    prices: Prices = Prices()
    # How pods are guided to the nodes that were bought for them.
    landing: Literal["tolerate", "nominate", "none"] = "tolerate"
    maintenance: Maintenance = Maintenance()
    disruption: Disruption = Disruption()
    rightsizing: Rightsizing = Rightsizing()

    def __post_init__(self) -> None:
        ClusterId.parse(self.cluster_id)

    @property
    def guides_pods(self) -> bool:
        return self.mode == "provision" and self.landing != "none"


class PolicyMetadata(Strict, frozen=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][-A-Za-z0-9_.]*\Z", max_length=63)]
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class ClusterPolicy(Strict, frozen=True):
    api_version: Literal["nodesmith.io/v1"]
    kind: Literal["ClusterPolicy"]
    metadata: PolicyMetadata
    spec: PolicySpec

    @property
    def cluster(self) -> ClusterId:
        return ClusterId.parse(self.spec.cluster_id)
