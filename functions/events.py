import azure.functions as func

from nodesmith.adapters.event_grid import read_event
from nodesmith.api.app import current_app

blueprint = func.Blueprint()


# A delivery in the CloudEvents schema arrives as a func.CloudEvent, whatever the annotation says.
@blueprint.event_grid_trigger(arg_name="event")
def azure_event(event: func.EventGridEvent) -> None:
    app = current_app()
    app.on_event(read_event(event, app.settings.client_id))
