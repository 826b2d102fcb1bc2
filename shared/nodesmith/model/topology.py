"""What a pod says about other pods: affinity, spread and host ports."""

from msgspec import Struct

from nodesmith.model.requirements import Term


class PodSelector(Struct, frozen=True, cache_hash=True):
    # None selects no pod, and an empty term every pod.
    labels: Term | None
    # A pod is in reach if its namespace is named, or has these labels.
    namespaces: tuple[str, ...] = ()
    namespace_labels: Term | None = None

    def __str__(self) -> str:
        if self.labels is None:
            return "a missing labelSelector"
        parts = (
            f"{r.key}={r.values[0]}" if (r.operator, len(r.values)) == ("In", 1) else str(r)
            for r in self.labels
        )
        return ", ".join(parts) or "any labels"


class PodTerm(Struct, frozen=True, cache_hash=True):
    """One term of pod affinity or anti-affinity."""

    pods: PodSelector
    key: str
    # Of a preferred term. A required one has none.
    weight: int = 0


class Spread(Struct, frozen=True):
    pods: PodSelector
    key: str
    max_skew: int = 1
    min_domains: int = 1
    hard: bool = True
    honors_affinity: bool = True
    honors_taints: bool = False


class HostPort(Struct, frozen=True, order=True):
    port: int
    protocol: str = "TCP"
    # Empty for all of the node's addresses.
    address: str = ""

    def __str__(self) -> str:
        return f"{self.address}{':' if self.address else ''}{self.port}/{self.protocol}"
