"""Containers, and what they add up to."""

from collections.abc import Iterable, Mapping

from msgspec import field

from nodesmith.manifests.schema import Moment, Quantities, Schema, check_quantities
from nodesmith.model.quantity import Resources, parse_resources, total
from nodesmith.model.topology import HostPort


class ResourceRequirements(Schema, frozen=True):
    requests: Quantities = {}
    limits: Quantities = {}

    def __post_init__(self) -> None:
        check_quantities(self.requests, self.limits)

    def effective(self) -> dict[str, int]:
        """The API server turns a limit without a request into the request."""
        return parse_resources(self.limits | self.requests)


class Port(Schema, frozen=True):
    container_port: int = 0
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(default="", name="hostIP")


class Mount(Schema, frozen=True):
    name: str = ""
    mount_path: str = ""
    read_only: bool = False


class Container(Schema, frozen=True):
    name: str = ""
    resources: ResourceRequirements = ResourceRequirements()
    restart_policy: str = ""
    ports: tuple[Port, ...] = ()
    volume_mounts: tuple[Mount, ...] = ()

    @property
    def is_sidecar(self) -> bool:
        """If it is among the init containers."""
        return self.restart_policy == "Always"

    def host_ports(self, host_network: bool) -> Iterable[HostPort]:
        for port in self.ports:
            if number := port.host_port or (port.container_port if host_network else 0):
                address = "" if port.host_ip in ("0.0.0.0", "::") else port.host_ip
                yield HostPort(number, port.protocol or "TCP", address)


class Termination(Schema, frozen=True):
    reason: str = ""
    finished_at: Moment = None


class ContainerState(Schema, frozen=True):
    terminated: Termination | None = None


class ContainerStatus(Schema, frozen=True):
    name: str = ""
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    allocated_resources: Quantities = {}
    resources: ResourceRequirements = ResourceRequirements()

    def __post_init__(self) -> None:
        check_quantities(self.allocated_resources)

    @property
    def oom_kill(self) -> Termination | None:
        ends = (self.state.terminated, self.last_state.terminated)
        return next((end for end in ends if end and end.reason == "OOMKilled"), None)

    def held(self) -> dict[str, int]:
        return most(map(parse_resources, (self.allocated_resources, self.resources.requests)))


def most(amounts: Iterable[Resources]) -> dict[str, int]:
    highest: dict[str, int] = {}
    for resources in amounts:
        for name, amount in resources.items():
            highest[name] = max(amount, highest.get(name, 0))
    return highest


def peak_requests(
    init_containers: Iterable[Container],
    containers: Iterable[Container],
    held: Mapping[str, Resources],
    resize_refused: bool,
) -> dict[str, int]:
    """The most that a pod holds at once: while it starts, or once it runs.

    `held` is what the kubelet has given each container, which differs during a resize.
    """

    def asked(container: Container) -> Resources:
        desired = container.resources.effective()
        if not (given := held.get(container.name)):
            return desired
        return given if resize_refused else most([desired, given])

    sidecars: dict[str, int] = {}
    moments = []
    for container in init_containers:
        moments.append(total([sidecars, asked(container)]))
        if container.is_sidecar:
            sidecars = moments[-1]
    return most([*moments, total([sidecars, *map(asked, containers)])])
