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
    RESOURCES = "resources"
    SPOT_TAINT = "spot-taint"
    NODE_POOL_PAUSED = "nodepool-paused"
    UNAVAILABLE = "unavailable"
    LIMIT = "limit"
    QUOTA = "quota"
    CEILING = "ceiling"
    AGENT_POOL_LIMIT = "agent-pool-limit"
    AGENT_POOL_BUSY = "agent-pool-busy"
    ATTEMPTS = "attempts"


class Refusal(Struct, frozen=True):
    rule: Rule
    reason: str
