"""Why a pod cannot go somewhere."""

from enum import StrEnum

from msgspec import Struct


class Rule(StrEnum):
    """In the order that they are tried: a NodePool refused by a later rule came closer."""

    NO_NODE_POOL = "no-nodepool"
    NODE_POOL_UNUSABLE = "nodepool-unusable"
    NO_SIZE = "no-size"
    TAINT = "taint"
    NODE_AFFINITY = "node-affinity"
    VOLUME = "volume"
    RESOURCES = "resources"
    SPOT_TAINT = "spot-taint"
    MIN_VALUES = "min-values"
    HOST_PORT = "host-port"
    POD_AFFINITY = "pod-affinity"
    POD_ANTI_AFFINITY = "pod-anti-affinity"
    TOPOLOGY_SPREAD = "topology-spread"
    NODE_POOL_PAUSED = "nodepool-paused"
    UNAVAILABLE = "unavailable"
    LIMIT = "limit"
    QUOTA = "quota"
    CEILING = "ceiling"
    AGENT_POOL_LIMIT = "agent-pool-limit"
    AGENT_POOL_RESERVE = "agent-pool-reserve"
    AGENT_POOL_BUSY = "agent-pool-busy"
    DEFERRED = "deferred"
    ATTEMPTS = "attempts"


class Refusal(Struct, frozen=True):
    rule: Rule
    reason: str
