import asyncio
import logging
from collections.abc import Generator
from typing import Any
from urllib.parse import urlsplit

import azure.durable_functions as df
import azure.functions as func

from nodesmith.api.app import current_app
from nodesmith.api.http.messages import Call, Reply
from nodesmith.control.pacing import orchestrate, orchestrator_of

blueprint = df.Blueprint()

# No function key: it names nobody. Each call has to bring an Entra token, which the app checks.
_BY_TOKEN = func.AuthLevel.ANONYMOUS
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


@blueprint.route("migrations/{name?}/{verb?}", methods=_METHODS, auth_level=_BY_TOKEN)
@blueprint.durable_client_input(client_name="client")
async def migrations(
    req: func.HttpRequest, client: df.DurableOrchestrationClient
) -> func.HttpResponse:
    rest = filter(None, map(req.route_params.get, ("name", "verb")))
    reply, starting = await asyncio.to_thread(
        current_app().on_call, _call(req, "migrations", *rest)
    )
    for instance, ticket in starting.items():
        try:
            await client.start_new(orchestrator_of(ticket), instance, ticket)
        except Exception:  # The SDK raises no narrower kind. The order is stored all the same.
            logging.getLogger("nodesmith").warning("%s did not start; the timer will", instance)
    return _response(reply)


@blueprint.route("openapi.json", methods=["GET"], auth_level=_BY_TOKEN)
def openapi(req: func.HttpRequest) -> func.HttpResponse:
    return _response(current_app().on_call(_call(req, "openapi.json"))[0])


@blueprint.orchestration_trigger(context_name="context")
def migrate(context: df.DurableOrchestrationContext) -> Generator[Any, Any, None]:
    yield from orchestrate(context, "migration_step")


@blueprint.activity_trigger(input_name="ticket")
def migration_step(ticket: dict) -> dict:  # type: ignore[type-arg]
    return current_app().on_migration_step(ticket)


def _call(req: func.HttpRequest, *path: str) -> Call:
    url, headers = urlsplit(req.url), {name.lower(): value for name, value in req.headers.items()}
    base_url = f"{url.scheme}://{url.netloc}/api"
    return Call(req.method, base_url, path, req.params, headers, req.get_body())


def _response(reply: Reply) -> func.HttpResponse:
    return func.HttpResponse(reply.body, status_code=reply.status, headers=reply.all_headers)
