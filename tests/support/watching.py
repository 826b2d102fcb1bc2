"""Every change that the real API server reports, so that no moment goes unseen."""

import json
import threading
from contextlib import contextmanager, suppress

import urllib3

from nodesmith.sandbox.kubectl import path_of


@contextmanager
def watching(world, kind, hear, **selectors):
    """Calls `hear` with all objects of that kind in the default namespace, after each change."""
    plane = world.plane
    client = urllib3.PoolManager(ca_cert_data=plane.ca_pem, retries=False)
    stream = client.request(
        "GET",
        plane.server + path_of(kind, "", "default"),
        fields={"watch": "1", "resourceVersion": "0", **selectors},
        headers={"Authorization": f"Bearer {plane.admin_token}"},
        preload_content=False,
    )

    def read():
        objects, rest = {}, b""
        with suppress(urllib3.exceptions.HTTPError):
            for chunk in stream.stream():
                *lines, rest = (rest + chunk).split(b"\n")
                for change in map(json.loads, lines):
                    objects[name := change["object"]["metadata"]["name"]] = change["object"]
                    if change["type"] == "DELETED":
                        del objects[name]
                    hear(objects.values())

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        yield
    finally:
        stream.shutdown()
        reader.join(10)


@contextmanager
def watching_endpoints(world, service):
    """Yields the number of ready endpoints after each change."""
    seen = []

    def hear(slices):
        seen.append(sum(e["conditions"]["ready"] for s in slices for e in s["endpoints"] or ()))

    with watching(
        world, "EndpointSlice", hear, labelSelector=f"kubernetes.io/service-name={service}"
    ):
        yield seen
