"""Event Grid's deliveries, in either schema, into the events that the loop cares about."""

from collections.abc import Mapping
from datetime import UTC
from typing import Any

import azure.functions as func
from azure.eventgrid import SystemEventNames as Names
from azure.functions.eventgrid import EventGridEventInConverter
from azure.functions.meta import Datum

from nodesmith.adapters.request_ids import is_own_request
from nodesmith.control.waking import AzureEvent
from nodesmith.model.merging import value_at

AKS_EVENTS = (
    Names.ContainerServiceNewKubernetesVersionAvailableEventName,
    Names.ContainerServiceClusterSupportEndingEventName,
    Names.ContainerServiceClusterSupportEndedEventName,
    Names.ContainerServiceNodePoolRollingStartedEventName,
    Names.ContainerServiceNodePoolRollingSucceededEventName,
    Names.ContainerServiceNodePoolRollingFailedEventName,
)
_NOTIFICATIONS = (
    Names.ResourceNotificationsHealthResourcesAvailabilityStatusChangedEventName,
    Names.ResourceNotificationsHealthResourcesAnnotatedEventName,
    Names.ResourceNotificationsContainerServiceEventResourcesScheduledEventName,
)
_RESOURCE_EVENTS = tuple(name for name in Names if name.startswith("Microsoft.Resources.Resource"))
_LONGEST_VALUE = 100


def read_event(event: func.EventGridEvent | func.CloudEvent, client_id: str) -> AzureEvent | None:
    """None for an event of another kind, and for the echo of a request of ours."""
    if isinstance(event, func.CloudEvent):
        kind, source, time = event.type, event.source, event.time
    else:
        kind, source, time = event.event_type, event.topic, event.event_time
    data = event.get_json()
    resource: object
    if kind in AKS_EVENTS:
        resource = source
    elif kind in _NOTIFICATIONS:
        data = value_at(data, "resourceInfo", "properties")
        resource = value_at(data, "targetResourceId") or event.subject
    elif kind in _RESOURCE_EVENTS and not _changes_nothing_new(data, client_id):
        resource = value_at(data, "resourceUri") or event.subject
    else:
        return None
    pairs = data.items() if isinstance(data, Mapping) else ()
    plain = {key: value[:_LONGEST_VALUE] for key, value in pairs if isinstance(value, str)}
    at = time.replace(tzinfo=time.tzinfo or UTC) if time else None
    return AzureEvent(kind, resource, at, plain) if isinstance(resource, str) else None


def read_queued_event(message: bytes, client_id: str) -> AzureEvent | None:
    """A delivery to a storage queue has the same JSON as one to the trigger."""
    try:
        datum = Datum(type="json", value=message.decode())
        event = EventGridEventInConverter.decode(datum, trigger_metadata={})
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
        return None
    return read_event(event, client_id)


def _changes_nothing_new(data: Any, client_id: str) -> bool:
    """Azure leaves out some of these fields at times, so any one of them is enough."""
    request_ids = (
        value_at(data, "correlationId"),
        value_at(data, "httpRequest", "clientRequestId"),
    )
    by_us = bool(client_id) and str(value_at(data, "claims", "appid")).lower() == client_id.lower()
    only_reads = "/listcluster" in str(value_at(data, "operationName")).lower()
    return by_us or only_reads or any(map(is_own_request, request_ids))
