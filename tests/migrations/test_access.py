import base64
import dataclasses
import json
from datetime import timedelta

import jwt
import pytest

from nodesmith.api.app import App
from nodesmith.api.http.routes import ROUTES
from nodesmith.errors import NodesmithError
from nodesmith.sandbox.host import LocalHost
from nodesmith.sandbox.tenant import AUDIENCE, TENANT
from tests.support.migrating import Migration

EVERY_ROUTE = [
    ("GET", "openapi.json"),
    *((route.method, route.path.replace("{id}", "x")) for route in ROUTES),
]
PRINCIPAL = {"auth_typ": "aad", "claims": [{"typ": "roles", "val": "Operator"}]}


def status_with(world, token):
    return world.ask("GET", "migrations", authorization=f"Bearer {token}").status


def rehost(world, ports=None, **settings):
    app = world.app
    world.host = LocalHost(App(dataclasses.replace(app.settings, **settings), ports or app.ports))


def test_neither_a_principal_header_nor_a_function_key_opens_any_route(sim):
    forged = {
        "x_ms_client_principal": base64.b64encode(json.dumps(PRINCIPAL).encode()).decode(),
        "x_ms_client_principal_name": "admin",
        "x_functions_key": sim.host.function_key,
    }
    for route in EVERY_ROUTE:
        reply = sim.ask(*route, authorization="", **forged)
        assert (reply.status, reply.headers["Www-Authenticate"]) == (401, "Bearer"), route


@pytest.mark.parametrize("missing", ["tenant_id", "api_audience"])
def test_it_fails_closed_while_authentication_is_not_set_up(sim, missing):
    rehost(sim, **{missing: ""})
    assert {sim.ask(*route).body["code"] for route in EVERY_ROUTE} == {"not-configured"}


@pytest.mark.parametrize(
    "claims",
    [
        {"aud": "https://management.azure.com"},
        {"aud": None},
        {"iss": "https://sts.windows.net/33333333-3333-3333-3333-333333333333/"},
        {"iss": "https://sts.windows.net/"},
        {"exp": 1_700_000_000},
        {"exp": None},
        {"nbf": 4_000_000_000},
        {"oid": None},
    ],
    ids=str,
)
def test_a_token_for_something_else_is_refused(sim, claims):
    assert status_with(sim, sim.tenant.token(**claims)) == 401


def test_a_token_that_the_tenant_did_not_sign_is_refused(sim):
    header, payload, signature = sim.tenant.token(["Reader"]).split(".")
    promoted = sim.tenant.token().split(".")[1]
    claims = jwt.decode(sim.tenant.token(), options={"verify_signature": False})
    for token in (
        f"{header}.{promoted}.{signature}",
        f"{header}.{payload}.",
        jwt.encode(claims, None, "none", {"kid": "first"}),
        jwt.encode(claims, "k" * 32, "HS256", {"kid": "first"}),
        *("", "a.b.c", "é", "x" * 20_000),
    ):
        assert status_with(sim, token) == 401, token


def test_a_token_of_version_2_is_taken_too(sim):
    own = {
        "iss": f"https://login.microsoftonline.com/{TENANT}/v2.0",
        "aud": AUDIENCE.removeprefix("api://"),
    }
    assert status_with(sim, sim.tenant.token(**own)) == 200


def test_readers_read_and_operators_change_and_the_journal_says_who(shop):
    def as_(*roles):
        return {"authorization": f"Bearer {shop.tenant.token(roles, upn='on-call@example.org')}"}

    path, body = Migration(shop, to="nap").path, {"cluster": "demo", "to": "nap"}
    assert (
        shop.ask("GET", path, **as_()).status == shop.ask("GET", path, **as_("Other")).status == 403
    )
    assert shop.ask("GET", path, **as_("Reader")).status == 200
    assert shop.ask("POST", "migrations", body | {"dryRun": True}, **as_("Reader")).status == 200
    assert shop.ask("POST", "migrations", body, idempotency_key="k", **as_("Reader")).status == 403
    for verb in ("approve", "pause", "resume", "cancel", "rollback"):
        assert shop.ask("POST", f"{path}/{verb}", **as_("Reader")).status == 403
    assert shop.ask("POST", f"{path}/pause", **as_("Operator")).status == 202
    entries = shop.ask("GET", f"{path}/journal").body["entries"]
    assert [each["by"].split()[0] for each in entries] == ["sandbox-runbook", "on-call@example.org"]


def test_new_keys_are_fetched_but_not_for_each_unknown_token(sim):
    fetches, is_down = [], False

    def keys():
        fetches.append(sim.clock.now())
        if is_down:
            raise NodesmithError("no answer")
        return sim.tenant.keys()

    rehost(sim, dataclasses.replace(sim.app.ports, signing_keys=keys))
    assert status_with(sim, old := sim.tenant.token()) == 200
    sim.tenant.key_name = "second"
    assert ({status_with(sim, sim.tenant.token()) for _ in range(5)}, len(fetches)) == ({401}, 1)
    sim.clock.sleep(61)
    assert (status_with(sim, sim.tenant.token()), status_with(sim, old)) == (200, 401)
    is_down = True
    sim.clock.sleep(timedelta(hours=2).total_seconds())
    assert status_with(sim, sim.tenant.token()) == 200
    sim.clock.sleep(61)
    sim.tenant.key_name = "first"
    assert status_with(sim, sim.tenant.token()) == 503
