"""Who is calling. The token is checked here, so no header or platform setting is trusted."""

import threading
from dataclasses import dataclass
from datetime import datetime, timedelta

import jwt
import msgspec

from nodesmith.api.http.messages import Call, Problem
from nodesmith.control.ports import Ports
from nodesmith.control.settings import Settings
from nodesmith.errors import NodesmithError

READER, OPERATOR = "Reader", "Operator"

_LONGEST_TOKEN = 16_384
_CLOCK_SKEW_SECONDS = 120
_KEYS_LAST = timedelta(hours=1)
# A token that names an unknown key must not make us ask Entra each time.
_FETCH_GAP = timedelta(minutes=1)
# PyJWT lets some of these through when a part of the token has an unexpected type.
_MALFORMED = (jwt.PyJWTError, msgspec.MsgspecError, ValueError, TypeError, RecursionError)


class _Claims(msgspec.Struct):
    oid: str
    exp: float
    nbf: float = 0
    roles: frozenset[str] = frozenset()
    nonce: str = ""
    preferred_username: str = ""
    upn: str = ""
    unique_name: str = ""
    azp: str = ""
    appid: str = ""

    @property
    def name(self) -> str:
        name = self.preferred_username or self.upn or self.unique_name or self.azp or self.appid
        return f"{name} ({self.oid})".strip()


@dataclass(frozen=True)
class Caller:
    name: str
    roles: frozenset[str]
    # Only an ID token has one.
    nonce: str = ""

    def require(self, role: str) -> None:
        if not self.roles & {role, OPERATOR}:
            raise Problem("forbidden", f"{self.name} needs the app role {role}.")


class Gate:
    def __init__(self, settings: Settings, ports: Ports) -> None:
        self._settings, self._ports, self._lock = settings, ports, threading.Lock()
        self._keys: dict[str, jwt.PyJWK] = {}
        self._asked_at: datetime | None = None
        self._failure = ""

    def check_configured(self) -> None:
        if not (self._settings.tenant_id and self._settings.api_audience):
            needed = "NODESMITH_TENANT_ID and NODESMITH_API_AUDIENCE"
            raise Problem("not-configured", f"No request is served until {needed} are set.")

    def caller(self, call: Call) -> Caller:
        scheme, _, token = call.headers.get("authorization", "").partition(" ")
        caller = self.bearer(token if scheme.lower() == "bearer" else "")
        if caller.nonce:  # So the page's cookie can start no migration.
            raise _refused("That is an ID token; send an access token.")
        return caller

    def bearer(self, token: str) -> Caller:
        self.check_configured()
        if not token or len(token) > _LONGEST_TOKEN or not token.isascii():
            raise _refused("Send an access token as `Authorization: Bearer TOKEN`.")
        try:
            claims = self._claims(token.strip())
        except _MALFORMED as error:
            raise _refused(f"The token is not valid: {error}.") from None
        return Caller(claims.name, claims.roles, claims.nonce)

    def _claims(self, token: str) -> _Claims:
        settings, tenant = self._settings, self._settings.tenant_id.lower()
        client_id = settings.api_audience.removeprefix("api://")
        verified = jwt.decode(
            token,
            self._key(jwt.get_unverified_header(token).get("kid", "")).key,
            algorithms=["RS256"],
            # Tokens of version 1 and of version 2 spell these two differently.
            audience=[settings.api_audience, client_id, f"api://{client_id}"],
            issuer=[
                f"https://sts.windows.net/{tenant}/",
                f"{settings.authority_url.rstrip('/')}/{tenant}/v2.0",
            ],
            # The times are judged by our own clock.
            options={"verify_exp": False, "verify_nbf": False, "verify_iat": False},
        )
        # Going through JSON refuses lone surrogates and infinite times, which `convert` would keep.
        claims = msgspec.json.decode(msgspec.json.encode(verified), type=_Claims)
        now = self._ports.clock.now().timestamp()
        if not claims.nbf - _CLOCK_SKEW_SECONDS <= now < claims.exp + _CLOCK_SKEW_SECONDS:
            raise jwt.InvalidTokenError("it has expired, or is not valid yet")
        return claims

    def _key(self, name: str) -> jwt.PyJWK:
        now = self._ports.clock.now()
        with self._lock:
            lasts = _KEYS_LAST if name in self._keys else _FETCH_GAP
            if self._asked_at is None or now >= self._asked_at + lasts:
                self._asked_at = now
                try:
                    keys = jwt.PyJWKSet.from_dict(dict(self._ports.signing_keys())).keys
                    self._keys, self._failure = {key.key_id or "": key for key in keys}, ""
                except (NodesmithError, jwt.PyJWTError) as error:
                    self._failure = str(error)
            if name in self._keys:
                return self._keys[name]
            if self._failure:
                raise Problem("unavailable", "The tenant's signing keys could not be fetched.")
            raise jwt.InvalidTokenError("the tenant has no such signing key")


def _refused(detail: str) -> Problem:
    return Problem("unauthenticated", detail, WWW_Authenticate="Bearer")
