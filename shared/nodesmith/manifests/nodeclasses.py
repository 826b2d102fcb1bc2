"""AKSNodeClasses. Nested settings are respelt here as an agent pool takes them."""

import copy
import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from nodesmith.manifests.fields import corrected, mend_case, unknown_fields
from nodesmith.manifests.nodepool_forms import mapping_at
from nodesmith.manifests.schema import Metadata, Schema
from nodesmith.model.duration import parse_duration
from nodesmith.model.finding import Finding
from nodesmith.model.nodepools import NodeClass
from nodesmith.model.quantity import MEMORY, MIB, parse_quantity

_SYSCTL_GROUPS = ("fs", "kernel", "net", "vm")


class Kubelet(Schema, frozen=True):
    cpu_manager_policy: Literal["none", "static"] | None = None
    cpu_cfs_quota: bool | None = field(default=None, name="cpuCFSQuota")
    cpu_cfs_quota_period: str | None = field(default=None, name="cpuCFSQuotaPeriod")
    image_gc_high: int | None = field(default=None, name="imageGCHighThresholdPercent")
    image_gc_low: int | None = field(default=None, name="imageGCLowThresholdPercent")
    topology_manager_policy: str | None = None
    allowed_unsafe_sysctls: list[str] | None = None
    container_log_max_size: str | None = None
    container_log_max_files: int | None = None
    pod_pids_limit: int | None = None
    fail_swap_on: bool | None = None

    def for_agent_pool(self) -> dict[str, Any]:
        return _present(
            cpuManagerPolicy=self.cpu_manager_policy,
            cpuCfsQuota=self.cpu_cfs_quota,
            cpuCfsQuotaPeriod=self.cpu_cfs_quota_period,
            imageGcHighThreshold=self.image_gc_high,
            imageGcLowThreshold=self.image_gc_low,
            topologyManagerPolicy=self.topology_manager_policy,
            allowedUnsafeSysctls=self.allowed_unsafe_sysctls,
            containerLogMaxSizeMB=_mebibytes(self.container_log_max_size),
            containerLogMaxFiles=self.container_log_max_files,
            podMaxPids=self.pod_pids_limit,
            failSwapOn=self.fail_swap_on,
        )


class LinuxOs(Schema, frozen=True):
    sysctls: dict[str, int | bool | str] = {}
    transparent_huge_page_enabled: str | None = None
    transparent_huge_page_defrag: str | None = None
    swap_file_size: str | None = None

    def for_agent_pool(self) -> dict[str, Any]:
        return _present(
            sysctls={_sysctl_name(name): value for name, value in self.sysctls.items()} or None,
            transparentHugePageEnabled=self.transparent_huge_page_enabled,
            transparentHugePageDefrag=self.transparent_huge_page_defrag,
            swapFileSizeMB=_mebibytes(self.swap_file_size),
        )


class DnsOverride(Schema, frozen=True):
    zone: str
    query_logging: str | None = None
    protocol: str | None = None
    forward_destination: str | None = None
    forward_policy: str | None = None
    max_concurrent: int | None = None
    cache_duration: str | None = None
    serve_stale_duration: str | None = None
    serve_stale: str | None = None

    def for_agent_pool(self) -> dict[str, Any]:
        return _present(
            queryLogging=self.query_logging,
            protocol=self.protocol,
            forwardDestination=self.forward_destination,
            forwardPolicy=self.forward_policy,
            maxConcurrent=self.max_concurrent,
            cacheDurationInSeconds=_seconds(self.cache_duration),
            serveStaleDurationInSeconds=_seconds(self.serve_stale_duration),
            serveStale=self.serve_stale,
        )


class LocalDns(Schema, frozen=True):
    mode: Literal["Preferred", "Required", "Disabled"] | None = None
    vnet: tuple[DnsOverride, ...] = field(default=(), name="vnetDNSOverrides")
    kube: tuple[DnsOverride, ...] = field(default=(), name="kubeDNSOverrides")

    def for_agent_pool(self) -> dict[str, Any]:
        return _present(
            mode=self.mode,
            vnetDNSOverrides={o.zone: o.for_agent_pool() for o in self.vnet} or None,
            kubeDNSOverrides={o.zone: o.for_agent_pool() for o in self.kube} or None,
        )


class TrustedLaunch(Schema, frozen=True):
    vtpm: bool = False
    secure_boot: bool = False


class Security(Schema, frozen=True):
    encryption_at_host: bool = False
    trusted_launch: TrustedLaunch = TrustedLaunch()


class ArtifactStreaming(Schema, frozen=True):
    enabled: bool = False


class Gpu(Schema, frozen=True):
    mode: Literal["Driver", "None"] = "Driver"


class NodeClassSpec(Schema, frozen=True):
    image_family: Literal[
        "Ubuntu", "Ubuntu2204", "Ubuntu2404", "AzureLinux", "AzureContainerLinux"
    ] = "Ubuntu"
    os_disk_gb: Annotated[int, Meta(ge=30, le=2048)] = field(default=128, name="osDiskSizeGB")
    max_pods: Annotated[int, Meta(ge=10, le=250)] | None = None
    subnet_id: str = field(default="", name="vnetSubnetID")
    fips_mode: Literal["FIPS", "Disabled"] = "Disabled"
    artifact_streaming: ArtifactStreaming = ArtifactStreaming()
    security: Security = Security()
    gpu: Gpu = Gpu()
    kubelet: Kubelet = Kubelet()
    linux_os: LinuxOs = field(default=LinuxOs(), name="linuxOSConfig")
    local_dns: LocalDns = field(default=LocalDns(), name="localDNS")
    tags: dict[str, str] = {}


class NodeClassObject(Schema, frozen=True):
    metadata: Metadata
    spec: NodeClassSpec = NodeClassSpec()


def mended_node_class(body: dict[str, Any]) -> tuple[dict[str, Any], list[Finding]]:
    """From the forms that published guides have and the CRD refuses."""
    body = copy.deepcopy(body)
    spec = mapping_at(body, ("spec",))
    findings = list(mend_case(spec, NodeClassSpec, ("spec",)))
    if spec.pop("imageVersion", None) is not None:
        message = "spec.imageVersion no longer exists and is dropped; the image is not pinned"
        findings.append(Finding("warning", "corrected", message, ("spec", "imageVersion")))
    linux = mapping_at(spec, ("linuxOSConfig",))
    for name in [name for name in linux if str(name).startswith(_SYSCTL_GROUPS)]:
        if isinstance(sysctls := linux.setdefault("sysctls", {}), dict) and name not in sysctls:
            sysctls[name] = linux.pop(name)
            path = ("spec", "linuxOSConfig", name)
            findings.append(corrected(path, "is a sysctl", f"sysctls.{name}: {sysctls[name]}"))
    return body, findings


def _refused_by_the_crd(spec: NodeClassSpec) -> Iterator[Finding]:
    if spec.image_family == "AzureContainerLinux":
        message = "imageFamily AzureContainerLinux is not in the CRD; it is planned as AzureLinux"
        yield Finding("warning", "not-in-crd", message, ("spec", "imageFamily"))
    if spec.local_dns.mode and not (spec.local_dns.vnet and spec.local_dns.kube):
        message = "the CRD refuses localDNS without both vnetDNSOverrides and kubeDNSOverrides"
        yield Finding("warning", "not-in-crd", message, ("spec", "localDNS"))


def read_node_class(written: dict[str, Any]) -> tuple[NodeClass, list[Finding]]:
    body, findings = mended_node_class(written)
    parsed = msgspec.convert(body, NodeClassObject)
    spec = parsed.spec
    model = NodeClass(
        name=parsed.metadata.required_name(),
        image_family=spec.image_family.replace("Container", ""),
        os_disk_gb=spec.os_disk_gb,
        max_pods=spec.max_pods,
        subnet_id=spec.subnet_id,
        artifact_streaming=spec.artifact_streaming.enabled,
        fips=spec.fips_mode == "FIPS",
        encryption_at_host=spec.security.encryption_at_host,
        vtpm=spec.security.trusted_launch.vtpm,
        secure_boot=spec.security.trusted_launch.secure_boot,
        gpu_driver=spec.gpu.mode == "Driver",
        kubelet_config=spec.kubelet.for_agent_pool(),
        linux_os_config=spec.linux_os.for_agent_pool(),
        local_dns_profile=spec.local_dns.for_agent_pool(),
        # The CRD allows a slash in a tag's name, and Azure does not.
        tags={name.replace("/", "_"): value for name, value in spec.tags.items()},
    )
    findings += unknown_fields(body.get("spec"), NodeClassSpec, ("spec",))
    return model, [*findings, *_refused_by_the_crd(spec)]


def _present(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _mebibytes(quantity: str | None) -> int | None:
    return None if quantity is None else math.ceil(parse_quantity(MEMORY, quantity) / MIB)


def _seconds(duration: str | None) -> int | None:
    return None if duration is None else int(parse_duration(duration).total_seconds())


def _sysctl_name(name: str) -> str:
    """ARM capitalises abbreviations differently, and has one name with a slip in it."""
    name = name.replace("IPv4", "Ipv4").replace("TCP", "Tcp").replace("IPLocal", "IpLocal")
    return name.replace("TcpKeepaliveIntvl", "TcpkeepaliveIntvl")
