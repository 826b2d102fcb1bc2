"""Builds the real ports from the settings. Nothing here touches the network until it is used."""

import logging
import os
from functools import cache, partial

from azure.core.credentials import TokenCredential
from azure.identity import DefaultAzureCredential, ManagedIdentityCredential
from azure.mgmt.containerservice import ContainerServiceClient

from nodesmith.adapters.aks import AksClient
from nodesmith.adapters.arm import client_options
from nodesmith.adapters.blob import BlobStore
from nodesmith.adapters.clock import SystemClock
from nodesmith.adapters.compute import ComputeClient
from nodesmith.adapters.kube_access import AksApi
from nodesmith.adapters.kubernetes import KubernetesCluster
from nodesmith.adapters.outlets import export, publish
from nodesmith.adapters.web import signing_keys
from nodesmith.control.backoff import Backoff
from nodesmith.control.ports import Ports
from nodesmith.control.settings import Settings
from nodesmith.model.policy import ClusterId


def azure_credential(settings: Settings) -> TokenCredential:
    """The app's managed identity where the platform provides one, and else the user's sign-in."""
    # The SDKs log every request, and failures that we report ourselves.
    for name in ("azure.core", "azure.identity", "azure.storage", "azure.mgmt", "urllib3"):
        logging.getLogger(name).setLevel(logging.ERROR)
    if os.environ.get("IDENTITY_ENDPOINT"):
        return ManagedIdentityCredential(client_id=settings.client_id or None)
    # Probing for a VM's identity would stall each command on a laptop.
    return DefaultAzureCredential(exclude_managed_identity_credential=True)


def azure_ports(settings: Settings, as_operator: bool = False) -> Ports:
    """Only an operator's ports use an administrator's credential without impersonating the app."""
    user = None if as_operator else settings.principal_id.lower()
    credential, clock = azure_credential(settings), SystemClock()
    store = BlobStore(settings, credential)

    @cache
    def container_service(subscription: str) -> ContainerServiceClient:
        return ContainerServiceClient(credential, subscription, **client_options(settings))

    def aks(cluster: ClusterId) -> AksClient:
        backoff = Backoff(store, clock, cluster.subscription)
        return AksClient(container_service(cluster.subscription), cluster, backoff)

    @cache
    def kubernetes(cluster: ClusterId) -> KubernetesCluster:
        return KubernetesCluster(AksApi(cluster, aks(cluster), credential, store, clock, user))

    @cache
    def compute(subscription: str) -> ComputeClient:
        return ComputeClient(
            settings, credential, subscription, Backoff(store, clock, subscription)
        )

    keys = partial(signing_keys, settings)
    outlets = (partial(publish, settings, credential), partial(export, settings))
    return Ports(clock, store, kubernetes, aks, compute, keys, *outlets)
