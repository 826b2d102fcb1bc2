"""What would be lost with a pod or a node, worked out from the documented rules alone."""

from pathlib import PurePosixPath

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_VOLUMES = f"{SAFE_TO_EVICT}-local-volumes"
_SCRATCH = ("/tmp", "/run", "/var/tmp", "/var/run", "/var/cache", "/var/log")


def at_stake(objects, pods):
    """By a pod's uid or a node's name: what its owner has not agreed to lose."""
    stakes = {pod["metadata"]["uid"]: _of_pod(objects, pod) for pod in pods}
    for volume in objects["PersistentVolume"].values():
        if volume["status"].get("phase") == "Bound" and not _is_waived(volume):
            (term,) = volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"]
            for node in term["matchExpressions"][0]["values"]:
                stakes[node] = f"the local volume {volume['metadata']['name']}"
    return {key: what for key, what in stakes.items() if what}


def _of_pod(objects, pod):
    if pod["status"]["phase"] != "Running" or _is_waived(pod):
        return ""
    # A released pod has no owner, so its workload is found by its label.
    key = pod["metadata"]["namespace"], pod["metadata"].get("labels", {}).get("app")
    if job := objects["Job"].get(key):
        rules = job["spec"].get("podFailurePolicy", {}).get("rules", ())
        if not any(rule["action"] == "Ignore" for rule in rules):
            return "a Job's work"
    workload = objects["Deployment"].get(key) or objects["StatefulSet"].get(key)
    for volume, mount in _data_mounts(pod):
        if "hostPath" in volume and not mount.get("readOnly"):
            return f"the hostPath {volume['hostPath']['path']}"
        if volume.get("emptyDir") == {} and workload and workload["spec"]["replicas"] == 1:
            return "the only replica's emptyDir"
    return ""


def _data_mounts(pod):
    """The simulation's pods have one container."""
    waived = pod["metadata"].get("annotations", {}).get(SAFE_VOLUMES, "").split(",")
    volumes = {each["name"]: each for each in pod["spec"].get("volumes", ())}
    for mount in pod["spec"]["containers"][0].get("volumeMounts", ()):
        is_scratch = any(map(PurePosixPath(mount["mountPath"]).is_relative_to, _SCRATCH))
        if not is_scratch and mount["name"] not in waived:
            yield volumes[mount["name"]], mount


def _is_waived(body):
    return body["metadata"].get("annotations", {}).get(SAFE_TO_EVICT) == "true"
