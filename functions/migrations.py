import logging
from collections.abc import Generator
from typing import Any

import azure.durable_functions as df
import azure.functions as func

from functions.http import BY_TOKEN, http_call, http_response
from functions.queues import in_thread
from nodesmith.api.app import current_app
from nodesmith.control.pacing import orchestrate, orchestrator_of

blueprint = df.Blueprint()

_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"]


@blueprint.route("migrations/{name?}/{verb?}", methods=_METHODS, auth_level=BY_TOKEN)
@blueprint.durable_client_input(client_name="client")
async def migrations(
    req: func.HttpRequest, client: df.DurableOrchestrationClient
) -> func.HttpResponse:
    rest = filter(None, map(req.route_params.get, ("name", "verb")))
    reply, starting = await in_thread(current_app().on_call, http_call(req, "migrations", *rest))
    for instance, ticket in starting.items():
        try:
            await client.start_new(orchestrator_of(ticket), instance, ticket)
        except Exception:  # The SDK raises no narrower kind. The order is stored all the same.
            logging.getLogger("nodesmith").warning("%s did not start; the timer will", instance)
    return http_response(reply)


@blueprint.orchestration_trigger(context_name="context")
def migrate(context: df.DurableOrchestrationContext) -> Generator[Any, Any, None]:
    yield from orchestrate(context, "migration_step")


@blueprint.activity_trigger(input_name="ticket")
def migration_step(ticket: dict) -> dict:  # type: ignore[type-arg]
    return current_app().on_migration_step(ticket)
