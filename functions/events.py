import azure.functions as func

from functions.queues import CONNECTION, EVENTS
from nodesmith.adapters.event_grid import read_event, read_queued_event
from nodesmith.api.app import current_app

blueprint = func.Blueprint()


# A delivery in the CloudEvents schema arrives as a func.CloudEvent, whatever the annotation says.
@blueprint.event_grid_trigger(arg_name="event")
def azure_event(event: func.EventGridEvent) -> None:
    app = current_app()
    app.on_event(read_event(event, app.settings.client_id))


# Through a queue, Event Grid needs no key and no way in to the app.
@blueprint.queue_trigger(arg_name="message", queue_name=EVENTS, connection=CONNECTION)
def queued_event(message: func.QueueMessage) -> None:
    app = current_app()
    app.on_event(read_queued_event(message.get_body(), app.settings.client_id))
