"""Running clusters as files, and what `consolidate` says of them."""

from datetime import UTC, datetime

import nodesmith
from tests.support.objects import CAPACITY, ZONE, manifest, node, node_pool, pod
from tests.support.planning import CATALOG, through_files

NOW = datetime(2026, 12, 26, 3, tzinfo=UTC)
CLUSTER_ID = (
    "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/a"
    "/providers/Microsoft.ContainerService/managedClusters/b"
)


def pool(*requirements, name="default", policy="WhenEmptyOrUnderutilized", budget="100%", **fields):
    own = {"consolidationPolicy": policy, "budgets": [{"nodes": budget}]}
    return node_pool(name, *requirements, disruption=own | fields.pop("disruption", {}), **fields)


def machine(name, size, *pods, zone=1, owner="default", capacity="on-demand", created=None, **spec):
    """A node of the test catalogue, and its pods."""
    vcpus = int("".join(filter(str.isdigit, size.partition("_")[0])))
    labels = {"node.kubernetes.io/instance-type": f"Standard_{size}", ZONE: f"eastus-{zone}"}
    labels |= {CAPACITY: capacity} | ({"karpenter.sh/nodepool": owner} if owner else {})
    body = node(name, str(vcpus), f"{vcpus * (8 if size[0] == 'E' else 4)}Gi", labels, **spec)
    body["status"]["allocatable"] = body["status"]["capacity"] | {"cpu": f"{vcpus * 1000 - 200}m"}
    body["metadata"] |= {"creationTimestamp": created} if created else {}
    for index, each in enumerate(pods):
        metadata = each["metadata"] | {"name": f"{each['metadata']['name']}-{name}-{index}"}
        yield each | {"metadata": metadata, "spec": each["spec"] | {"nodeName": name}}
    yield body


def replica(app, cpu="1", memory="1Gi", kind="ReplicaSet", **fields):
    body = pod(app, cpu, memory, labels={"app": app, "pod-template-hash": "h"}, **fields)
    name = f"{app}-h" if kind == "ReplicaSet" else app
    body["metadata"]["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]
    return body


def policy(**spec):
    return manifest("nodesmith.io/v1", "ClusterPolicy", "b", spec={"clusterId": CLUSTER_ID, **spec})


def flat(objects):
    return [one for each in objects for one in ([each] if isinstance(each, dict | str) else each)]


def moves_of(*objects, catalog=CATALOG, now=NOW, **options):
    objects = flat(objects)
    answer = through_files(nodesmith.consolidate, objects, catalog, now=now, **options)
    _check_the_contract(answer, [each for each in objects if isinstance(each, dict)])
    return answer


def end_sizes(answer):
    return sorted(each["vmSize"].removeprefix("Standard_") for each in answer["nodes"])


def codes(answer):
    return {each["node"]: each["code"] for each in answer["kept"]}


def starting(answer):
    return sorted(name for move in answer["moves"] if move["startsNow"] for name in move["remove"])


def _check_the_contract(answer, objects):
    present = {each["metadata"]["name"] for each in objects if each["kind"] == "Node"}
    removed, launched = (
        [n for m in answer["moves"] for n in m[key]] for key in ("remove", "launch")
    )
    assert len({*removed, *launched}) == len(removed) + len(launched)
    assert {each["name"] for each in answer["nodes"]} == present - {*removed} | {*launched}
    assert codes(answer).keys() == present - {*removed}
    assert (
        abs(sum(each["usdPerHour"] for each in answer["nodes"]) - answer["targetUsdPerHour"]) < 1e-5
    )
