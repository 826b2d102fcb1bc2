"""The emulator's REST interface, which both the SDKs and the simulated world go through."""

import base64
import copy
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from nodesmith.model.policy import ClusterId
from nodesmith.sandbox.arm import region
from nodesmith.sandbox.arm.authority import Authority
from nodesmith.sandbox.arm.cloud import REGION, SUBSCRIPTION, Cloud, Operation
from nodesmith.sandbox.arm.replies import ArmRefused, Refused, Reply
from nodesmith.sandbox.arm.resources import Cluster, Pool

PRICES_PATH = "/api/retail/prices"

_ROOT = f"/subscriptions/{SUBSCRIPTION}"
_OPERATIONS = f"{_ROOT}/providers/Microsoft.ContainerService/locations/{REGION}/operations/"
_FEATURES = f"{_ROOT}/providers/Microsoft.Features/providers/Microsoft.ContainerService/features/"
# A real operation URL is signed, and about this long.
_SIGNATURE = "s" * 3000
_CLUSTER = re.compile(
    rf"{_ROOT}/resourcegroups/([^/]+)/providers/microsoft.containerservice/managedclusters/([^/]+)"
    r"(?:/agentpools/([^/]+))?(?:/([\w/-]+))?"
)
_PAGE, _LONG_PAGE = 50, 1000
_MOST_BUSY_POOLS = 2


@dataclass(frozen=True)
class Request:
    method: str
    url: str
    body: Any = None
    # With names in lower case.
    headers: Mapping[str, str] = field(default_factory=dict)
    # Nobody stands for an owner.
    principal: str = ""

    @property
    def path(self) -> str:
        return urlsplit(self.url).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.url).query))


class Routes:
    def __init__(self, cloud: Cloud, base_url: str = "") -> None:
        self.cloud, self.base_url, self.authority = cloud, base_url, Authority()
        # The method, path and status of every request.
        self.log: list[tuple[str, str, int]] = []
        # Event Grid events that the writes have raised and nobody has collected.
        self.events: list[dict[str, Any]] = []
        # The latest CloudEvents that the app's own topic has been sent.
        self.published: deque[Mapping[str, Any]] = deque(maxlen=10_000)

    def handle(self, request: Request) -> Reply:
        with self.cloud.lock:
            self.cloud.advance()
            try:
                reply = self._route(request)
            except Refused as refusal:
                reply = refusal.reply
            if request.method != "GET" and reply.status < 300 and "/role" not in request.path:
                self.events.append(self._event(request))
                if self.cloud.faults.lost_replies and "Credential" not in request.path:
                    self.cloud.faults.lost_replies -= 1
                    reply = ArmRefused(504, "GatewayTimeout", "No reply came in time.").reply
            self.log.append((request.method, request.path, reply.status))
            return copy.deepcopy(reply)

    def _route(self, request: Request) -> Reply:
        cloud, path = self.cloud, request.path.lower()
        if path == PRICES_PATH:
            here = f"armRegionName eq '{REGION}'" in request.query.get("$filter", "")
            rows = [
                row for s in cloud.sizes.values() if here for row in region.price_rows(s, REGION)
            ]
            size = _LONG_PAGE if cloud.quirks.price_pages_are_long else _PAGE
            return self._page(request, rows, "Items", "NextPageLink", size)
        cloud.throttle.pass_arm(request.method, cloud.clock.now())
        self.authority.check(request.principal, request.method, request.path, request.body)
        if reply := self.authority.handle(
            request.method, request.path, request.query, request.body
        ):
            return reply
        if path == f"{_ROOT}/providers/microsoft.compute/skus":
            here = request.query.get("$filter") == f"location eq '{REGION}'"
            return self._page(
                request, [region.sku_body(s, REGION) for s in cloud.sizes.values() if here]
            )
        if path == f"{_ROOT}/providers/microsoft.compute/locations/{REGION}/usages":
            used, lag = cloud.used_vcpus(), cloud.faults.usage_lag_vcpus
            spelt = (
                {"lowPriorityCores": "spotCores"} if cloud.quirks.spot_quota_spelt_otherwise else {}
            )
            usages = [
                region.usage_body(spelt.get(name, name), used[name], limit + lag)
                for name, limit in cloud.quota.items()
            ]
            return self._page(request, usages)
        if path.startswith(_FEATURES.lower()):
            is_on = request.path.rpartition("/")[2] in cloud.features
            return Reply(200, {"properties": {"state": "Registered" if is_on else "NotRegistered"}})
        if path.startswith(_OPERATIONS.lower()):
            return self._operation(request)
        if (match := _CLUSTER.fullmatch(path)) and (
            cluster := cloud.clusters.get(ClusterId(SUBSCRIPTION, match[1], match[2]))
        ):
            if match[3]:
                return self._pool_route(request, cluster, match[3], match[4] or "")
            return self._cluster_route(request, cluster, match[4] or "")
        raise ArmRefused(404, "ResourceNotFound", f"{request.path} was not found.")

    def _cluster_route(self, request: Request, cluster: Cluster, action: str) -> Reply:
        if (request.method, action) == ("GET", ""):
            self._spend("GetManagedClusterHandler.GET", cluster.id.key)
            return Reply(200, cluster.body())
        if (request.method, action) == ("PUT", ""):
            self._spend("PutManagedClusterHandler.PUT", cluster.id.key)
            for pool in (None, *cluster.pools.values()):
                _check_idle(cluster, pool)
            _check_conditions(request, cluster)
            operation = self.cloud.put_cluster(cluster, request.body)
            return self._accepted(200, operation, cluster.body())
        self._spend("Default")
        if (request.method, action) == ("GET", "agentpools"):
            return self._list(request, [pool.body() for pool in cluster.pools.values()])
        if (request.method, action) == ("GET", "maintenanceconfigurations"):
            windows = cluster.maintenance_windows.items()
            listed = [{"name": name, "properties": {"maintenanceWindow": w}} for name, w in windows]
            return self._list(request, listed)
        if (request.method, action) == ("POST", "listclusterusercredential"):
            kubeconfig = cluster.kubeconfig if cluster.entra else cluster.admin_kubeconfig
            value = base64.b64encode(kubeconfig).decode()
            return Reply(200, {"kubeconfigs": [{"name": "clusterUser", "value": value}]})
        raise ArmRefused(405, "MethodNotAllowed", f"{request.method} is not emulated here.")

    def _pool_route(self, request: Request, cluster: Cluster, name: str, action: str) -> Reply:
        cloud, pool, route = self.cloud, cluster.pools.get(name), (request.method, action)
        if route == ("PUT", ""):
            self._spend("PutAgentPoolHandler.PUT", f"{cluster.id.key}/{name}")
            _check_idle(cluster, pool)
            self._check_parallel(cluster)
            _check_conditions(request, pool)
            operation = cloud.put_pool(cluster, name, request.body["properties"])
            return self._accepted(200 if pool else 201, operation, operation.target.body())
        self._spend("Default")
        if pool is None:
            if route == ("DELETE", ""):
                return Reply(204)
            raise Refused(404, "NotFound", f"Could not find the agent pool {name}.")
        if route == ("GET", ""):
            return Reply(200, pool.body())
        if route == ("GET", "machines"):
            return self._list(request, [pool.machine_body(vm) for vm in pool.vms])
        if request.method == "GET" and action.startswith("machines/"):
            for vm in (vm for vm in pool.vms if action == f"machines/{vm.name}"):
                return Reply(200, pool.machine_body(vm))
            raise Refused(404, "NotFound", "Could not find the machine.")
        if route == ("GET", "upgradeprofiles/default"):
            versions = {"kubernetesVersion": cluster.version, "osType": "Linux"}
            latest = {"latestNodeImageVersion": cluster.latest_image}
            return Reply(200, {"name": "default", "properties": versions | latest})
        if route == ("POST", "deletemachines"):
            _check_idle(cluster, pool)
            self._check_parallel(cluster)
            return self._accepted(202, cloud.delete_machines(pool, request.body["machineNames"]))
        if route == ("DELETE", ""):
            _check_conditions(request, pool)
            return self._accepted(202, cloud.delete_pool(pool))
        raise ArmRefused(405, "MethodNotAllowed", f"{request.method} is not emulated here.")

    def _check_parallel(self, cluster: Cluster) -> None:
        busy = sum(pool.busy for pool in cluster.pools.values())
        if self.cloud.quirks.parallel_pools_capped and busy >= _MOST_BUSY_POOLS:
            raise Refused(409, "OperationNotAllowed", "Too many operations are in progress.")

    def _operation(self, request: Request) -> Reply:
        self._spend("GetOperationStatusHandler.GET")
        operation = self.cloud.operations.get(request.path.rpartition("/")[2])
        if operation is None or request.query.get("s") != _SIGNATURE:
            raise Refused(404, "NotFound", "The operation was not found.")
        body = {
            "name": operation.id,
            "status": operation.status,
            "startTime": operation.started_at.isoformat(),
        }
        return Reply(200, body | ({"error": operation.error} if operation.error else {}))

    def _accepted(self, status: int, operation: Operation, body: Any = None) -> Reply:
        url = f"{self.base_url}{_OPERATIONS}{operation.id}?api-version=2016-03-30&s={_SIGNATURE}"
        location = {"Location": url.replace("/operations/", "/operationresults/")}
        return Reply(
            status, body, {"Azure-AsyncOperation": url} | (location if status == 202 else {})
        )

    def _list(self, request: Request, items: list[Any]) -> Reply:
        return self._page(request, [] if self.cloud.faults.empty_lists else items)

    def _page(
        self,
        request: Request,
        items: list[Any],
        key: str = "value",
        link: str = "nextLink",
        size: int = _PAGE,
    ) -> Reply:
        """As on Azure, the last link can lead to an empty page."""
        start = int(request.query.get("skipToken", 0))
        page = items[start : start + size]
        query = urlencode(request.query | {"skipToken": str(start + size)})
        return Reply(
            200, {key: page, link: f"{self.base_url}{request.path}?{query}" if page else None}
        )

    def _spend(self, handler: str, scope: str = "") -> None:
        self.cloud.throttle.pass_aks(handler, scope, self.cloud.clock.now())

    def _event(self, request: Request) -> dict[str, Any]:
        verb = {"PUT": "Write", "DELETE": "Delete"}.get(request.method, "Action")
        resource, _, action = request.path.rpartition("/")
        kind = "agentPools/" * ("/agentPools/" in request.path)
        operation = f"{action}/action" if verb == "Action" else f"{kind}{verb.lower()}"
        return {
            "id": str(len(self.log)),
            "topic": request.path.partition("/providers/")[0],
            "subject": resource if verb == "Action" else request.path,
            "eventType": f"Microsoft.Resources.Resource{verb}Success",
            "eventTime": self.cloud.clock.now().strftime("%Y-%m-%dT%H:%M:%SZ"),
            "dataVersion": "2",
            "data": {
                "resourceUri": resource if verb == "Action" else request.path,
                "operationName": f"Microsoft.ContainerService/managedClusters/{operation}",
                "correlationId": request.headers.get("x-ms-correlation-request-id", ""),
                "httpRequest": {
                    "clientRequestId": request.headers.get("x-ms-client-request-id", "")
                },
                "status": "Succeeded",
            },
        }


def _check_idle(cluster: Cluster, pool: Pool | None) -> None:
    if cluster.busy:
        message = f"There is an in progress {cluster.state} operation on the managed cluster."
        raise Refused(409, "OperationNotAllowed", message)
    if pool and pool.busy:
        message = f"There is an in progress {pool.state} operation on agent pool {pool.name}."
        raise Refused(409, "OperationNotAllowed", message)


def _check_conditions(request: Request, target: Pool | Cluster | None) -> None:
    match, none_match = (request.headers.get(name) for name in ("if-match", "if-none-match"))
    if match and none_match:
        raise Refused(400, "BadRequest", "If-Match and If-None-Match cannot both be given.")
    if (none_match and target) or (match and match.strip('"') != (target and target.etag)):
        raise Refused(412, "PreconditionFailed", "The ETag condition was not met.")
