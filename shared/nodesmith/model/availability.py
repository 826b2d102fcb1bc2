"""What decides whether a pod can be moved unnoticed: its PDBs, its Services, its Deployment."""

from collections.abc import Mapping

from msgspec import Struct

from nodesmith.model.topology import PodSelector

# Among a Service's endpoints, for those of an EndpointSlice that cannot be read.
ANY_POD = "*"


class PodBudget(Struct, frozen=True):
    """A PodDisruptionBudget."""

    key: str
    pods: PodSelector
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    lets_unready_go: bool = False
    # By its status. None for one that has none, as in a manifest.
    allowed: int | None = None


class Service(Struct, frozen=True):
    namespace: str
    name: str
    selector: Mapping[str, str]
    load_balancer: bool = False
