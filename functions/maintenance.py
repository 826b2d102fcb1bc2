import asyncio
from collections.abc import Generator
from typing import Any

import azure.durable_functions as df
import azure.functions as func

from nodesmith.api.app import current_app, current_settings
from nodesmith.control.pacing import orchestrate, orchestrator_of

blueprint = df.Blueprint()


# A function of its own, so that planning moves holds up no tick.
@blueprint.timer_trigger(arg_name="timer", schedule=current_settings().schedule, use_monitor=False)
@blueprint.durable_client_input(client_name="client")
async def maintain(timer: func.TimerRequest, client: df.DurableOrchestrationClient) -> None:
    for instance, ticket in (await asyncio.to_thread(current_app().on_maintenance)).items():
        await client.start_new(orchestrator_of(ticket), instance, ticket)


@blueprint.orchestration_trigger(context_name="context")
def drain(context: df.DurableOrchestrationContext) -> Generator[Any, Any, None]:
    yield from orchestrate(context, "drain_step")


# The worker refuses to load an activity whose input has a generic annotation.
@blueprint.activity_trigger(input_name="ticket")
def drain_step(ticket: dict) -> dict:  # type: ignore[type-arg]
    return current_app().on_drain_step(ticket)
