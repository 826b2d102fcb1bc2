"""Sizes and quota through azure-mgmt-compute, and prices from the Retail Prices API."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from azure.core import PipelineClient
from azure.core.credentials import TokenCredential
from azure.core.rest import HttpRequest

from nodesmith.adapters.arm import client_options, translated, transport_options
from nodesmith.adapters.arm_bodies import Body, expecting, prices_filter, quota_from, sizes_from
from nodesmith.control.backoff import Backoff
from nodesmith.control.settings import Settings
from nodesmith.model.catalog import Quota, VmSize

_PRICES_API_VERSION = "2023-01-01-preview"
_MOST_PRICE_PAGES = 500


class ComputeClient:
    def __init__(
        self,
        settings: Settings,
        credential: TokenCredential,
        subscription: str,
        backoff: Backoff | None,
    ) -> None:
        # Slow to import, and most runs find all that they need in the cache.
        from azure.mgmt.compute import ComputeManagementClient

        self._client = ComputeManagementClient(credential, subscription, **client_options(settings))
        self._settings = settings
        self._guard = backoff.guard if backoff else nullcontext

    def sizes(self, region: str) -> list[VmSize]:
        with self._guard(), translated():
            skus = self._client.resource_skus.list(filter=f"location eq '{region}'")
            bodies = [sku.as_dict() for sku in skus]
        # Outside the guard: this API is not ARM, and has a rate limit of its own.
        with translated(), expecting("prices"):
            prices = list(self._price_rows(region))
        return sizes_from(bodies, prices, region)

    def quota(self, region: str) -> Quota:
        with self._guard(), translated():
            return quota_from([usage.as_dict() for usage in self._client.usage.list(region)])

    def _price_rows(self, region: str) -> Iterator[Body]:
        url = self._settings.prices_url
        query = {"api-version": _PRICES_API_VERSION, "$filter": prices_filter(region)}
        request = HttpRequest("GET", f"{url}?{urlencode(query, quote_via=quote)}")
        client: PipelineClient[Any, Any] = PipelineClient(url, **transport_options(self._settings))
        with client:
            for _ in range(_MOST_PRICE_PAGES):
                response = client.send_request(request)
                response.raise_for_status()
                page = response.json()
                yield from page["Items"]
                if not page.get("NextPageLink"):
                    return
                request = HttpRequest("GET", f"{url}?{urlsplit(page['NextPageLink']).query}")
        raise ValueError(f"more than {_MOST_PRICE_PAGES} pages")
