"""Short names for values, the same in every process."""

import hashlib

import msgspec


def digest(value: object, length: int = 12) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="deterministic")).hexdigest()[:length]
