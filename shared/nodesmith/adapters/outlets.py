"""What leaves the app: CloudEvents for Event Grid, and metrics for OpenTelemetry."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import msgspec
from azure.core.credentials import TokenCredential
from azure.core.messaging import CloudEvent
from azure.eventgrid import EventGridPublisherClient

from nodesmith.adapters.arm import translated, transport_options
from nodesmith.control.ports import Metric
from nodesmith.control.settings import Settings
from nodesmith.errors import NodesmithError

# Event Grid takes a megabyte at once.
_BATCH_BYTES = 700_000
_EXPORT_SECONDS = 10

# The client drops options that are given to its constructor. It obeys those given to `send`, but
# warns of each, for every event.
logging.getLogger("azure.eventgrid").setLevel(logging.ERROR)


def publish(
    settings: Settings, credential: TokenCredential, events: Sequence[Mapping[str, Any]]
) -> None:
    with translated(), EventGridPublisherClient(settings.events_url, credential) as grid:
        for batch in _batches(events):
            grid.send(batch, **transport_options(settings))


def _batches(events: Sequence[Mapping[str, Any]]) -> Iterator[list[CloudEvent[Any]]]:
    batch, size = list[CloudEvent[Any]](), 0
    for event in events:
        own = len(msgspec.json.encode(event))
        if batch and size + own > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(CloudEvent(**{**event, "time": datetime.fromisoformat(event["time"])}))
        size += own
    if batch:
        yield batch


def export(settings: Settings, metrics: Sequence[Metric]) -> None:
    """At once, because an instance may be gone before any periodic export."""
    # Slow to import, and few apps need them.
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.metrics import Observation
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricExportResult
    from opentelemetry.sdk.resources import Resource

    reader = InMemoryMetricReader()
    resource = Resource({"service.name": "nodesmith"})
    provider = MeterProvider([reader], resource, shutdown_on_exit=False)
    meter = provider.get_meter("nodesmith")
    for name, text, samples in metrics:
        seen = [Observation(value, labels) for labels, value in samples]
        observe = [partial(_as_seen, seen)]
        if name.endswith("_total"):
            meter.create_observable_counter(name, observe, description=text)
        else:
            meter.create_observable_gauge(name, observe, description=text)
    exporter = OTLPMetricExporter(
        f"{settings.otlp_url.rstrip('/')}/v1/metrics",
        certificate_file=settings.ca_file or None,
        timeout=_EXPORT_SECONDS,
    )
    try:
        data = reader.get_metrics_data()
        if data and exporter.export(data) is not MetricExportResult.SUCCESS:
            raise NodesmithError("the OpenTelemetry collector did not take the metrics")
    finally:
        exporter.shutdown()
        provider.shutdown()


def _as_seen(observations: list[Any], options: object) -> list[Any]:
    return observations
