"""An Azure disk attaches to one node, so all its pods must be there.

The scheduler does not check this: it would bind such a pod elsewhere, where it could never start.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from nodesmith.model.labels import HOSTNAME
from nodesmith.scheduling.census import Census, Host
from nodesmith.scheduling.pod_affinity import Attraction
from nodesmith.scheduling.refusal import Refusal, Rule


@dataclass(frozen=True, eq=False)
class SharedDisk(Attraction):
    def refusal(self, hosts: Sequence[Host]) -> Refusal:
        return Refusal(
            Rule.VOLUME,
            f"cannot help: the pod shares the ReadWriteOnce volume {self.wanted} with a pod whose "
            "node cannot take it; give each pod a volume of its own, or roll out with Recreate",
        )


def holder_of(claim: str) -> Hashable:
    return "holds", claim


def shared_disk_checks(claims: Sequence[str], census: Census) -> Iterator[SharedDisk]:
    for claim in claims:
        yield SharedDisk((census.tally([holder_of(claim)], HOSTNAME),), False, False, claim)
