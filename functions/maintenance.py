from collections.abc import Generator
from typing import Any

import azure.durable_functions as df
import azure.functions as func

from functions.queues import CONNECTION, MAINTAIN, in_thread
from nodesmith.api.app import current_app
from nodesmith.control.pacing import orchestrate, orchestrator_of

blueprint = df.Blueprint()


# A function of its own, so that planning moves holds up no tick.
@blueprint.queue_trigger(arg_name="message", queue_name=MAINTAIN, connection=CONNECTION)
@blueprint.durable_client_input(client_name="client")
async def maintain(message: func.QueueMessage, client: df.DurableOrchestrationClient) -> None:
    app, errand = current_app(), message.get_body()
    for instance, ticket in (await in_thread(app.on_maintenance, errand)).items():
        await client.start_new(orchestrator_of(ticket), instance, ticket)
    await in_thread(app.on_bookkeeping, errand)


@blueprint.orchestration_trigger(context_name="context")
def drain(context: df.DurableOrchestrationContext) -> Generator[Any, Any, None]:
    yield from orchestrate(context, "drain_step")


# The worker refuses to load an activity whose input has a generic annotation.
@blueprint.activity_trigger(input_name="ticket")
def drain_step(ticket: dict) -> dict:  # type: ignore[type-arg]
    return current_app().on_drain_step(ticket)
