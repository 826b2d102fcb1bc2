"""Host ports: two pods on a node cannot have the same one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from nodesmith.model.labels import HOSTNAME
from nodesmith.model.topology import HostPort
from nodesmith.scheduling.anti_affinity import Exclusion
from nodesmith.scheduling.census import Census, Host
from nodesmith.scheduling.refusal import Refusal, Rule


@dataclass(frozen=True, eq=False)
class PortClash(Exclusion):
    port: HostPort

    def refusal(self, hosts: Sequence[Host]) -> Refusal:
        reason = f"runs a DaemonSet that has host port {self.port} on each node; use another port"
        return Refusal(Rule.HOST_PORT, reason)


class PortsInUse:
    def __init__(self, ports: Iterable[HostPort]) -> None:
        self._alike: dict[tuple[int, str], list[HostPort]] = {}
        for port in sorted(set(ports)):
            self._alike.setdefault((port.port, port.protocol), []).append(port)

    def checks(self, own: Iterable[HostPort], census: Census) -> Iterator[PortClash]:
        for port in own:
            for other in self._alike[port.port, port.protocol]:
                if port.address == other.address or "" in (port.address, other.address):
                    yield PortClash((census.tally([other], HOSTNAME),), False, other)
