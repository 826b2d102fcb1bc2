"""Signs a browser in to the page: OpenID Connect with an ID token alone, so there is no secret.

The cookie holds the token, and opens the page and nothing else.
"""

import hmac
import secrets
from urllib.parse import parse_qsl, urlencode

from nodesmith.api.http.access import READER, Caller, Gate
from nodesmith.api.http.messages import Call, Problem, Reply
from nodesmith.control.settings import Settings

_SESSION, _NONCE = "nodesmith-session", "nodesmith-nonce"
_SIGN_IN_SECONDS = 600
# What browsers keep of a cookie.
_LONGEST_TOKEN = 4000
_LONGEST_FORM = 20_000


def reader_by_cookie(gate: Gate, call: Call) -> Caller | None:
    try:
        return gate.bearer(token) if (token := _cookie(call, _SESSION)) else None
    except Problem as problem:
        if problem.reply.status != 401:
            raise
        return None


def send_to_entra(gate: Gate, settings: Settings, call: Call) -> Reply:
    gate.check_configured()
    nonce = secrets.token_urlsafe(24)
    query = {
        "client_id": settings.api_audience.removeprefix("api://"),
        "response_type": "id_token",
        "response_mode": "form_post",
        "scope": "openid profile",
        "redirect_uri": f"{call.base_url}/report",
        "nonce": nonce,
        "state": urlencode(call.query),
    }
    url = f"{settings.authority_url.rstrip('/')}/{settings.tenant_id}/oauth2/v2.0/authorize"
    # Entra posts the token from its own site, which a cookie follows only with SameSite=None.
    same_site = "None" if _is_secure(call) else "Lax"
    cookie = _set(call, _NONCE, nonce, f"Max-Age={_SIGN_IN_SECONDS}; SameSite={same_site}")
    return Reply(302, "", {"Location": f"{url}?{urlencode(query)}", "Set-Cookie": cookie})


def take_token(gate: Gate, call: Call) -> Reply:
    form = dict(parse_qsl(call.body[:_LONGEST_FORM].decode(errors="replace")))
    if "error" in form:
        raise Problem("unauthenticated", f"Entra says: {form.get('error_description', '')[:500]}")
    caller, nonce = gate.bearer(token := form.get("id_token", "").strip()), _cookie(call, _NONCE)
    if not (nonce and hmac.compare_digest(nonce.encode(errors="replace"), caller.nonce.encode())):
        raise Problem("unauthenticated", "This browser did not ask for that token; open the page.")
    caller.require(READER)
    if len(token) > _LONGEST_TOKEN:
        raise Problem("too-large", "The ID token is too long for a cookie; leave its groups out.")
    query = urlencode(parse_qsl(form.get("state", "")))
    location = f"{call.base_url}/report" + f"?{query}" * bool(query)
    cookie = _set(call, _SESSION, token, "SameSite=Lax")
    return Reply(303, "", {"Location": location, "Set-Cookie": cookie})


def _cookie(call: Call, name: str) -> str:
    pairs = (each.strip().partition("=") for each in call.headers.get("cookie", "").split(";"))
    return next((value for key, _, value in pairs if key == name), "")


def _set(call: Call, name: str, value: str, attributes: str) -> str:
    return f"{name}={value}; Path=/api/report; HttpOnly; {attributes}" + "; Secure" * _is_secure(
        call
    )


def _is_secure(call: Call) -> bool:
    return call.base_url.startswith("https:")
