"""All that the loop needs from outside. Each port has a real and a simulated implementation."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from nodesmith.control.arm_errors import ArmError
from nodesmith.errors import NodesmithError
from nodesmith.manifests.bundle import Bundle
from nodesmith.model.aks import AgentPool, Machine, ManagedCluster
from nodesmith.model.availability import Service
from nodesmith.model.catalog import Quota, VmSize
from nodesmith.model.maintenance import AksWindow
from nodesmith.model.nodepools import NodePool
from nodesmith.model.nodes import Node
from nodesmith.model.pods import Pod
from nodesmith.model.policy import ClusterId
from nodesmith.model.quantity import Resources
from nodesmith.model.snapshot import Objects
from nodesmith.model.taints import Taint


class StoreError(NodesmithError):
    """Blob storage failed, or holds something that this version cannot read."""


class Superseded(StoreError):
    """Another writer has changed the blob, or taken the lease."""


class KubernetesError(NodesmithError):
    """The API server refused a request, or did not answer."""


class Forbidden(KubernetesError):
    """The API server answered 403."""


class Clock(Protocol):
    def now(self) -> datetime: ...

    def sleep(self, seconds: float) -> None: ...

    def every(self, seconds: float, action: Callable[[], None]) -> AbstractContextManager[None]:
        """Calls `action` at that interval, in the background, until the block ends."""


class Blob(NamedTuple):
    data: bytes
    etag: str


class Lease(Protocol):
    def renew(self) -> None:
        """Raises Superseded if somebody else has held the lease since."""

    def release(self) -> None: ...


class Store(Protocol):
    def read(self, name: str) -> Blob | None: ...

    def write(self, name: str, data: bytes, etag: str | None) -> str:
        """Replace the version `etag`, or with None create the blob; else raise Superseded."""

    def names(self, prefix: str) -> list[str]: ...

    def delete(self, name: str) -> None:
        """One that is gone is no error."""

    def lease(self, name: str, seconds: int) -> Lease | None:
        """None while somebody else holds it."""


class Eviction(Enum):
    # Or the pod had gone already.
    DONE = auto()
    REFUSED = auto()
    # It has more than one PodDisruptionBudget.
    AMBIGUOUS = auto()


class Kubernetes(Protocol):
    """A read returns everything that was asked for, or raises KubernetesError.

    An object that cannot be read does not fail it: a stand-in errs towards keeping its nodes.
    """

    def objects(self, with_pods: bool = True, for_moves: bool = False) -> Objects: ...

    def inventory(self) -> Bundle:
        """All that a move depends on, with usage, autoscalers and the workloads behind the pods."""

    def dump(self) -> list[dict[str, Any]]:
        """The same as they are written, with only the fields that nodesmith reads."""

    def unbound_pods(self) -> list[Pod]:
        """From the API server's cache, which may be a moment behind."""

    def glance_at(self, node: str) -> list[Pod]:
        """From that cache too: the pods bound to a node, or some that show it to be in use."""

    def new_nodes(self) -> list[Node]:
        """From that cache too: those of our pools that have not been in service yet."""

    def pods_labelled(self, key: str, values: Sequence[str] = ()) -> list[Pod]:
        """From that cache too: those with one of the values, or with any if none is given."""

    def pods_on(self, node: str) -> list[Pod]: ...

    def node(self, name: str) -> Node | None: ...

    def with_local_volumes(self, nodes: Sequence[Node]) -> Sequence[Node]:
        """Return the nodes with their `local_volumes`, which only a read for moves fills in."""

    def lease_renewals(self, name: str) -> Mapping[str, datetime]:
        """By namespace: when its Lease of that name was last renewed, if that can be read."""

    def may_change_nodes(self, namespaces: Collection[str]) -> set[str]:
        """Those in which a service account may. Raises Forbidden if the role cannot tell."""

    def set_taint(self, node: str, key: str, taint: Taint | None) -> None:
        """Replace the node's taints with that key. A node that is gone is no error."""

    def lift_taint(self, node: str, taint: Taint) -> bool:
        """Only if it still has that value, so that a run which is late lifts no newer one."""

    def add_taint(self, node: str, taint: Taint) -> None:
        """Unless it has one with that key. It usually takes one request, where time is short."""

    def add_metadata(
        self, node: str, labels: Mapping[str, str | None], annotations: Mapping[str, str]
    ) -> None: ...

    def tolerate(self, pod: Pod, taint: Taint) -> None:
        """Here and in `nominate`, a pod that is gone, or has been replaced, is no error."""

    def nominate(self, pod: Pod, node: str) -> None:
        """With no name, it takes a nomination back."""

    def pods_in(self, namespace: str) -> list[Pod]: ...
    def services(self, namespace: str = "") -> list[Service]: ...
    def ready_endpoints(self, namespace: str) -> Mapping[str, set[str]]:
        """By Service: the names of the pods that it sends traffic to, or ANY_POD if unknown."""

    def volumes_attached(self, node: str) -> list[str]: ...
    def has_replica_set(self, namespace: str, template_hash: str) -> bool: ...
    def label_pod(self, pod: Pod, labels: Mapping[str, str | None]) -> None: ...
    def evict(self, pod: Pod) -> Eviction: ...
    def delete_pod(self, pod: Pod, grace_seconds: int) -> None: ...
    def read(self, kind: str, name: str, namespace: str = "") -> dict[str, Any] | None:
        """As it is written."""

    def read_all(self, kind: str) -> list[dict[str, Any]]:
        """A kind that the cluster lacks has none."""

    def create(self, body: Mapping[str, Any]) -> None:
        """One that exists is left as it is."""

    def patch(self, kind: str, name: str, patch: Mapping[str, Any], namespace: str = "") -> bool:
        """False if it has changed or gone since the version that the patch names."""

    def set_fields(
        self, namespace: str, deployment: str, version: str, fields: Mapping[str, Any]
    ) -> bool:
        """By JSON pointer. False if the Deployment has changed since that version, or gone."""

    def allows(self, user: str, access: Mapping[str, str]) -> bool:
        """`access` is the resourceAttributes of a SubjectAccessReview."""

    def delete(self, kind: str, name: str, namespace: str = "") -> None: ...
    def scale(self, namespace: str, deployment: str, replicas: int) -> None: ...
    def delete_node(self, name: str) -> None: ...

    def tell(self, pod: Pod, reason: str, message: str, warning: bool, now: datetime) -> None: ...

    def report_usage(self, pool: NodePool, usage: Resources) -> None: ...


class Outcome(NamedTuple):
    """Of a long ARM operation."""

    done: bool
    error: ArmError | None = None


class Aks(Protocol):
    """One cluster in ARM. Calls are never retried. A write returns its operation's URL, if any."""

    def cluster(self) -> ManagedCluster: ...

    def cluster_body(self) -> dict[str, Any]:
        """Whole: the only safe way to change a cluster is to send back all that was read."""

    def put_cluster(self, body: Mapping[str, Any]) -> str:
        """Replace the version that the body was read at."""

    def has_feature(self, name: str) -> bool:
        """Whether the subscription has registered that feature of AKS."""

    def pools(self) -> list[AgentPool]: ...

    def pool(self, name: str) -> AgentPool | None: ...

    def machines(self, pool: str) -> list[Machine]:
        """The list can be short and say nothing of it. Only `machine` shows that one is gone."""

    def machine(self, pool: str, name: str) -> Machine | None: ...

    def put_pool(self, name: str, properties: Mapping[str, Any], etag: str | None) -> str:
        """Replace the version `etag`, or with None create the pool."""

    def delete_machines(self, pool: str, names: Sequence[str]) -> str: ...

    def delete_pool(self, name: str, etag: str | None) -> str: ...

    def outcome(self, url: str) -> Outcome: ...
    def latest_image(self, pool: str) -> str: ...
    def maintenance_windows(self) -> dict[str, AksWindow]: ...

    def resource(self, method: str, path: str, body: Any = None) -> Any:
        """Any other resource of the subscription, such as a role. None if there is none."""


class Compute(Protocol):
    """What one subscription can buy."""

    def sizes(self, region: str) -> list[VmSize]: ...

    def quota(self, region: str) -> Quota: ...


class Metric(NamedTuple):
    name: str
    help: str
    # With its labels. A name that ends in `_total` is a counter's, and any other a gauge's.
    samples: list[tuple[dict[str, str], float]]


@dataclass(frozen=True)
class Ports:
    clock: Clock
    store: Store
    kubernetes: Callable[[ClusterId], Kubernetes]
    aks: Callable[[ClusterId], Aks]
    compute: Callable[[str], Compute]
    # The tenant's, as a JSON Web Key Set.
    signing_keys: Callable[[], Mapping[str, Any]]
    # CloudEvents to Event Grid, and metrics to OpenTelemetry. Each raises NodesmithError.
    publish: Callable[[Sequence[Mapping[str, Any]]], object]
    export: Callable[[Sequence[Metric]], object]
