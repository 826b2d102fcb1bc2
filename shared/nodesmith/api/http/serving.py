"""Answers one call: who, then what."""

from nodesmith.api.http import signing_in
from nodesmith.api.http.access import READER, Gate
from nodesmith.api.http.messages import Call, Problem, Reply
from nodesmith.api.http.openapi import description
from nodesmith.api.http.routes import ROUTES, Exchange
from nodesmith.api.http.views import plan_view
from nodesmith.control.migrating.orders import Refusal
from nodesmith.control.ports import Ports
from nodesmith.control.settings import Settings
from nodesmith.errors import InputError, NodesmithError


def serve(gate: Gate, ports: Ports, settings: Settings, call: Call) -> Reply:
    try:
        return _serve(gate, ports, settings, call)
    except Problem as problem:
        return problem.reply
    except Refusal as refusal:
        plan = plan_view(refusal.plan) if refusal.plan else None
        return Problem(refusal.code, str(refusal), plan).reply
    except InputError as error:
        return Problem("bad-request", str(error)).reply
    except NodesmithError as error:
        return Problem("unavailable", str(error), Retry_After="30").reply


def _serve(gate: Gate, ports: Ports, settings: Settings, call: Call) -> Reply:
    caller = None
    if call.path == ("report",) and "authorization" not in call.headers:
        if call.method == "POST":
            return signing_in.take_token(gate, call)
        caller = signing_in.reader_by_cookie(gate, call)
        if caller is None and "text/html" in call.headers.get("accept", ""):
            return signing_in.send_to_entra(gate, settings, call)
    caller = caller or gate.caller(call)
    caller.require(READER)
    if call.path == ("openapi.json",):
        return Reply(200, description(call.base_url))
    if not (routes := [route for route in ROUTES if route.matches(call.path)]):
        raise Problem("not-found", "There is no such route; /api/openapi.json lists them.")
    for route in (route for route in routes if route.method == call.method):
        caller.require(route.role)
        return route.handle(
            Exchange(ports, settings, call, caller), route.body and call.decoded(route.body)
        )
    allowed = ", ".join(route.method for route in routes)
    raise Problem("method-not-allowed", f"It takes {allowed}.", Allow=allowed)
