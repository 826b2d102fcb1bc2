"""No token, and no text in a reply, makes the HTTP API raise."""

import json

import pytest
from jwt.utils import base64url_encode

from nodesmith.api.http.messages import Problem, Reply

SURROGATE = "\ud800"
ODD_VALUES = [SURROGATE, "soon", "", [], [SURROGATE], [[1]], {}, {"a": 1}, True, 1.5, 10**400]


def with_header(token, **fields):
    header = json.dumps({"alg": "RS256", "kid": "first"} | fields).encode()
    return f"{base64url_encode(header).decode()}.{token.partition('.')[2]}"


def ask_with(world, token, path="migrations"):
    return world.ask("GET", path, authorization=f"Bearer {token}")


@pytest.mark.parametrize("field", ["alg", "kid", "crit", "typ", "b64"])
def test_a_token_with_a_malformed_header_is_refused(sim, field):
    for value in ODD_VALUES:
        reply = ask_with(sim, with_header(sim.tenant.token(), **{field: value}))
        assert (reply.status, reply.body["code"]) == (401, "unauthenticated"), value


@pytest.mark.parametrize("claim", ["exp", "nbf", "aud", "oid"])
def test_a_signed_token_with_a_malformed_claim_is_refused(sim, claim):
    never = [float("inf"), float("-inf"), float("nan")]
    for value in (SURROGATE, [], [SURROGATE], {"a": 1}, True, 10**400, *never):
        assert ask_with(sim, sim.tenant.token(**{claim: value})).status == 401, value


@pytest.mark.parametrize("claim", ["exp", "nbf"])
def test_a_time_as_text_is_refused(sim, claim):
    now = int(sim.clock.now().timestamp())
    assert ask_with(sim, sim.tenant.token(**{claim: str(now)})).status == 401


@pytest.mark.parametrize("claim", ["upn", "appid", "nonce", "roles"])
def test_a_claim_that_could_not_be_written_to_a_journal_is_refused(sim, claim):
    value = [SURROGATE] if claim == "roles" else SURROGATE
    assert ask_with(sim, sim.tenant.token(**{claim: value})).status == 401


def test_signing_in_with_a_malformed_token_or_cookie_is_refused(sim):
    def sign_in(token, nonce):
        form, cookie = f"id_token={token}".encode(), f"nodesmith-nonce={nonce}"
        return sim.ask("POST", "report", form, authorization="", cookie=cookie).status

    assert sign_in(sim.tenant.token(nonce="n"), "n") == 303
    assert sign_in(sim.tenant.token(nonce=SURROGATE), "n") == 401
    assert sign_in(sim.tenant.token(nonce="n"), SURROGATE) == 401
    cookie = f"nodesmith-session={sim.tenant.token(exp='soon')}"
    assert sim.ask("GET", "report", authorization="", cookie=cookie).status == 401


def test_text_that_utf_8_cannot_hold_is_escaped_in_any_reply():
    assert Reply(200, f"é {SURROGATE}").body.decode() == r"é \ud800"
    nested = Reply(200, {"names": ("é", SURROGATE), SURROGATE: 1})
    assert json.loads(nested.body) == {"names": ["é", r"\ud800"], r"\ud800": 1}
    assert json.loads(Problem("not-found", SURROGATE).reply.body)["status"] == 404
