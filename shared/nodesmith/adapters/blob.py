"""The store, on Azure Blob storage."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from azure.core import MatchConditions
from azure.core.credentials import TokenCredential
from azure.core.exceptions import (
    AzureError,
    HttpResponseError,
    ResourceExistsError,
    ResourceNotFoundError,
)
from azure.storage.blob import BlobLeaseClient, BlobServiceClient, LinearRetry

from nodesmith.control.ports import Blob, StoreError, Superseded
from nodesmith.control.settings import Settings
from nodesmith.errors import InputError


class BlobStore:
    def __init__(self, settings: Settings, credential: TokenCredential) -> None:
        # The SDK's own back-off starts at 15 s, which is a whole tick.
        options: dict[str, Any] = {
            "retry_policy": LinearRetry(backoff=1, retry_total=2, random_jitter_range=0),
            "connection_timeout": 10,
            "read_timeout": 30,
        }
        if settings.storage_url:
            service = BlobServiceClient(settings.storage_url, credential, **options)
        elif text := settings.storage_connection_string:
            try:
                service = BlobServiceClient.from_connection_string(text, **options)
            except ValueError:
                raise InputError("the storage connection string is malformed") from None
        else:
            raise InputError(
                "no storage account is set; set NODESMITH_STORAGE_URL to the app's "
                "https://ACCOUNT.blob.core.windows.net, or try `nodesmith sandbox`"
            )
        self._container = service.get_container_client(settings.container)

    def read(self, name: str) -> Blob | None:
        with _translated(f"read {name}"):
            try:
                download = self._container.download_blob(name)
            except ResourceNotFoundError:
                return None
            return Blob(download.readall(), download.properties.etag)

    def write(self, name: str, data: bytes, etag: str | None) -> str:
        blob = self._container.get_blob_client(name)
        with _translated(f"write {name}"):
            if etag:
                condition = MatchConditions.IfNotModified
                reply = blob.upload_blob(data, overwrite=True, etag=etag, match_condition=condition)
            else:
                try:
                    reply = blob.upload_blob(data)
                except ResourceNotFoundError:
                    with suppress(ResourceExistsError):
                        self._container.create_container()
                    reply = blob.upload_blob(data)
            return str(reply["etag"])

    def names(self, prefix: str) -> list[str]:
        with _translated(f"list {prefix}"):
            try:
                return list(self._container.list_blob_names(name_starts_with=prefix))
            except ResourceNotFoundError:
                return []

    def delete(self, name: str) -> None:
        with _translated(f"delete {name}"), suppress(ResourceNotFoundError):
            self._container.delete_blob(name)

    def lease(self, name: str, seconds: int) -> "BlobLease | None":
        blob = self._container.get_blob_client(name)
        with suppress(Superseded), _translated(f"lease {name}"):
            try:
                return BlobLease(blob.acquire_lease(seconds))
            except ResourceNotFoundError:
                with suppress(Superseded):
                    self.write(name, b"", None)
                return BlobLease(blob.acquire_lease(seconds))
        return None


class BlobLease:
    def __init__(self, client: BlobLeaseClient) -> None:
        self._client = client

    def renew(self) -> None:
        with _translated("keep the lease"):
            self._client.renew()

    def release(self) -> None:
        with _translated("release the lease"):
            self._client.release()


@contextmanager
def _translated(action: str) -> Iterator[None]:
    try:
        yield
    except AzureError as error:
        if isinstance(error, HttpResponseError) and error.status_code in (409, 412):
            raise Superseded(f"Could not {action}: another run got there first.") from None
        cause = str(error).partition("\n")[0]
        raise StoreError(f"Blob storage: could not {action}: {cause}") from None
