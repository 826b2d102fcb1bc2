"""Stands in for an Entra tenant: it signs access tokens for the app's API."""

import json
from collections.abc import Sequence
from datetime import timedelta
from functools import cache, lru_cache
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from nodesmith.control.ports import Clock

TENANT = "11111111-1111-1111-1111-111111111111"
AUDIENCE = "api://nodesmith-sandbox"
KEYS_PATH = f"/{TENANT}/discovery/v2.0/keys"


@cache
def _key(name: str) -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


@lru_cache
def _signed(claims: str, key_name: str) -> str:
    return jwt.encode(json.loads(claims), _key(key_name), "RS256", {"kid": key_name})


class Tenant:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.key_name = "first"

    def keys(self) -> dict[str, Any]:
        public = RSAAlgorithm.to_jwk(_key(self.key_name).public_key(), as_dict=True)
        return {"keys": [{**public, "kid": self.key_name, "use": "sig"}]}

    def token(self, roles: Sequence[str] = ("Operator",), **claims: Any) -> str:
        """Of version 1, as a managed identity gets it. A claim of None is left out."""
        now = self._clock.now().replace(minute=0, second=0, microsecond=0)
        usual = {
            "aud": AUDIENCE,
            "iss": f"https://sts.windows.net/{TENANT}/",
            "tid": TENANT,
            "oid": "22222222-2222-2222-2222-222222222222",
            "appid": "sandbox-runbook",
            "roles": list(roles),
            "nbf": int(now.timestamp()),
            "exp": int((now + timedelta(hours=2)).timestamp()),
        }
        given = {name: value for name, value in (usual | claims).items() if value is not None}
        return _signed(json.dumps(given), self.key_name)
