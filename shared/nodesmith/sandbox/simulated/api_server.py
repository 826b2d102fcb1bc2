"""As much of a Kubernetes API server as nodesmith and the stand-in kubelet use."""

import re
import threading
from itertools import count
from operator import itemgetter
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec

from nodesmith.control.ports import Clock
from nodesmith.model.merging import merged
from nodesmith.sandbox.kubectl import KINDS, Kubectl, Object, is_finished
from nodesmith.sandbox.pod_runner import condition, time_text
from nodesmith.sandbox.simulated import rbac
from nodesmith.sandbox.simulated.availability import covers, is_live, is_ready, pdb_status

_PATH = re.compile(
    r"/(api/v1|apis/[^/]+/[^/]+)(?:/namespaces/([^/]+)(?=/(?!status$)))?/(\w+)(?:/([^/]+))?"
    r"(/status|/eviction|/scale)?"
)
_FIELD_TEST = re.compile(r"([\w.]+)(!?=)([^,]*)")
_LABEL_VALUE = re.compile(r"(?:[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?)?", re.ASCII)
_CRD = "CustomResourceDefinition"
_KIND_OF = {(api, plural): kind for kind, (api, plural, _) in KINDS.items()}


class ApiServer:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.objects: dict[str, dict[tuple[str, str], Object]] = {kind: {} for kind in KINDS}
        self.lock = threading.RLock()
        self.version = 0
        self._uids = count(1)
        # Most simulated time is idle, and asks the same again and again.
        self._replies: dict[str, tuple[int, bytes]] = {}
        self._replies_of = 0
        self.verdicts: dict[tuple[str, ...], bool] = {}

    def request(self, method: str, path: str, body: Any = None) -> tuple[int, bytes]:
        with self.lock:
            if self._replies_of != self.version:
                self._replies, self._replies_of = {}, self.version
            if method == "GET" and path in self._replies:
                return self._replies[path]
            status, reply = self._handle(
                method, path, msgspec.json.decode(msgspec.json.encode(body))
            )
            answer = status, msgspec.json.encode(reply)
            if method == "GET":
                self._replies[path] = answer
            return answer

    def create(self, kind: str, namespace: str, body: Object) -> Object:
        metadata = body["metadata"]
        metadata["uid"] = f"uid-{next(self._uids)}"
        metadata.setdefault("creationTimestamp", time_text(self._clock.now()))
        if KINDS[kind][2]:
            metadata["namespace"] = namespace
        if kind != "Node":
            body["status"] = {"phase": "Pending"} if kind == "Pod" else {}
        self.objects[kind][metadata.get("namespace", ""), metadata["name"]] = body
        self.changed(body)
        return body

    def changed(self, body: Object) -> None:
        self.version += 1
        if "Role" in body.get("kind", ""):
            self.verdicts.clear()
        body["metadata"]["resourceVersion"] = str(self.version)

    def delete(self, kind: str, body: Object, now: bool = False) -> None:
        """A pod on a node goes only once its kubelet has stopped it."""
        metadata = body["metadata"]
        self.changed(body)
        now = now or body.get("spec", {}).get("terminationGracePeriodSeconds") == 0
        if kind == "Pod" and body["spec"].get("nodeName") and not (now or is_finished(body)):
            metadata["deletionTimestamp"] = time_text(self._clock.now())
        else:
            del self.objects[kind][metadata.get("namespace", ""), metadata["name"]]

    def mark_disrupted(self, pod: Object, reason: str) -> None:
        """A Job's pod failure policy can tell such an end from the pod's own failure."""
        target = condition("DisruptionTarget", True, self._clock.now()) | {"reason": reason}
        others = (c for c in pod["status"].get("conditions", ()) if c["type"] != target["type"])
        pod["status"] = pod["status"] | {"conditions": [*others, target]}

    def _handle(self, method: str, url: str, body: Any) -> tuple[int, Object]:
        parts = urlsplit(url)
        query = dict(parse_qsl(parts.query))
        if not (match := _PATH.fullmatch(parts.path)) or (match[1], match[3]) not in _KIND_OF:
            return 404, {"message": "the server could not find the requested resource"}
        api, namespace, plural, name, status = match.groups(default="")
        kind, status = _KIND_OF[api, plural], status.removeprefix("/scale")
        if "karpenter" in api and ("", f"{plural}.{api.split('/')[1]}") not in self.objects[_CRD]:
            return 404, {"message": "the server could not find the requested resource"}
        if kind == "SubjectAccessReview":
            spec = body["spec"]
            allowed = rbac.allows(self.objects, spec["user"], spec["resourceAttributes"])
            return 201, {"status": {"allowed": allowed}}
        if method == "GET" and not name:
            values = ",".join(re.findall(r" in \(([^)]*)\)", query.get("labelSelector", "")))
            if not all(map(_LABEL_VALUE.fullmatch, values.split(","))):
                return 400, {"message": f"unable to parse requirement: invalid value in {values}"}
            return 200, self._list(kind, namespace, query)
        current = self.objects[kind].get((namespace, name or body["metadata"]["name"]))
        if method == "POST" and not name:
            home = self.objects["Namespace"].get(("", namespace))
            if home and home["status"].get("phase") == "Terminating":
                return 403, {"message": f"namespace {namespace} is being terminated"}
            if current:
                return 409, {"message": f"{plural} already exists"}
            return 201, self.create(kind, namespace, body)
        if current is None:
            return 404, {"message": f'{plural} "{name}" not found'}
        if method in ("POST", "DELETE"):
            options = (body.get("deleteOptions") if method == "POST" else body) or {}
            uid = current["metadata"]["uid"]
            if options.get("preconditions", {}).get("uid", uid) != uid:
                return 409, {"message": "Precondition failed: UID in precondition"}
            if method == "POST":
                if refusal := self._refusal_to_evict(current):
                    return refusal
                self.mark_disrupted(current, "EvictionByEvictionAPI")
            self.delete(kind, current, now=query.get("gracePeriodSeconds") == "0")
            if "gracePeriodSeconds" in options:
                current["metadata"]["deletionGracePeriodSeconds"] = options["gracePeriodSeconds"]
        elif isinstance(body, list):
            version = current["metadata"]["resourceVersion"]
            if any(
                o["path"] == "/metadata/resourceVersion" and o["value"] != version for o in body
            ):
                return 409, {"message": "the object has been modified"}
            if not _json_patch(current, body):
                return 422, {"message": "the server rejected our request"}
            self.changed(current)
        elif method == "PATCH":
            uid = current["metadata"]["uid"]
            if body.get("metadata", {}).get("uid", uid) != uid:
                return 422, {"message": "metadata.uid: field is immutable"}
            version = current["metadata"]["resourceVersion"]
            if body.get("metadata", {}).get("resourceVersion", version) != version:
                return 409, {"message": "the object has been modified"}
            patch = {k: v for k, v in body.items() if (k == "status") == bool(status)}
            current |= merged(current, patch)
            self.changed(current)
        return 200, current

    def _refusal_to_evict(self, pod: Object) -> tuple[int, Object] | None:
        pdbs = [pdb for pdb in self.objects["PodDisruptionBudget"].values() if covers(pdb, pod)]
        if not pdbs or pod["status"]["phase"] != "Running" or not is_live(pod):
            return None
        if len(pdbs) > 1:
            return 500, {"message": "This pod has more than one PodDisruptionBudget."}
        now = pdb_status(pdbs[0], self.objects["Pod"].values())
        # Until an evicted pod's successor exists, only the stored status knows how many are due.
        wanted = max(now["desiredHealthy"], pdbs[0]["status"].get("desiredHealthy", 0))
        if is_ready(pod) and now["currentHealthy"] <= wanted:
            return 429, {"message": "Cannot evict pod as it would violate its disruption budget."}
        return None

    def select(self, kind: str, namespace: str, fields: str) -> list[tuple[str, Object]]:
        """The stored objects themselves, with their keys and in the order of those."""
        objects = self.objects[kind].items()
        found = [("/".join(key), body) for key, body in objects if namespace in ("", key[0])]
        for path, sign, value in _FIELD_TEST.findall(fields):
            steps, wanted = path.split("."), sign == "="
            found = [pair for pair in found if (_field(pair[1], steps) == value) == wanted]
        return sorted(found, key=itemgetter(0))

    def _list(self, kind: str, namespace: str, query: dict[str, str]) -> Object:
        after, labels = query.get("continue", ""), query.get("labelSelector")
        found = [
            (key, body)
            for key, body in self.select(kind, namespace, query.get("fieldSelector", ""))
            if key > after and (not labels or _has_labels(body, labels))
        ]
        page = found[: int(query.get("limit", len(found)))]
        more = {"continue": page[-1][0]} if len(page) < len(found) else {}
        return {"metadata": more, "items": [body for _, body in page]}


class Informer(Kubectl):
    """For the stand-ins, which list at every step and change no object that they have listed."""

    def __init__(self, server: ApiServer) -> None:
        super().__init__(server)
        self._server = server
        self._lists: dict[tuple[str, str], tuple[int, list[Object]]] = {}

    def all(self, kind: str, fields: str = "") -> list[Object]:
        server = self._server
        with server.lock:
            version, items = self._lists.get((kind, fields), (-1, []))
            if version != server.version:
                items = [dict(body) for _, body in server.select(kind, "", fields)]
                self._lists[kind, fields] = server.version, items
            return items


class AsUser:
    """The server, for a user who may do only what RBAC grants."""

    def __init__(self, server: ApiServer, user: str) -> None:
        self._server, self._user = server, user

    def request(self, method: str, path: str, body: Any = None) -> tuple[int, bytes]:
        server, key = self._server, (self._user, method, path)
        if (allowed := server.verdicts.get(key)) is None:
            with server.lock:
                access = rbac.access_of(method, path)
                allowed = server.verdicts[key] = rbac.allows(server.objects, self._user, access)
        if allowed:
            return server.request(method, path, body)
        return 403, msgspec.json.encode({"message": f"forbidden: User {self._user} cannot do that"})


def _field(body: Any, steps: list[str]) -> str:
    for step in steps:
        body = body.get(step, {})
    return str(body or "")


def _has_labels(body: Object, selector: str) -> bool:
    """Knows `key`, `!key` and `key in (a,b)`."""
    labels = body["metadata"].get("labels", {})
    return all(
        (labels.get(key) in values.split(",") if values else key in labels) != bool(negated)
        for negated, key, values in re.findall(r"(!?)([\w./-]+)(?: in \(([^)]*)\))?", selector)
    )


def _json_patch(target: Object, operations: list[Object]) -> bool:
    """Knows `test` and `add`, the tests first."""
    for operation in operations:
        *steps, last = operation["path"].split("/")[1:]
        owner: Any = target
        for step in steps:
            owner = owner[int(step)] if isinstance(owner, list) else (owner or {}).get(step)
        if owner is None or (operation["op"] == "test" and owner.get(last) != operation["value"]):
            return False
        if steps[-1] == "taints" and any(t["key"] == operation["value"]["key"] for t in owner):
            return False
        if last == "-":
            owner.append(operation["value"])
        else:
            owner[last] = operation["value"]
    return True
