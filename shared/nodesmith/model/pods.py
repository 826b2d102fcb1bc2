"""Pods, reduced to what placement and removal depend on."""

import re
from collections.abc import Mapping
from datetime import datetime

from msgspec import Struct

from nodesmith.model import labels as keys
from nodesmith.model.requirements import Term
from nodesmith.model.taints import Toleration
from nodesmith.model.topology import HostPort, PodTerm, Spread

# Stands for the pod's name, in the name of a claim that each pod gets for itself.
POD_NAME = "<pod>"
# The owner of an imaginary pod, which stands for headroom.
BUFFER = "CapacityBuffer"
_RELEASED = re.compile(r"[0-9]+\.([a-z0-9]+)")


class Volume(Struct, frozen=True):
    # Empty for an Azure disk that the pod names directly.
    claim: str
    # The claim is created if it does not exist, with this class.
    generated: bool = False
    storage_class: str | None = None


class EmptyDir(Struct, frozen=True):
    name: str
    # Those that mount it outside the scratch directories.
    containers: tuple[str, ...]


class Needs(Struct, frozen=True, cache_hash=True):
    """What a pod asks of a node. Pods with equal needs are planned as one group."""

    amounts: tuple[tuple[str, int], ...]
    # Alternatives, each with the nodeSelector folded in. None at all matches no node.
    node_terms: tuple[Term, ...] = ((),)
    # Preferred node affinity, heaviest first.
    preferred_terms: tuple[Term, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    priority: int = 0
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    spreads: tuple[Spread, ...] = ()
    ports: tuple[HostPort, ...] = ()
    # For each volume that is not within reach of every node, the alternatives that are.
    volume_terms: tuple[tuple[Term, ...], ...] = ()
    # Claims that several pods share: the first of them holds the disk, and the others follow it.
    holds_disks: tuple[str, ...] = ()
    follows_disks: tuple[str, ...] = ()
    # Why no node at all would help, in a sentence.
    blocked: str = ""
    # Fields that the pod uses and the planner does not take into account.
    unchecked: tuple[str, ...] = ()

    @property
    def requests(self) -> dict[str, int]:
        return dict(self.amounts)

    @property
    def label_choices(self) -> tuple[tuple[Term, ...], ...]:
        """A node must match one term of each: the pod's own first, and then each volume's."""
        return self.node_terms, *self.volume_terms

    @property
    def topology_keys(self) -> list[str]:
        terms: tuple[PodTerm | Spread, ...] = (*self.affinity, *self.anti_affinity, *self.spreads)
        return [term.key for term in terms]


class Pod(Struct, frozen=True):
    namespace: str
    name: str
    needs: Needs
    uid: str = ""
    labels: Mapping[str, str] = {}
    volumes: tuple[Volume, ...] = ()
    owner_kind: str = ""
    owner_name: str = ""
    node: str = ""
    nominated_node: str = ""
    # The scheduler has tried this pod and found no node.
    unschedulable: bool = False
    gated: bool = False
    terminating: bool = False
    finished: bool = False
    started_at: datetime | None = None
    do_not_disrupt: str = ""
    safe_to_evict: bool = True
    ready: bool = False
    grace_seconds: int = 30
    deletion_cost: int = 0
    # It mounts a volume that a second copy could not, or should not, mount beside it.
    sole_writer: bool = False
    # Its containers have started, whether or not they work.
    running: bool = False
    # What an eviction would lose, less what its owner has waived: a Job's work, and local data.
    runs_job: bool = False
    host_paths: tuple[str, ...] = ()
    empty_dirs: tuple[EmptyDir, ...] = ()
    # Their names, if it has emptyDirs.
    containers: tuple[str, ...] = ()
    # Why it, or an object that governs its eviction, could not be read.
    unreadable: str = ""
    service_account: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def is_headroom(self) -> bool:
        return self.owner_kind == BUFFER

    @property
    def is_placeholder(self) -> bool:
        """Whether it is a placeholder of ours. Anybody can write the label."""
        is_ours = self.namespace == keys.OWN_NAMESPACE and self.name.startswith("placeholder-")
        return is_ours and keys.PLACEHOLDER in self.labels

    @property
    def released_from(self) -> str:
        """The template hash of the ReplicaSet that it was released from, if it was."""
        mark = _RELEASED.fullmatch(self.labels.get(keys.RELEASED, ""))
        return mark[1] if mark and keys.TEMPLATE_HASH not in self.labels else ""

    @property
    def is_node_agent(self) -> bool:
        """DaemonSet and static pods come and go with their node."""
        return self.owner_kind in ("DaemonSet", "Node")

    @property
    def wants_node(self) -> bool:
        held = self.gated or self.terminating or self.finished
        return not (self.node or self.nominated_node or self.is_node_agent or held)

    @property
    def holds_room_on(self) -> str:
        """The scheduler keeps room for a pod that it has nominated, too."""
        return "" if self.finished else self.node or self.nominated_node
