"""Pods and volumes whose data only their node holds."""

from tests.support.objects import manifest

SAFE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = f"{SAFE}-local-volumes"
EMPTY_DIR, HOST_PATH = {"emptyDir": {}}, {"hostPath": {"path": "/mnt/db"}}


def mounting(body, source, path="/data", by="", **mount):
    """Gives a pod or a workload the volume `data`. `by` names a further container to mount it."""
    spec = body["spec"]["template"]["spec"] if "template" in body["spec"] else body["spec"]
    spec["containers"] = [*spec["containers"], *[{"name": by, "image": "pause"}] * bool(by)]
    spec["containers"][-1]["volumeMounts"] = [{"name": "data", "mountPath": path, **mount}]
    spec["volumes"] = [{"name": "data", **source}]
    return body


def local_volume(node, key="kubernetes.io/hostname", source=None, phase="Bound", **metadata):
    """A PersistentVolume on that node, and its claim, which gets the `metadata`."""
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [node]}]}
    shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    spec = shared | (source or {"local": {"path": "/mnt/nvme"}})
    spec |= {"capacity": {"storage": "1Gi"}, "claimRef": {"namespace": "default", "name": "log"}}
    spec |= {"nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    wanted = shared | {"volumeName": "nvme", "resources": {"requests": {"storage": "1Gi"}}}
    claim = manifest("v1", "PersistentVolumeClaim", "log", spec=wanted)
    claim["metadata"] |= metadata
    return [manifest("v1", "PersistentVolume", "nvme", spec=spec, status={"phase": phase}), claim]
