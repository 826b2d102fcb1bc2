"""Event Grid deliveries."""

AKS = "Microsoft.ContainerService."
AKS_TYPES = (
    "NewKubernetesVersionAvailable",
    "ClusterSupportEnding",
    "ClusterSupportEnded",
    "NodePoolRollingStarted",
    "NodePoolRollingSucceeded",
    "NodePoolRollingFailed",
)


def event(kind, source, subject="", data=None, schema="eventgrid"):
    common = {"id": "1", "subject": subject, "data": {} if data is None else data}
    time = "2026-01-05T09:00:00.0000000Z"
    if schema == "cloudevents":
        return common | {"specversion": "1.0", "type": kind, "source": str(source), "time": time}
    return common | {"eventType": kind, "topic": str(source), "eventTime": time, "dataVersion": "1"}


def rolled(world, schema="eventgrid"):
    kind, data = AKS + "NodePoolRollingSucceeded", {"nodePoolName": "system"}
    return event(kind, world.cluster.id, world.cluster.id.name, data, schema)
